"""The critical-difference diagram (Demšar 2006): mean ranks, joined where they do not differ."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from essaim.arrays import Floats
from essaim.plot import style

if TYPE_CHECKING:
    from essaim.analysis.matrix import Budget
    from essaim.study import Study

_INCHES_A_SOLVER = 0.22


def critical_difference(
    study: "Study",
    *,
    budget: "Budget" = None,
    within: float | None = None,
    alpha: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Draw each solver's mean rank, and a bar over each set that `Study.nemenyi` cannot tell apart.

    >>> import essaim
    >>> problems = essaim.functions.suite(dims=[2])
    >>> study = essaim.compare([essaim.pso, essaim.sa], problems, seeds=3, max_evals=100)
    >>> essaim.plot.critical_difference(study).get_xlabel()
    'Mean rank'
    """
    ranks, critical, pairs = study.nemenyi(budget=budget, within=within, alpha=alpha)
    places, count = np.asarray(ranks, np.float64), len(ranks)
    # Unless Friedman's test finds a difference, no pair has one.
    bars = _alike(places, critical if pairs["winner"].notna().any() else np.inf)
    if ax is None:
        ax = style.axes_or_new(None)
        ax.figure.figure.set_figheight(1.3 + _INCHES_A_SOLVER * (count + len(bars) / 2))
    ink = "white" if style.is_dark(ax) else "black"
    # Down the axis: the critical difference, the bars, then a row for each solver.
    rows = 1 + len(bars) / 2 + np.arange(count)
    ax.errorbar(1 + critical / 2, -0.3, xerr=critical / 2, color=ink, capsize=3, linewidth=1)
    ax.annotate(
        f"CD = {critical:.3g}",
        (1, -0.3),
        (0, 5),
        textcoords="offset points",
        fontsize="small",
    )
    for place, (first, last) in enumerate(bars):
        ends = places[[first, last]]
        ax.plot(
            ends, [0.5 + place / 2] * 2, color=ink, linewidth=3, solid_capstyle="round", zorder=3
        )
    for name, rank, row in zip(ranks.index, places, rows, strict=True):
        look: dict[str, Any] = style.line_style(study.looks[name], ax)
        look |= {"linestyle": "-", "linewidth": 1, "markevery": [1]}
        ax.plot([rank, rank], [0.2, row], label=name, **look)
    labels = [
        f"{textwrap.fill(str(name), 24 if style.is_narrow(ax) else 60)}  {rank:.2f}"
        for name, rank in ranks.items()
    ]
    ax.set_yticks(rows, labels, **style.AS_TYPED)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(rows[-1] + 0.6, -1.3)
    ax.set_xlim(1 - 0.05 * count, max(count, 1 + critical) + 0.05 * count)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    style.label_axes(ax, "Mean rank", "")
    ax.spines["left"].set_visible(False)
    return ax


def _alike(ranks: Floats, critical: float) -> list[tuple[int, int]]:
    """The first and last of each longest run of rising `ranks` that span less than `critical`."""
    lasts = (np.searchsorted(ranks, ranks + critical) - 1).tolist()
    return [
        (first, last)
        for first, last in enumerate(lasts)
        if last > first and (first == 0 or last > lasts[first - 1])
    ]
