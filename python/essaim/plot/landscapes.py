"""A function of two variables as a map, with a solver's population on it.

The shades split the box into equal areas, not the values into equal steps, so that a narrow valley
shows as well as a bowl does.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from essaim._core import Function
from essaim.arrays import Floats
from essaim.objectives.choice import callable_form
from essaim.objectives.values import to_batch, to_float
from essaim.plot import style
from essaim.problem import Problem
from essaim.solve.bounds import read_bounds
from essaim.solve.result import Result

_SHADES = 14
_MOST_RESOLUTION = 2000
_DOTS: dict[str, Any] = {"linestyle": "", "markeredgecolor": "black", "clip_on": False}


def landscape(
    fun: Callable[..., Any] | Problem,
    bounds: Any = None,
    population: Result | ArrayLike | None = None,
    *,
    args: Sequence[object] = (),
    vectorized: bool = False,
    resolution: int = 150,
    ax: Axes | None = None,
) -> Axes:
    """Map `fun` over a box of two variables, evaluating it at `resolution` squared points.

    `population` is `(n, 2)` points, or a `Result`, whose best point is marked too. A `Problem`
    brings its own bounds. Where `fun` is not finite, the map is blank.

    >>> import essaim
    >>> from essaim import functions, plot
    >>> problem = functions.rastrigin.problem(2)
    >>> result = essaim.pso(problem.fun, problem.bounds, max_iter=5, seed=1)
    >>> [line.get_label() for line in plot.landscape(problem, population=result).lines]
    ['population', 'best']
    """
    fun, lower, upper = plane_of(fun, bounds)
    if not 2 <= resolution <= _MOST_RESOLUTION:
        raise ValueError(f"resolution must be from 2 to {_MOST_RESOLUTION}, not {resolution}")
    members = population.population if isinstance(population, Result) else population
    points = None if members is None else np.asarray(members, dtype=np.float64)
    if points is not None and (points.ndim != 2 or points.shape[1] != 2):
        raise ValueError(f"population must have shape (n, 2), not {points.shape}")
    xs, ys = np.linspace(lower, upper, resolution).T
    values = _values(fun, xs, ys, args, vectorized)
    if np.isnan(values).all():
        raise ValueError("fun is not finite anywhere on the grid, so there is nothing to map")
    ax = style.axes_or_new(ax)
    _shade(ax, xs, ys, values)
    if points is not None:
        add_markers(ax, points, population.x if isinstance(population, Result) else None)
    return ax


def plane_of(fun: Any, bounds: Any) -> tuple[Callable[..., Any], Floats, Floats]:
    """The objective, and the corners of a box that has an area."""
    if isinstance(fun, Problem):
        fun, bounds = fun.fun, fun.bounds if bounds is None else bounds
    if bounds is None:
        raise ValueError("bounds are needed, unless fun is a Problem")
    lower, upper = read_bounds(bounds)
    if len(lower) != 2:
        raise ValueError(f"a landscape needs two variables, not {len(lower)}")
    if not (np.isfinite([lower, upper]).all() and (lower < upper).all()):
        raise ValueError("a landscape needs finite bounds, each with its low below its high")
    return fun, lower, upper


def add_markers(ax: Axes, points: Floats, best: Floats | None) -> list[Line2D]:
    """Mark the population and any best point, light with a dark rim to show on every shade."""
    lines = ax.plot(*points.T, marker="o", ms=5, mfc="white", label="population", **_DOTS)
    if best is not None:
        lines += ax.plot(*best[:, None], marker="*", ms=13, mfc="#FF7F2A", label="best", **_DOTS)
    ax.legend(
        handles=lines, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False,
        fontsize="small", borderaxespad=0, handletextpad=0.1, columnspacing=1,
    )  # fmt: skip
    return lines


def _values(
    fun: Callable[..., Any], xs: Floats, ys: Floats, args: Sequence[object], vectorized: bool
) -> Floats:
    fun, args = callable_form(fun, tuple(args))
    points = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    if vectorized or isinstance(fun, Function):
        values = to_batch(fun(points, *args), len(points), 2)
    else:
        values = np.array([to_float(fun(point, *args)) for point in points])
    return np.where(np.isfinite(values), values, np.nan).reshape(len(ys), len(xs))


def _shade(ax: Axes, xs: Floats, ys: Floats, values: Floats) -> None:
    levels = np.unique(np.nanquantile(values, np.linspace(0, 1, _SHADES + 1), method="nearest"))
    if len(levels) == 1:
        levels = levels[0] + np.array([-1, 1]) * max(abs(levels[0]) / 100, 1)
    shades = ax.contourf(
        xs, ys, values, levels, norm=BoundaryNorm(levels, 256), cmap=style.COLOUR_MAP
    )
    # Enough digits to tell the levels apart, even on top of a large constant.
    digits = next(n for n in range(3, 18) if len({f"{x:.{n}g}" for x in levels}) == len(levels))
    style.fit_type(ax.figure.colorbar(shades, ax=ax, format=f"%.{digits}g", label="Value").ax)
    ax.set(xlim=xs[[0, -1]], ylim=ys[[0, -1]], xlabel="x[0]", ylabel="x[1]")
    style.fit_type(ax)
