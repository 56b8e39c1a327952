"""A function to minimise, with its box and whatever is known of its answer."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Problem:
    """A named objective on a box, for `essaim.compare` or for a solver.

    Attributes:
        optimum: The least feasible value of `fun`, where it is known.
        solution: A point that attains it.
        constraints: As `essaim.minimize` takes them, and so are `integrality`, `equality_tol`
            and `vectorized`.
        x0: The start of every run, in place of a uniform point for each seed.
        function: Problems with one `function` and dimension are instances of it, which a study
            treats as repetitions.
        group: A label by which results can be split, such as `"multimodal"`.
        true_fun: `fun` without its noise, by which a noisy problem is scored exactly.
        target: A value that is good enough: a run of a study ends when it gets there, and
            ties with all that do.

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
    _: KW_ONLY
    constraints: Any = ()
    integrality: Any = None
    x0: Any = None
    function: str | None = None
    group: str | None = None
    true_fun: Callable[..., Any] | None = None
    equality_tol: float | None = None
    vectorized: bool = False
    target: float | None = None


def bbob_group(number: int) -> str | None:
    """The group of one of BBOB's 24 noiseless functions (Hansen et al. 2009)."""
    last = {
        5: "separable",
        9: "moderate",
        14: "ill-conditioned",
        19: "multimodal",
        24: "weakly structured",
    }
    return next((group for end, group in last.items() if 1 <= number <= end), None)
