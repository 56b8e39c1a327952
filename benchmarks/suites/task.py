"""A problem as the quality benchmark states it, and as `essaim.compare` takes it."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from essaim import Problem
from essaim.study import Run
from numpy.typing import NDArray
from scipy.optimize import NonlinearConstraint

Floats = NDArray[np.float64]

INEQUALITY_TOL = 1e-8
EQUALITY_TOL = 1e-4
BBOB_TARGETS = np.logspace(2, -8, 51)


@dataclass(frozen=True)
class Task:
    """One instance of a problem. The gap of a value f is (f - optimum) / scale.

    `fun` maps `(n, d)` points to `(n,)` values or, if `constrained`, to rows `[f, c...]`, of which
    the first `equalities` constraints are c = 0 and the others c <= 0. Solvers see each value
    multiplied by 1 + `noise` N(0, 1), and are scored on the true value of their apparent best.
    """

    name: str
    group: str
    bounds: Floats
    fun: Callable[[Floats], Floats]
    optimum: float
    scale: float = 1.0
    constrained: bool = False
    equalities: int = 0
    integers: NDArray[np.bool_] | None = None
    noise: float = 0.0
    solution: Floats | None = None
    residuals: Callable[[Floats], Floats] | None = None
    """Of one point, if `fun` is their sum of squares."""

    @property
    def dim(self) -> int:
        return len(self.bounds)

    def problem(self, goal: float | None, seed: int) -> Problem:
        """For one run, which ends at `goal`, and whose noise depends on `seed`."""
        fun, more = self.fun, {}
        if self.noise:
            fun, more = partial(_noisy, self, stream("noise", seed)), {"true_fun": self.fun}
        if self.constrained:
            rows = _LastRows(self.fun)
            is_equality = np.arange(self.fun(self.bounds.T.copy()).shape[1] - 1) < self.equalities
            lower, upper = np.where(is_equality, [[0], [0]], [[-np.inf], [INEQUALITY_TOL]])
            constraints = NonlinearConstraint(rows.constraints, lower, upper)
            fun, more = rows.objective, {"constraints": constraints, "equality_tol": EQUALITY_TOL}
        return Problem(
            fun,
            self.bounds,
            self.name,
            integrality=self.integers,
            vectorized=True,
            target=goal,
            **more,
        )


def _noisy(task: Task, noise: np.random.Generator, points: Floats) -> Floats:
    return task.fun(points) * (1 + task.noise * noise.standard_normal(len(points)))


class _LastRows:
    """One call gives the objective and the constraints, which are asked for one after the other."""

    def __init__(self, fun: Callable[[Floats], Floats]) -> None:
        self._fun, self._points, self._rows = fun, b"", np.empty((0, 0))

    def objective(self, points: Floats) -> Floats:
        self._points, self._rows = points.tobytes(), self._fun(points)
        return self._rows[:, 0]

    def constraints(self, points: Floats) -> Floats:
        return (self._rows if points.tobytes() == self._points else self._fun(points))[:, 1:]


@dataclass(frozen=True)
class Suite:
    """Tasks, by instance and dimension, scored by the share of `targets` that the gap reaches.

    `budget` and `early`, at which runs are scored too, are in evaluations per variable.
    """

    tasks: Callable[[int, int], Iterable[Task]]
    targets: Floats
    budget: int
    early: int
    peers: Sequence[str]
    instances: int = 6


def stream(name: str, *numbers: int) -> np.random.Generator:
    """A random stream that depends on its arguments alone."""
    return np.random.default_rng([zlib.crc32(name.encode()), *numbers])


def box(low: float, high: float, dim: int) -> Floats:
    return np.tile([float(low), float(high)], (dim, 1))


def gap_after(task: Task, run: Run, evaluations: int) -> float:
    return (float(run.best_after(evaluations)) - task.optimum) / task.scale


def in_rounds(fun: Callable[[Floats], Floats], width: int, points: Floats) -> Floats:
    """On `width` workers a batch is charged for whole rounds: an idle one wastes an evaluation."""
    idle = -len(points) % width
    if not idle:
        return fun(points)
    return fun(np.vstack([points, np.full((idle, points.shape[1]), np.nan)]))[: len(points)]
