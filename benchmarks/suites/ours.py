"""essaim's solvers on a task, through the public call."""

from collections.abc import Callable, Sequence
from typing import Any

import essaim
from scipy.optimize import NonlinearConstraint

from suites.task import EQUALITY_TOL, Floats, in_rounds

USUAL = ("minimize", "pso", "abc", "sa")
METHODS = (*USUAL, "cmaes", "surrogate")
"""`minimize` is the call with no `method`."""


def _named(method: str) -> dict[str, str]:
    return {} if method == "minimize" else {"method": method}


def solve(method: str, fun: Callable[..., Floats], bounds: Any, seed: int, **options: Any) -> Any:
    return essaim.minimize(fun, bounds, seed=seed, vectorized=True, **_named(method), **options)


def minimize(
    method: str,
    options: dict[str, Any],
    fun: Callable[[Floats], Floats],
    bounds: Floats,
    *,
    x0: Floats,
    constraints: Sequence[NonlinearConstraint] = (),
    **given: Any,
) -> None:
    """A solver for a study. Like the peers, it gets no start point, and no slack in a limit."""
    if constraints:
        exact = [NonlinearConstraint(stated.fun, stated.lb, 0) for stated in constraints]
        given |= {"constraints": exact, "equality_tol": EQUALITY_TOL}
    solve(method, fun, bounds, **given | options)


def ask_and_tell(
    method: str,
    options: dict[str, Any],
    width: int,
    fun: Callable[[Floats], Floats],
    bounds: Floats,
    *,
    seed: int,
    **_: Any,
) -> None:
    """A solver for a study, on `width` workers. It knows the budget only if `options` has it."""
    if width > 1 and hasattr(essaim.Result, "batch_size"):
        options = {**options, "batch_size": width}
    optimizer = essaim.Optimizer(bounds, seed=seed, **_named(method), **options)
    while not optimizer.done:
        optimizer.tell(in_rounds(fun, width, optimizer.ask()))
