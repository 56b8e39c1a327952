"""A function to minimise, with its box and whatever is known of its answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Problem:
    """A named objective on a box, for `essaim.compare` or for a solver.

    `optimum` is the least value of `fun` and `solution` a point that attains it, where known.

    >>> import essaim
    >>> problem = essaim.Problem(lambda x: x[0] ** 2, [(-1, 2)], name="parabola", optimum=0)
    >>> problem.name
    'parabola'
    """

    fun: Callable[..., Any]
    bounds: Any
    name: str | None = None
    optimum: float | None = None
    solution: Any = None
