"""Draw a family of step curves on a linear, logarithmic or root-scaled axis.

Lines hold the levels themselves and the axis does the scaling, so ticks, the cursor and whatever
the user adds all read in the profile's own units.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from essaim.arrays import Floats
from essaim.plot import style

# Steps closer together than one part in this many of the axis are drawn as one.
_RESOLUTION = 2000
# matplotlib's logarithmic scales overflow near the ends of the floating-point range.
_MOST_DECADES = 150
# In ems.
_DIGIT_WIDTH, _LABEL_GAP = 0.6, 0.4
_MARKUP = str.maketrans("", "", "${}^")


@dataclass(frozen=True)
class Curve:
    """One solver's steps, with its height and the half-width of any band at given levels.

    `look` is the place of its colour, dashes and marker.
    """

    name: str
    steps: Floats
    height: Callable[[Floats], Floats]
    look: int
    spread: Callable[[Floats], Floats] | None = None


class _RoomyLocator(FixedLocator):
    """Drops those of its ticks whose labels would touch, at whatever size the figure is drawn."""

    def __init__(self, levels: Sequence[float], label: Callable[[float, int], str]) -> None:
        super().__init__(levels)
        self._levels = list(levels)
        self._lengths = [
            len(label(x, 0).replace(r"\times", "x").translate(_MARKUP)) for x in levels
        ]

    def __call__(self) -> Sequence[float]:
        axis: Any = self.axis
        size = axis.majorTicks[0].label1.get_size() * axis.figure.dpi / 72
        places = axis.axes.transData.transform([(level, 0) for level in self._levels])[:, 0]
        halves = (_DIGIT_WIDTH * np.array(self._lengths) + _LABEL_GAP) * size / 2
        kept = [len(places) - 1]
        for tick in reversed(range(1, len(places) - 1)):
            left, right = places[tick] - halves[tick], places[tick] + halves[tick]
            if places[0] + halves[0] <= left and right <= places[kept[-1]] - halves[kept[-1]]:
                kept.append(tick)
        return [self._levels[tick] for tick in [0, *reversed(kept)]]


def precision_axis(ax: Axes, steps: Floats, r1: float, log: bool) -> None:
    """Span the precisions 0 to 1, placed at their `r1`-th root or their logarithm."""
    if log:
        least = steps[steps > 0].min(initial=0.1)
        decades = min(int(np.ceil(-np.log10(least))), _MOST_DECADES)
        stride = -(-decades // 7)
        decades = stride * -(-decades // stride)
        # A linear stretch from 0 to the first tick shows the solvers whose gap is exactly zero.
        ax.set_xscale("symlog", linthresh=10.0**-decades, linscale=0.9 * stride)
        _set_ticks(ax, [0, *10.0 ** np.arange(-decades, 1, stride)], _power_label)
    elif r1 != 1:
        ax.set_xscale("function", functions=(_odd_power(1 / r1), _odd_power(r1)))
        _set_ticks(ax, _round_precisions(r1), _tick_label)
    ax.set_xlim(0, 1)


def cost_axis(ax: Axes, steps: Floats, start: float, log: bool) -> None:
    """Span `start` to a little past the last step, so that every curve's final height shows."""
    last = min(float(steps.max(initial=2 * start or 1)), 10.0**_MOST_DECADES)
    if not log:
        ax.set_xlim(start, last + 0.05 * (last - start))
        return
    first = start or max(float(steps.min(initial=last)) / 2, 10.0**-_MOST_DECADES)
    ax.set_xscale("log", base=2 if last < 1000 * first else 10)
    ax.set_xlim(first, last * (last / first) ** 0.05)
    ax.xaxis.set_major_formatter(FuncFormatter(_tick_label))


def share_axis(ax: Axes) -> None:
    """Span the shares 0 to 1, with room for curves that run along either."""
    ax.set_ylim(-0.02, 1.02)


def variance_axis(ax: Axes) -> None:
    """Start at zero, with ticks that carry their own exponent."""
    # Not `set_ylim`, which would keep taller curves, here or on shared axes, from widening it.
    ax.lines[-1].sticky_edges.y.append(0)
    ax.update_datalim([(0, 0)], updatex=False)
    ax.autoscale_view(scalex=False)
    ax.yaxis.set_major_locator(MaxNLocator(6))
    ax.yaxis.set_major_formatter(FuncFormatter(_tick_label))


def draw(ax: Axes, curves: Sequence[Curve]) -> None:
    """Draw each curve from edge to edge of the axis, which is already scaled, and the legend."""
    scale = ax.xaxis.get_transform()
    edges = np.array(ax.get_xlim())
    left, right = scale.transform(edges)
    grid = scale.inverted().transform(np.linspace(left, right, _RESOLUTION + 1))
    grid[[0, -1]] = edges
    lines = []
    for curve in curves:
        levels = _visible_levels(curve.steps, grid)
        heights = curve.height(levels)
        look = style.line_style(curve.look, ax)
        # matplotlib puts markers on vertices only, so the line has some along its flat parts.
        lines += ax.plot(levels, heights, drawstyle="steps-post", label=curve.name, **look)
        if curve.spread is not None:
            spread = curve.spread(levels)
            ax.fill_between(
                levels,
                np.maximum(heights - spread, 0),
                np.minimum(heights + spread, 1),
                step="post",
                color=look["color"],
                alpha=style.BAND_OPACITY,
                linewidth=0,
            )
    style.add_legend(ax, lines, [curve.name for curve in curves])


def _visible_levels(steps: Floats, grid: Floats) -> Floats:
    """The last step in each cell of the grid, and a sparse, even choice of the grid itself."""
    passed = np.searchsorted(steps, grid, side="right")
    last_in_cell = steps[passed[1:][np.diff(passed) > 0] - 1]
    return np.union1d(last_in_cell, grid[:: _RESOLUTION // 100])


def _odd_power(exponent: float) -> Callable[[Floats], Floats]:
    return lambda x: np.sign(x) * np.abs(x) ** exponent


def _round_precisions(r1: float) -> list[float]:
    """Round precisions that fall about evenly along an axis of their `r1`-th roots."""
    even = np.linspace(0, 1, 7)[1:-1] ** r1
    digits = 0 if r1 > 1 else 1 - int(np.log10(r1))
    rounded = [float(f"{level:.{digits}e}") for level in even]
    return sorted({0, 1, *(10.0 ** round(np.log10(x)) if 0 < x < 1e-3 else x for x in rounded)})


def _set_ticks(ax: Axes, levels: Sequence[float], label: Callable[[float, int], str]) -> None:
    ax.xaxis.set_major_locator(_RoomyLocator(levels, label))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(FuncFormatter(label))


def _tick_label(level: float, position: int) -> str:
    return f"{level:g}" if 1e-3 <= abs(level) < 1e5 else _power_label(level, position)


def _power_label(level: float, _position: int) -> str:
    if level in (0, 1):
        return f"{level:g}"
    mantissa, exponent = f"{level:.3e}".split("e")
    factor = "" if float(mantissa) == 1 else rf"{float(mantissa):g}{{\times}}"
    return f"${factor}10^{{{int(exponent)}}}$"
