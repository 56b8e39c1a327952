"""Lay runs out as profiles need them: a row for each problem and seed, a column for each solver.

A cell with no run, as in a study that was cut short, is a failure of that solver alone.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from essaim.arrays import Counts, Floats
from essaim.study.run import Run


class RunMatrix:
    """Arrays over the rows: `groups` (the problem's number), `dims`, `f0` and `optima`."""

    def __init__(self, runs: Sequence[Run], solvers: Sequence[str], problems: Sequence[str]):
        column_of = {name: place for place, name in enumerate(solvers)}
        group_of = {name: place for place, name in enumerate(problems)}
        row_of: dict[tuple[int, int], int] = {}
        self._runs = runs
        self.rows: Counts = np.array(
            [row_of.setdefault((group_of[run.problem], run.seed), len(row_of)) for run in runs]
        )
        """The row of each run."""
        self._columns: Counts = np.array([column_of[run.solver] for run in runs])
        self._shape = (len(row_of), len(solvers))
        self.groups: Counts = np.array([group for group, _ in row_of])
        self.dims = self._largest([run.dim for run in runs])
        self.optima = self._largest([run.optimum for run in runs])
        # Logs of other tools have no common start: the worst stands in, so that none is above it.
        self.f0 = self._largest([run.f0 for run in runs])

    def values(self, budget: float | None = None) -> Floats:
        """Each run's best value, at its end or after `budget` evaluations."""
        if budget is None:
            return self._spread([run.fun for run in self._runs])
        if not budget >= 1:
            raise ValueError(f"budget must be at least 1 evaluation, not {budget!r}")
        return self._spread([run.best_after(budget) for run in self._runs])

    def of_runs(self, cells: Floats) -> Floats:
        """The entries of an array over the cells, in the order of the runs."""
        return cells[self.rows, self._columns]

    def least(self, values: Floats) -> Floats:
        """For each row, the least finite value in any row of its problem, or NaN."""
        least = np.full(self.groups.max() + 1, np.inf)
        np.minimum.at(least, self.groups, np.where(values > -np.inf, values, np.inf).min(axis=1))
        return np.where(least < np.inf, least, np.nan)[self.groups]

    def references(self) -> Floats:
        """For each row, the problem's optimum if it is known, else the best value found."""
        return np.where(np.isnan(self.optima), self.least(self.values()), self.optima)

    def units(self) -> Floats:
        """For each row, 1, or its problem's widest starting gap if that is less.

        Absolute precisions are multiplied by this, or a problem whose values are all tiny would
        count as solved from the start.
        """
        widest = np.zeros(self.groups.max() + 1)
        with np.errstate(all="ignore"):
            np.fmax.at(widest, self.groups, self.f0 - self.references())
        return np.where(widest > 0, np.minimum(widest, 1), 1)[self.groups]

    def costs(self, targets: Floats) -> Floats:
        """The evaluations that each cell took to reach its row's target, or each of several."""
        return self._spread(
            [run.cost_of(targets[row]) for run, row in zip(self._runs, self.rows, strict=True)]
        )

    def _spread(self, by_run: ArrayLike) -> Floats:
        entries = np.asarray(by_run, dtype=np.float64)
        cells = np.full(self._shape + entries.shape[1:], np.inf)
        cells[self.rows, self._columns] = entries
        return cells

    def _largest(self, by_run: Sequence[float | None]) -> Floats:
        """The largest finite entry of each row, or NaN."""
        cells = self._spread(np.array(by_run, dtype=np.float64))
        largest = np.where(np.isfinite(cells), cells, -np.inf).max(axis=1)
        return np.where(np.isfinite(largest), largest, np.nan)
