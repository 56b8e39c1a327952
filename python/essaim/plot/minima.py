"""The minima of a search in order: whether its starts agree on the best."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from essaim.arguments import must_be
from essaim.plot import style
from essaim.solve.result import Result

_DECADES = 100


def minima(result: Result, *, ax: Axes | None = None) -> Axes:
    """Draw the value at which each start ended, best first. Each minimum is one step.

    A long first step says that many starts agree on the best.

    >>> import essaim
    >>> result = essaim.minimize(essaim.functions.rastrigin, [(-4, 6)] * 2, seed=1)
    >>> essaim.plot.minima(result).get_xlabel()
    'Starts, best first'
    """
    if not isinstance(result, Result):
        raise TypeError(must_be("result", "the Result of one run", result))
    found = [minimum for minimum in result.minima if np.isfinite(minimum.fun)]
    if not found:
        raise ValueError(f"there are no minima to draw: {result.message}")
    ax = style.axes_or_new(ax)
    style.label_axes(ax, "Starts, best first", "Value of the minimum")
    handles, first = [], 1
    for rank, minimum in enumerate(found):
        look = style.line_style(0 if rank else 1, ax)
        look.update(markevery=None, linestyle="-")
        starts = np.arange(first, first + minimum.count)
        handles += ax.plot(starts, np.full(minimum.count, minimum.fun), **look)
        first += minimum.count
    values = np.array([minimum.fun for minimum in found])
    if values.min() > 0 and values.max() > _DECADES * values.min():
        ax.set_yscale("log")
    ax.set_xlim(0.5, first - 0.5)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    names = [f"the best, reached by {found[0].count}", f"{len(found) - 1} more"]
    style.add_legend(ax, handles[:2], names[: len(handles)])
    return ax
