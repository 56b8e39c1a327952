"""essaim's solvers on a task, through the public call."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import NonlinearConstraint

from suites.task import EQUALITY_TOL, Floats, Referee, Task, Trace

USUAL = ("minimize", "pso", "abc", "sa")
METHODS = (*USUAL, "cmaes", "surrogate")
"""`minimize` is the call with no `method`."""


def _named(method: str) -> dict[str, str]:
    return {} if method == "minimize" else {"method": method}


def solve(method: str, fun: Callable[..., Floats], bounds: Any, seed: int, **options: Any) -> Any:
    import essaim  # here, so that the peers run without a build

    return essaim.minimize(fun, bounds, seed=seed, vectorized=True, **_named(method), **options)


def ask_and_tell(method: str, referee: Referee, seed: int, **options: Any) -> Trace:
    """A run that the referee may end before the solver expects it. It has no constraints."""
    import essaim

    # An earlier release, measured for comparison, has no `batch_size`.
    if referee.width > 1 and hasattr(essaim.Result, "batch_size"):
        options["batch_size"] = referee.width
    optimizer = essaim.Optimizer(referee.task.bounds, seed=seed, **_named(method), **options)
    while not (referee.over or optimizer.done):
        optimizer.tell(referee(optimizer.ask()))
    return referee.trace


def run(
    method: str, task: Task, budget: int, goal: float, seed: int, width: int = 1, **options: Any
) -> Trace:
    if width > 1:
        referee = Referee(task, budget, goal, seed, width)
        return ask_and_tell(method, referee, seed, max_evals=budget, **options)
    options = {
        "max_evals": budget,
        "integrality": task.integers,
        # A noisy value under the goal would end the run before the true one is.
        "target": None if task.noise or goal == -np.inf else goal,
        **options,
    }
    if not (task.constrained or task.noise):
        history = solve(method, task.fun, task.bounds, seed, **options).history
        return np.array([history.nfev, history.fun], dtype=float)

    # The history knows neither the true value under noise nor the benchmark's own tolerances.
    referee = Referee(task, budget, -np.inf, seed)
    if task.noise:
        solve(method, referee, task.bounds, seed, **options)
        return referee.trace

    rows = task.fun(task.bounds.T.copy())

    def objective(points: Floats) -> Floats:
        nonlocal rows
        rows = referee(points)
        return rows[:, 0]

    # The constraints of a batch are asked for straight after its objective.
    lower = np.where(np.arange(rows.shape[1] - 1) < task.equalities, 0, -np.inf)
    constraints = NonlinearConstraint(lambda _: rows[:, 1:], lower, 0)
    options.setdefault("equality_tol", EQUALITY_TOL)
    solve(method, objective, task.bounds, seed, constraints=constraints, **options)
    return referee.trace
