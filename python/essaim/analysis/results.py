"""The outcome of a comparison: its runs, and the tables and profiles that they yield."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from essaim import profiles
from essaim.analysis import ranking, statistics
from essaim.analysis.matrix import RunMatrix
from essaim.arrays import Floats
from essaim.export import tables
from essaim.study.run import COLUMNS, Run
from essaim.study.storing import journal

SOLVED_WITHIN = 1e-8
# The 51 targets of COCO's runtime distributions (Hansen et al. 2021).
_TARGET_GAPS = np.logspace(2, -8, 51)


class Study:
    """Runs of solvers on problems, as `essaim.compare` and `essaim.sweep` return them.

    `records` holds each `Run` with its history, `solvers` and `problems` their names, and
    `settings` what is needed to repeat the study, in words.

    >>> import essaim
    >>> from essaim import functions
    >>> from essaim.study import random_search
    >>> solvers = {"pso": essaim.pso, "random": random_search}
    >>> study = essaim.compare(solvers, functions.sphere.problem(3), seeds=5, max_evals=1000)
    >>> study.summary(by="solver")["success_rate"].to_dict()
    {'pso': 1.0, 'random': 0.0}
    >>> study.quality_profile()(1e-6).tolist()
    [1.0, 0.0]
    >>> study.rank_tests()["winner"].tolist()
    ['pso']
    """

    def __init__(self, runs: Iterable[Run], settings: Mapping[str, str] | None = None) -> None:
        self.records = tuple(runs)
        self.settings = dict(settings or {})
        self.solvers = tuple(dict.fromkeys(run.solver for run in self.records))
        self.problems = tuple(dict.fromkeys(run.problem for run in self.records))
        if not self.records:
            raise ValueError("a study needs at least one run")
        seen = set()
        for run in self.records:
            if run.key in seen:
                raise ValueError(f"two runs have the solver, problem and seed {run.key}")
            seen.add(run.key)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Study":
        """All the runs stored in the folder `path`, even while more are being made."""
        stored = journal.read(Path(path).expanduser())
        if not stored.runs:
            raise FileNotFoundError(f"no runs of a study are stored in {path}")
        return cls(stored.ordered_runs(), stored.definitions.settings({}))

    @property
    def runs(self) -> pd.DataFrame:
        """A row for each run: solver, problem, dim, seed, fun, nfev, seconds, error, f0, outside.

        A sweep adds a column for each of its options.
        """
        return self._frame.copy()

    @property
    def options(self) -> tuple[str, ...]:
        """The names of the options that were swept."""
        return tuple(self._frame.columns[len(COLUMNS) :])

    @property
    def optima_known(self) -> bool:
        """Whether every problem states its optimum."""
        return not np.isnan(self._grid.optima).any()

    def select(
        self,
        solvers: str | Iterable[str] | None = None,
        problems: str | Iterable[str] | None = None,
    ) -> "Study":
        """The study of some of the solvers, on some of the problems."""
        kept_solvers = _chosen(solvers, self.solvers, "solver")
        kept_problems = _chosen(problems, self.problems, "problem")
        dropped = {f"Solver {name}" for name in self.solvers if name not in kept_solvers}
        dropped |= {f"Problem {name}" for name in self.problems if name not in kept_problems}
        return Study(
            (r for r in self.records if r.solver in kept_solvers and r.problem in kept_problems),
            {name: text for name, text in self.settings.items() if name not in dropped},
        )

    def summary(
        self,
        by: str | Sequence[str] = ("problem", "solver"),
        *,
        budget: float | None = None,
        within: float | None = None,
        gaps: bool = False,
    ) -> pd.DataFrame:
        """Statistics of the best values, grouped `by` columns of `runs`.

        A run succeeds if it comes `within` so much of the optimum, or of the best value found if
        the optimum is not known: by default 1e-8. `ert` is the expected number of evaluations to
        succeed, restarts included. `budget` stops the clock after so many evaluations, and `gaps`
        subtracts the optimum from the values.
        """
        grid, runs = self._grid, self.runs
        keys = [by] if isinstance(by, str) else list(by)
        _chosen(keys, tuple(runs.columns), "column")
        references = grid.references()
        runs["fun"] = grid.of_runs(grid.values(budget))
        runs["cost"] = grid.of_runs(grid.costs(references + self._precisions(within)))
        if budget is not None:
            runs["cost"] = runs["cost"].where(runs["cost"] <= budget, np.inf)
            runs["nfev"] = runs["nfev"].clip(upper=budget)
            runs["seconds"] = runs["seconds"].where(self._frame["nfev"] <= budget)
        if gaps:
            runs["fun"] -= np.nan_to_num(references)[grid.rows]
        order = np.lexsort([runs[key].factorize()[0] for key in reversed(keys)])
        return statistics.summarise(runs.iloc[order], keys)

    def ranking(self, budget: float | None = None) -> pd.DataFrame:
        """The solvers, best first, by the area under the quality profile with `r1=5`.

        `beats_next` is the share of resampled test sets on which a solver stays above the next.
        """
        return ranking.by_area(self.quality_profile(budget, strong=self.lacks_starts))

    def rank_tests(
        self, *, budget: float | None = None, within: float | None = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """A rank-sum test of each pair of solvers on each problem.

        `effect` is the chance that a run of `first` beats one of `second`. Holm's correction
        covers the pairs of one problem, and `winner` is set where it leaves at most `alpha`.
        Values `within` so much of a known optimum are tied.
        """
        return statistics.rank_tests(self._samples(budget, within), self.solvers, alpha)

    def friedman(
        self, *, budget: float | None = None, within: float | None = None
    ) -> statistics.Friedman:
        """The mean `ranks` of the solvers' medians over the problems, and Friedman's `pvalue`."""
        return statistics.friedman(self._samples(budget, within), self.solvers)

    def quality_profile(
        self,
        budget: float | None = None,
        *,
        strong: bool = False,
        reference: Literal["best", "optimum"] = "best",
    ) -> profiles.QualityProfile:
        """The quality profile of the best values, at the end or after `budget` evaluations.

        Each problem and seed is a row. The `reference` is the best of those values on each
        problem, or its optimum where that is known.
        """
        grid = self._grid
        values = grid.values(budget)
        return profiles.quality(
            values,
            grid.f0,
            strong,
            self._reference(values, reference, strong),
            groups=grid.groups,
            solvers=self.solvers,
        )

    def performance_profile(
        self, tolerance: float = 1e-3, *, reference: Literal["best", "optimum"] = "best"
    ) -> profiles.CostProfile:
        """The performance profile of the evaluations to leave `tolerance` of the starting gap."""
        return profiles.performance(self._costs(tolerance, reference), solvers=self.solvers)

    def data_profile(
        self, tolerance: float = 1e-3, *, reference: Literal["best", "optimum"] = "best"
    ) -> profiles.CostProfile:
        """The data profile of the evaluations to leave `tolerance` of the starting gap."""
        costs = self._costs(tolerance, reference)
        return profiles.data(costs, self._grid.dims, solvers=self.solvers)

    def target_profile(self, gaps: ArrayLike | None = None) -> profiles.CostProfile:
        """The share of targets reached against evaluations / (dimension + 1).

        The targets lie `gaps` above the optimum, or the best value found: by default the 51 from
        1e2 down to 1e-8.
        """
        grid = self._grid
        above = np.outer(grid.units(), _TARGET_GAPS) if gaps is None else np.ravel(gaps)
        costs = grid.costs(grid.references()[:, None] + above)
        return profiles.data(
            costs.transpose(0, 2, 1).reshape(-1, len(self.solvers)),
            grid.dims.repeat(costs.shape[2]),
            solvers=self.solvers,
        )

    def convergence(self, evaluations: ArrayLike | None = None) -> pd.DataFrame:
        """The quartiles of each solver's best value so far, at 200 budgets or at `evaluations`.

        Values of different problems cannot be mixed, so with several they are shares of the gap
        between the start and the optimum, or the best value found.
        """
        grid = self._grid
        if evaluations is None:
            evaluations = np.unique(np.geomspace(1, max(self._frame["nfev"].max(), 1), 200).round())
        budgets = np.ravel(evaluations)
        best = np.array([run.best_after(budgets) for run in self.records])
        if len(self.problems) > 1:
            least, start = (row[grid.rows, None] for row in (grid.references(), grid.f0))
            with np.errstate(all="ignore"):
                shares = np.where(best <= least, 0, (best - least) / np.maximum(start - least, 0))
            best = np.where(np.isnan(shares), np.inf, shares)
        members = self._frame.groupby("solver").indices
        return pd.DataFrame(
            np.hstack([statistics.quartiles(best[members[name]]) for name in self.solvers]).T,
            pd.MultiIndex.from_product([self.solvers, budgets], names=["solver", "nfev"]),
            ["q1", "median", "q3"],
        )

    def export(self, path: str | PathLike[str], table: pd.DataFrame | None = None) -> None:
        """Write `table`, by default the summary, to a `.csv`, `.md` or `.tex` file."""
        tables.export(self.summary() if table is None else table, path)

    def report(self, path: str | PathLike[str], title: str = "Comparison of solvers") -> None:
        """Write one self-contained HTML page: ranking, profiles, convergence, tables, settings."""
        from essaim.report.sections import write_report  # matplotlib is slow to import

        write_report(self, path, title)

    @property
    def lacks_starts(self) -> bool:
        """Whether most start values are not finite, so that a weak profile would say little."""
        return bool(np.isnan(self._grid.f0).mean() > 0.5)

    def precision(self) -> float:
        """The default of `within`: 1e-8, or less if a problem starts within 1 of its optimum."""
        return float(self._precisions(None).min())

    def __repr__(self) -> str:
        counts = {"solver": self.solvers, "problem": self.problems, "run": self.records}
        parts = [ranking.counted(len(items), noun) for noun, items in counts.items()]
        errors = [run.error for run in self.records if run.error is not None]
        if errors:
            parts.append(f"{ranking.counted(len(errors), 'error')}, such as {errors[0]}")
        return f"<Study: {', '.join(parts)}>"

    @cached_property
    def _grid(self) -> RunMatrix:
        return RunMatrix(self.records, self.solvers, self.problems)

    @cached_property
    def _frame(self) -> pd.DataFrame:
        options = dict.fromkeys(name for run in self.records for name in run.options)
        columns = {name: [getattr(run, name) for run in self.records] for name in COLUMNS}
        for name in options:
            values = [run.options.get(name) for run in self.records]
            # Beside None, pandas would turn 5 into 5.0 and None into NaN.
            columns[name] = [*map(str, values)] if None in values else values
        return pd.DataFrame(columns)

    def _precisions(self, within: float | None) -> Floats:
        if within is None:
            return SOLVED_WITHIN * self._grid.units()
        if not 0 <= within < np.inf:
            raise ValueError(f"within must be a finite number from 0 up, not {within!r}")
        return np.full(len(self._grid.f0), float(within))

    def _samples(self, budget: float | None, within: float | None) -> dict[str, dict[str, Floats]]:
        grid = self._grid
        solved = grid.optima + self._precisions(within)
        values = grid.of_runs(np.fmax(grid.values(budget), solved[:, None]))
        samples: dict[str, dict[str, list[float]]] = {name: {} for name in self.problems}
        for run, value in zip(self.records, values.tolist(), strict=True):
            samples[run.problem].setdefault(run.solver, []).append(value)
        return {
            problem: {solver: np.array(sample) for solver, sample in found.items()}
            for problem, found in samples.items()
        }

    def _reference(self, values: Floats, reference: str, strong: bool = False) -> Floats:
        grid = self._grid
        if reference not in ("best", "optimum"):
            raise ValueError(f'reference must be "best" or "optimum", not {reference!r}')
        least = grid.least(values)
        if reference == "optimum":
            least = np.where(np.isnan(grid.optima), least, grid.optima)
        # A start may be better than all that was found, if no solver evaluated it.
        return least if strong else np.fmin(least, grid.f0)

    def _costs(self, tolerance: float, reference: str) -> Floats:
        if not 0 <= tolerance <= 1:
            raise ValueError(f"tolerance must lie between 0 and 1, not {tolerance!r}")
        grid = self._grid
        least = self._reference(grid.values(), reference)
        with np.errstate(all="ignore"):
            return grid.costs(np.minimum(least + tolerance * (grid.f0 - least), grid.f0))


def _chosen(given: str | Iterable[str] | None, names: tuple[str, ...], noun: str) -> set[str]:
    chosen = set(names if given is None else [given] if isinstance(given, str) else given)
    unknown = chosen.difference(names)
    if unknown:
        shown = ", ".join(names[:20]) + ", ..." * (len(names) > 20)
        raise ValueError(f"the study has no {noun} {unknown.pop()!r}; it has {shown}")
    return chosen
