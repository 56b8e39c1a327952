"""The record of one run, from which every table, profile and plot of a study is computed.

A run is remembered by its improvements alone: the evaluation at which each new best value was
found. That answers both questions that benchmarks ask: how good after so many evaluations, and
how many evaluations to get so good.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from essaim.arrays import Counts, Floats

Key = tuple[str, str, int]
"""The solver, problem and seed of a run."""
COLUMNS = (
    "solver", "problem", "dim", "seed", "fun", "nfev", "seconds", "error", "f0", "outside",
    "function", "group",
)  # fmt: skip
"""The attributes of a run that `Study.runs` shows."""


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class Run:
    """What one solver did on one problem with one seed.

    `history_nfev` counts from 1 and never falls; `history_fun` falls strictly and holds no NaN.
    Only in a `noisy` run may it rise: it then holds the true value of each point that seemed best.
    `f0` is the value at the start point, `optimum` the problem's least value if known, `x` the
    best point, `outside` the number of evaluations wasted outside the box or between integers,
    and `options` the solver's place in a sweep. `function` and `group` are the problem's.
    `samples` are rows `[x..., value]`, kept in a stored study to recognise the objective.
    `target` is the value at which the problem ends a run. If a noisy problem has no `true_fun`,
    values are fresh evaluations, and `fun` the mean of `draws` of them. `release` is essaim's.

    >>> run = Run(solver="a", problem="p", dim=2, seed=0, f0=9.0, nfev=50,
    ...           history_nfev=np.array([1, 20]), history_fun=np.array([9.0, 4.0]))
    >>> run.fun, run.best_after([19, 20]).tolist(), run.cost_of([5.0, 1.0]).tolist()
    (4.0, [9.0, 4.0], [20.0, inf])
    """

    solver: str
    problem: str
    dim: int
    seed: int
    f0: float
    nfev: int
    history_nfev: Counts = field(repr=False)
    history_fun: Floats = field(repr=False)
    seconds: float = math.nan
    error: str | None = None
    optimum: float | None = None
    x: Floats | None = field(default=None, repr=False)
    outside: int = 0
    options: Mapping[str, object] = field(default_factory=dict)
    function: str | None = None
    group: str | None = None
    target: float | None = None
    noisy: bool = False
    draws: int = 0
    release: str | None = None
    samples: Floats | None = field(default=None, repr=False)

    @property
    def key(self) -> Key:
        """What sets this run apart from the others of a study."""
        return self.solver, self.problem, self.seed

    @property
    def fun(self) -> float:
        """The best value found: infinity if there was none."""
        return float(self.history_fun[-1]) if len(self.history_fun) else math.inf

    def best_after(self, evaluations: ArrayLike) -> Floats:
        """The best value within each number of evaluations: infinity before the first."""
        found = self.history_nfev.searchsorted(np.asarray(evaluations), side="right")
        return np.concatenate(([np.inf], self.history_fun))[found]

    def cost_of(self, targets: ArrayLike) -> Floats:
        """The evaluation from which the run stays at or below each target, or infinity."""
        values = self.history_fun
        if self.noisy:
            values = np.maximum.accumulate(values[::-1])[::-1]
        missed = (-values).searchsorted(np.negative(targets), side="left")
        return np.concatenate((self.history_nfev, [np.inf]))[missed]


def crash_note(solver: str, count: int, first_error: str) -> str:
    return f"{solver} crashed in {counted(count, 'run')}: {first_error}"


def counted(count: int, noun: str) -> str:
    """Such as `1 run` or `1,200 runs`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
