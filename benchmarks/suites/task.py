"""A problem as the quality benchmark sees it, and the referee that counts and scores its runs."""

import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Trace = Floats
"""Two rows: the evaluation at which each new feasible best was found, and its value."""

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

    @property
    def dim(self) -> int:
        return len(self.bounds)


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


def gap_after(task: Task, trace: Trace, evaluations: int) -> float:
    found = np.searchsorted(trace[0], evaluations, side="right")
    return (trace[1, found - 1] - task.optimum) / task.scale if found else np.inf


class RunOver(Exception):
    """The budget is spent, or the last target reached."""


class Referee:
    """Evaluates for one run, keeps its trace, and ends it by raising `RunOver`.

    On `width` workers a batch is charged for whole rounds, idle workers included.
    """

    def __init__(self, task: Task, budget: int, goal: float, seed: int, width: int = 1) -> None:
        self.task, self.budget, self.goal, self.width = task, budget, goal, width
        self.nfev = 0
        self._best = np.inf
        self._reached = False
        self._records: list[tuple[int, float]] = []
        self._noise = stream("noise", seed)

    @property
    def over(self) -> bool:
        return self._reached or self.nfev >= self.budget

    @property
    def trace(self) -> Trace:
        return np.array(self._records, dtype=float).reshape(-1, 2).T

    def __call__(self, points: Floats) -> Floats:
        if self.over:
            raise RunOver
        task = self.task
        output = true = ranked = task.fun(points)
        if task.noise:
            output = ranked = true * (1 + task.noise * self._noise.standard_normal(len(true)))
        if task.constrained:
            true, split = output[:, 0], 1 + task.equalities
            feasible = (abs(output[:, 1:split]) <= EQUALITY_TOL).all(axis=1)
            feasible &= (output[:, split:] <= INEQUALITY_TOL).all(axis=1)
            ranked = np.where(feasible, true, np.inf)
        for i, value in enumerate(ranked.tolist()[: self.budget - self.nfev]):
            if value < self._best:
                self._best, self._reached = value, true[i] <= self.goal
                self._records.append((self.nfev + i + 1, true[i]))
        self.nfev += math.ceil(len(points) / self.width) * self.width
        return output
