"""Lay runs out as profiles need them: a row for each problem and seed, a column for each solver.

Where a solver lacks a seed, one of its other runs on that problem stands in as an opponent, with
no weight of its own. Every function weighs the same, however many instances and seeds it has.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from essaim.analysis.pairing import function_of
from essaim.arguments import read_number
from essaim.arrays import Counts, Floats
from essaim.study.run import Run

Budget = float | Callable[[int], float] | None
"""A number of evaluations, or a function from the dimension to it; None for the whole run."""

_NO_RUN = -1
# A printed optimum is rounded, and an equality's tolerance lets a run pass it a little.
_OPTIMUM_SLACK = 1e-4


class RunMatrix:
    """`rows` and `columns` place each run. Over the rows, `problems` and `functions` number theirs,
    and `dims`, `f0`, `optima` and `targets` describe them.
    """

    def __init__(self, runs: Sequence[Run], solvers: Sequence[str]) -> None:
        self.runs = runs
        self.rows = _numbered((run.problem, run.seed) for run in runs)
        column_of = {name: place for place, name in enumerate(solvers)}
        self.columns: Counts = np.array([column_of[run.solver] for run in runs])
        firsts = [runs[place] for place in np.unique(self.rows, return_index=True)[1]]
        self.problems = _numbered(run.problem for run in firsts)
        self.functions = _numbered(map(function_of, firsts))
        self.dims: Floats = np.array([run.dim for run in firsts], np.float64)
        self._cells = np.full((len(firsts), len(solvers)), _NO_RUN)
        self._cells[self.rows, self.columns] = np.arange(len(runs))
        self._made = self._cells != _NO_RUN
        self._fill_in()
        self.optima = _largest(self._spread([run.optimum for run in runs]))
        self.targets = _largest(self._spread([run.target for run in runs]))
        self.given_f0 = self._starts([run.f0 for run in runs])
        self.f0 = self.given_f0
        if np.isnan(self.f0).any():  # such as an infeasible start
            first_values = [run.history_fun[0] if len(run.history_fun) else None for run in runs]
            self.f0 = np.where(np.isnan(self.f0), self._starts(first_values), self.f0)

    @cached_property
    def weights(self) -> Floats | None:
        """How much each cell counts, or None if all count alike."""
        repeats = np.zeros((self.problems.max() + 1, self._made.shape[1]))
        np.add.at(repeats, self.problems, self._made)
        instances = np.bincount(self.functions[np.unique(self.problems, return_index=True)[1]])
        weights = self._made / np.maximum(repeats, 1)[self.problems]
        weights /= instances[self.functions, None]
        return None if np.allclose(weights, weights[0, 0], rtol=1e-12, atol=0) else weights

    def budgets(self, budget: Budget) -> Floats:
        """For each run, the evaluations after which it is read."""
        dims = self.dims.astype(int)
        counts = {}
        for dim in set(dims.tolist()):
            count = np.inf if budget is None else budget(dim) if callable(budget) else budget
            counts[dim] = read_number("budget", count)
            if not counts[dim] >= 1:
                raise ValueError(f"budget must be at least 1 evaluation, not {count!r}")
        return np.array([counts[dim] for dim in dims.tolist()])[self.rows]

    def values(self, budget: Budget = None) -> Floats:
        """Each run's best value, at its end or after `budget` evaluations."""
        if budget is None:
            return self._final_values.copy()
        counts = self.budgets(budget).tolist()
        return self._spread([run.best_after(n) for run, n in zip(self.runs, counts, strict=True)])

    def tied(self, values: Floats) -> Floats:
        """Values by row, raised to the target. How far a stopped run overshot it is chance."""
        return np.where(self.targets > values.T, self.targets, values.T).T

    def of_runs(self, cells: Floats) -> Floats:
        """The entries of an array over the cells, in the order of the runs."""
        return cells[self.rows, self.columns]

    def least(self, values: Floats) -> Floats:
        """For each row, the least finite value in any row of its problem, or NaN."""
        least = np.full(self.problems.max() + 1, np.inf)
        np.minimum.at(least, self.problems, np.where(values > -np.inf, values, np.inf).min(axis=1))
        return np.where(least < np.inf, least, np.nan)[self.problems]

    def references(self) -> Floats:
        """For each row, the problem's optimum if it is known, else the best value found."""
        return np.where(np.isnan(self.optima), self.least(self._final_values), self.optima)

    def floors(self) -> Floats:
        """For each row, its optimum, or the best value found if that is clearly below it."""
        least = self.least(self._final_values)
        slack = _OPTIMUM_SLACK * np.maximum(abs(self.optima), self.units())
        return np.where(least < self.optima - slack, least, self.optima)

    def units(self) -> Floats:
        """For each row, 1, or its problem's widest starting gap if that is less.

        Absolute precisions are multiplied by this, or a problem whose values are all tiny would
        count as solved from the start.
        """
        widest = np.zeros(self.problems.max() + 1)
        with np.errstate(all="ignore"):
            np.fmax.at(widest, self.problems, self.given_f0 - self.references())
        return np.where(widest > 0, np.minimum(widest, 1), 1)[self.problems]

    def costs(self, targets: Floats) -> Floats:
        """The evaluations that each run took to reach its row's target, or each of several."""
        costs = np.empty((len(self.runs), *targets.shape[1:]))
        for place, (run, row) in enumerate(zip(self.runs, self.rows.tolist(), strict=True)):
            costs[place] = run.cost_of(targets[row])
        return self._spread(costs)

    @cached_property
    def _final_values(self) -> Floats:
        return self._spread([run.fun for run in self.runs])

    def _fill_in(self) -> None:
        if self._made.all():
            return
        order = np.argsort(self.problems, kind="stable")
        for rows in np.split(order, np.cumsum(np.bincount(self.problems))[:-1]):
            made = self._made[rows]
            for column in np.flatnonzero(made.any(axis=0) & ~made.all(axis=0)):
                own, lacking = rows[made[:, column]], rows[~made[:, column]]
                self._cells[lacking, column] = np.resize(self._cells[own, column], len(lacking))

    def _starts(self, by_run: Sequence[float | None]) -> Floats:
        """Each row's common start. Logs have none: the worst stands in, so that none is above."""
        cells = self._spread(by_run)
        own = np.where(self._made, cells, np.nan)
        shared = (self._made.sum(axis=1) > 1).any() and not (_largest(own) > -_largest(-own)).any()
        return _largest(own if shared else cells)

    def _spread(self, by_run: "ArrayLike | Sequence[float | None]") -> Floats:
        cells: Floats = np.asarray(by_run, dtype=np.float64)[self._cells]
        cells[self._cells == _NO_RUN] = np.inf
        return cells


def _largest(cells: Floats) -> Floats:
    """The largest finite entry of each row, or NaN."""
    return np.asarray(np.fmax.reduce(np.where(np.isfinite(cells), cells, np.nan), axis=1))


def _numbered(keys: Iterable[Hashable]) -> Counts:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
