"""essaim's solvers on a task, through the public call."""

from typing import Any

import numpy as np
from scipy.optimize import NonlinearConstraint

from suites.task import EQUALITY_TOL, Floats, Referee, Task, Trace

METHODS = ("pso", "abc", "sa")


def run(method: str, task: Task, budget: int, goal: float, seed: int, **options: Any) -> Trace:
    import essaim  # here, so that the peers run without a build

    options = {
        "max_evals": budget,
        "seed": seed,
        "vectorized": True,
        "integrality": task.integers,
        # A noisy value under the goal would end the run before the true one is.
        "target": None if task.noise else goal,
        **options,
    }
    solve = getattr(essaim, method)
    if not (task.constrained or task.noise):
        history = solve(task.fun, task.bounds, **options).history
        return np.array([history.nfev, history.fun], dtype=float)

    # The history knows neither the true value under noise nor the benchmark's own tolerances.
    referee = Referee(task, budget, -np.inf, seed)
    if task.noise:
        solve(referee, task.bounds, **options)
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
    solve(objective, task.bounds, constraints=constraints, **options)
    return referee.trace
