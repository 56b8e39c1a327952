"""Draw medians with bands over their quartiles, on a logarithmic axis where that suits them."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullLocator

from essaim.arrays import Floats
from essaim.plot import style

# More bands than this would hide each other, and the lines.
_MOST_BANDS_AT_FULL_OPACITY = 4
# matplotlib's scales overflow near the ends of the floating-point range.
_LARGEST = 1e150


def shown(values: Floats, floor: float | None) -> Floats:
    """The values, raised to any `floor`, with NaN for those that cannot be drawn."""
    clipped = np.clip(values, -_LARGEST if floor is None else max(floor, 1 / _LARGEST), _LARGEST)
    return np.where(np.isfinite(values), clipped, np.nan)


def spans_decades(values: Floats) -> bool:
    """Whether the values suit a logarithmic scale better than a linear one."""
    finite = values[np.isfinite(values)]
    return bool(finite.size and finite.min() >= 1 / _LARGEST and finite.max() > 20 * finite.min())


def draw(
    ax: Axes,
    curves: Mapping[str, tuple[Floats, Floats]],
    floor: float | None,
    mark_all: bool,
    looks: Mapping[str, int] | None = None,
    target: float | None = None,
) -> None:
    """Draw `{name: (x, [low, middle, high])}`, and a legend of the names that are not empty.

    `looks` gives the place of a name's colour, if it is not that of its curve. A `target` is a
    level line.
    """
    heights = [shown(rows, floor) for _, rows in curves.values()]
    level = shown(np.array([] if target is None else [target]), floor)
    if spans_decades(np.append(np.hstack(heights), level)):
        ax.set_yscale("log")
    opacity = style.BAND_OPACITY * min(1, _MOST_BANDS_AT_FULL_OPACITY / len(curves))
    lines = []
    for index, (name, (x, _)) in enumerate(curves.items()):
        low, middle, high = heights[index]
        look = style.line_style((looks or {}).get(name, index), ax)
        if mark_all or np.isfinite(middle).sum() < 2:
            look["markevery"] = None
        lines += ax.plot(x, middle, label=name, **look)
        ax.fill_between(x, low, high, color=look["color"], alpha=opacity, linewidth=0)
    for y in level:
        lines.append(ax.axhline(y, color="0.5", linewidth=1, zorder=1.8, label="target"))
        ax.autoscale_view()  # or a line in the margin could lie on the axis
    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_scale() == "log" and isinstance(axis.get_major_locator(), LogLocator):
            _tick_plainly(axis)
    if any(curves):
        style.add_legend(ax, lines, [*curves, *["target"] * len(level)])


def _tick_plainly(axis: Axis) -> None:
    """Minor ticks and typeset powers would take half the time of drawing a logarithmic plot."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _: f"{value:g}".replace("e-0", "e-").replace("e+0", "e"))
