"""How results depend on an option or on the dimension: curves for one, a heat map for two."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import NullLocator

from essaim.plot import bands, style

if TYPE_CHECKING:
    import pandas as pd

    from essaim.study import Study

Measure = Literal["median", "mean", "success_rate", "ert", "seconds"]

_LABELS = {
    "median": "Median {}",
    "mean": "Mean {}",
    "success_rate": "Success rate",
    "ert": "Expected evaluations to succeed",
    "seconds": "Seconds a run",
}
_MOST_CURVES = 10
_MOST_TICKS = 12
_MOST_CELLS_LABELLED = 100


def sweep(
    study: "Study",
    x: str,
    y: Measure = "median",
    *,
    by: str | None = None,
    within: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `y`, a column of the summary, against `x`, a swept option or `"dim"`.

    There is a curve for each value of `by`, a column of `Study.runs`, and all else is pooled. By
    default that is the solver for `"dim"`, else another swept option, else the problem. Medians
    get a band over the quartiles, and means one of a standard deviation either side. `within` is as
    for `Study.summary`.

    >>> import essaim
    >>> problem = essaim.functions.rosenbrock.problem(5)
    >>> study = essaim.sweep(essaim.abc, {"limit": [5, 50]}, problem, seeds=5, variant="classic")
    >>> essaim.plot.sweep(study, "limit").get_ylabel()
    'Median gap to the optimum'
    """
    by = by or _default_curves(study, x)
    table, label, floor = _measured(study, [x] if by is None else [by, x], y, within)
    ax = style.axes_or_new(ax)
    style.label_axes(ax, x, label)
    place_of = _place_values(ax, _ordered(table[x]))
    table = table.assign(_place=[place_of[value] for value in table[x]])
    # No run ended below the best, and a band below it might leave a logarithmic axis.
    table["low"] = np.fmax(table["mean"] - table["std"], table["best"])
    table["high"] = table["mean"] + table["std"].fillna(0)
    groups = [("", table)] if by is None else list(table.groupby(by, sort=False))
    curves = {}
    for value, group in groups:
        rows = group.sort_values("_place")
        name = str(value) if by in (None, "solver", "problem") else f"{by}={value}"
        columns = {"median": ["q1", "median", "q3"], "mean": ["low", "mean", "high"]}.get(
            y, [y] * 3
        )
        curves[name] = (rows["_place"].to_numpy(), rows[columns].to_numpy(float).T)
    bands.draw(ax, curves, floor, mark_all=True, looks=study.looks if by == "solver" else None)
    if y == "success_rate":
        ax.set_yscale("linear")
        ax.set_ylim(-0.03, 1.03)
    return ax


def heatmap(
    study: "Study",
    x: str,
    y: str,
    value: Measure = "median",
    *,
    within: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Colour a grid of two options, or other columns of `Study.runs`, by a column of the summary.

    >>> import essaim
    >>> grid = {"cognitive": [0.5, 1.5], "social": [0.5, 1.5]}
    >>> problem = essaim.functions.sphere.problem(5)
    >>> study = essaim.sweep(essaim.pso, grid, problem, seeds=5, max_iter=30, variant="classic")
    >>> essaim.plot.heatmap(study, "cognitive", "social").get_xlabel()
    'cognitive'
    """
    table, label, floor = _measured(study, [x, y], value, within)
    across, up = ({v: place for place, v in enumerate(_ordered(table[key]))} for key in (x, y))
    cells = np.full((len(up), len(across)), np.nan)
    cells[[up[v] for v in table[y]], [across[v] for v in table[x]]] = table[value]
    colours = bands.shown(cells, floor)
    norm = LogNorm() if bands.spans_decades(colours) else Normalize()
    if value == "success_rate" or np.isnan(colours).all():
        norm = Normalize(0, 1)
    ax = style.axes_or_new(ax)
    image = ax.imshow(colours, style.COLOUR_MAP, norm, aspect="auto", origin="lower")
    style.fit_type(ax.figure.colorbar(image, ax=ax, label=label).ax)
    for axis, name, values in ((ax.xaxis, x, across), (ax.yaxis, y, up)):
        stride = -(-len(values) // _MOST_TICKS)
        names = [str(v) for v in values][::stride]
        axis.set_ticks(range(0, len(values), stride), names, **style.AS_TYPED)
        axis.set_label_text(name, **style.AS_TYPED)
    style.fit_type(ax)
    if cells.size <= _MOST_CELLS_LABELLED:
        for row, column in np.argwhere(~np.isnan(cells)):
            is_dark = np.isfinite(colours[row, column]) and norm(colours[row, column]) < 0.55
            ink = "white" if is_dark else "black"
            text = f"{cells[row, column]:.3g}"
            ax.text(column, row, text, color=ink, ha="center", va="center", fontsize="small")
    return ax


def _measured(
    study: "Study", keys: list[str], measure: str, within: float | None
) -> tuple["pd.DataFrame", str, float | None]:
    """The summary by `keys`, the measure's label, and the gap below which all are as good."""
    if measure not in _LABELS:
        raise ValueError(f"the measure must be one of {', '.join(_LABELS)}, not {measure!r}")
    if len(set(keys)) < len(keys):
        raise ValueError(f"{keys[0]} is asked for twice")
    # The values of different problems can only be pooled as gaps.
    gaps = study.optima_known or len(study.problems) > 1
    table = study.summary(keys, within=within, gaps=gaps).reset_index()
    gap = "gap to the optimum" if study.optima_known else "gap to the best found"
    floor = (within or study.precision()) if gaps and measure in ("median", "mean") else None
    return table, _LABELS[measure].format(gap if gaps else "best value"), floor


def _default_curves(study: "Study", x: str) -> str | None:
    runs = study.runs
    others = [name for name in study.options if name != x]
    if x == "dim":
        return "solver"
    fitting = (by for by in [*others, "problem"] if by != x and runs[by].nunique() <= _MOST_CURVES)
    return next(fitting, None)


def _ordered(column: "pd.Series[float]") -> list[Any]:
    """The distinct values: numbers in rising order, others as they were given."""
    values = column.drop_duplicates()
    return list(values.sort_values() if _are_numbers(list(values)) else values)


def _are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) and np.isfinite(value) for value in values)


def _place_values(ax: Axes, values: list[Any]) -> dict[object, float]:
    """Scale the x axis for the values, tick them, and return where each lies."""
    numeric = _are_numbers(values)
    places = np.array(values if numeric else range(len(values)), dtype=float)
    steps = np.diff(places)
    if numeric and places[0] > 0 and len(steps) > 1 and steps.max() > 3 * steps.min():
        ax.set_xscale("log")
    if not numeric or len(values) <= _MOST_TICKS:
        ax.set_xticks(places, [str(value) for value in values], **style.AS_TYPED)
        ax.xaxis.set_minor_locator(NullLocator())
    return dict(zip(values, places.tolist(), strict=True))
