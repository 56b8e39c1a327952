"""The outcome of a comparison: its runs, and the tables and profiles that they yield."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from essaim import profiles
from essaim.analysis import measures, ranking, statistics
from essaim.analysis.frame import chosen, frame_of, listed, matching
from essaim.analysis.imported import runs_of_table
from essaim.analysis.matrix import Budget, RunMatrix
from essaim.analysis.pairing import Pairing
from essaim.analysis.paper import paper_table
from essaim.export import tables
from essaim.export.paper import PaperTable
from essaim.study.run import COLUMNS, Run, counted
from essaim.study.storing import journal

Reference = Literal["best", "optimum"]
_Profile = TypeVar("_Profile", bound=profiles.StepCurves)


class Study:
    """Runs of solvers on problems, as `essaim.compare` and `essaim.sweep` return them.

    `records` holds each `Run` with its history, `solvers` and `problems` their names, `settings`
    what is needed to repeat the study, in words, and `source` where the runs came from.

    Rankings, profiles and tests take the instances of a function as repetitions of it, and compare
    solvers on what they all ran. A `budget` reads each run after so many evaluations, and may be a
    function of the dimension.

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

    def __init__(
        self,
        runs: Iterable[Run],
        settings: Mapping[str, str] | None = None,
        *,
        source: Literal["runs", "logs", "table"] = "runs",
    ) -> None:
        self.records = tuple(runs)
        self.settings = dict(settings or {})
        self.source = source
        self.solvers = tuple(dict.fromkeys(run.solver for run in self.records))
        self.problems = tuple(dict.fromkeys(run.problem for run in self.records))
        # The place of each solver's colour, which a selection inherits.
        self.looks = {name: place for place, name in enumerate(self.solvers)}
        if not self.records:
            raise ValueError("a study needs at least one run")
        ((key, count),) = Counter(run.key for run in self.records).most_common(1)
        if count > 1:
            raise ValueError(f"two runs have the solver, problem and seed {key}")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Study":
        """All the runs stored in the folder `path`, even while more are being made."""
        stored = journal.read(Path(path).expanduser())
        if not stored.runs:
            raise FileNotFoundError(f"no runs of a study are stored in {path}")
        return cls(stored.ordered_runs(), stored.definitions.settings({}))

    @classmethod
    def from_table(cls, frame: pd.DataFrame) -> "Study":
        """A study of final values alone, with every table and test that needs no history.

        `frame` has the columns `problem`, `solver`, `seed` and `value`, where NaN is a failure, or
        is what `profiles.read_table` returns. `dim`, `function`, `instance`, `group`, `optimum`
        and `f0` are read too, and a flag such as `success`.

        >>> import essaim, pandas as pd
        >>> frame = pd.DataFrame({"problem": "p", "solver": ["a", "b"], "seed": 0, "value": [2, 1]})
        >>> essaim.Study.from_table(frame).ranking().index.tolist()
        ['b', 'a']
        """
        return cls(runs_of_table(frame), {"Read from": "a table of final values"}, source="table")

    @property
    def runs(self) -> pd.DataFrame:
        """A row for each run, with these columns and one for each option of a sweep.

        `solver`, `problem`, `dim`, `seed`, `fun`, `nfev`, `seconds`, `error`, `f0`, `outside`,
        `function` and `group`.
        """
        return self._frame.copy()

    @property
    def options(self) -> tuple[str, ...]:
        """The names of the options that were swept."""
        return tuple(self._frame.columns[len(COLUMNS) :])

    @property
    def optima_known(self) -> bool:
        """Whether every problem states its optimum."""
        return not np.isnan(self._all.optima).any()

    def precision(self) -> float:
        """The default of `within`: 1e-8, or less if a problem starts within 1 of its optimum."""
        return float(measures.precisions(self._all, None).min())

    def select(
        self,
        solvers: str | Iterable[str] | None = None,
        problems: str | Iterable[str] | None = None,
        *,
        dims: int | Iterable[int] | None = None,
        functions: str | Iterable[str] | None = None,
        groups: str | Iterable[str] | None = None,
    ) -> "Study":
        """The part of the study that matches all that is given. Solvers keep their colours.

        A name of `problems` may also be a row of `table`, which stands for all its instances.
        """
        if problems is not None:
            problems = self._pairing.problems_of(listed(problems))
        wanted = {"dim": dims, "function": functions, "group": groups}
        places = matching(self._frame, {"solver": solvers, "problem": problems, **wanted})
        part = self._part(self.records[place] for place in places)
        dropped = {f"Solver {name}" for name in {*self.solvers} - {*part.solvers}}
        dropped |= {f"Problem {name}" for name in {*self.problems} - {*part.problems}}
        part.settings = {name: text for name, text in self.settings.items() if name not in dropped}
        return part

    def summary(
        self,
        by: str | Sequence[str] = ("problem", "solver"),
        *,
        budget: Budget = None,
        within: float | None = None,
        gaps: bool | None = None,
    ) -> pd.DataFrame:
        """Statistics of the best values of all the runs, grouped `by` columns of `runs`.

        A run succeeds if it comes `within` so much of the optimum, or of the best value found if
        the optimum is not known. By default it must reach the problem's target, or with none come
        within 1e-8. `ert` is the expected number of evaluations to succeed, restarts included.
        `gaps` subtracts the optimum from the values, as is the default by function or group if the
        optima are known.
        """
        keys = chosen(by, self._frame.columns, "column")
        if gaps is None:
            gaps = (
                self.optima_known
                and "problem" not in keys
                and bool({"function", "group"} & {*keys})
            )
        table = measures.summary(self._all, self.runs, keys, self._timed(budget), within, gaps)
        return table.drop(columns=["errors", "seconds", "ert"]) if self.source == "table" else table

    def table(
        self,
        baseline: str | None = None,
        *,
        budget: Budget = None,
        within: float | None = None,
        alpha: float = 0.05,
    ) -> PaperTable:
        """Problems by solvers, for a paper: the mean ± standard deviation of the gap, as text.

        Gaps `within` so much of the optimum count as 0. Beside a `baseline`, each other solver is
        marked as better (+), worse (minus) or neither (=) by a rank-sum test at the level `alpha`,
        with Holm's correction within the row. The least mean of a row is bold, unless that solver
        lost a test.
        """
        if baseline is not None:
            chosen(baseline, self.solvers, "solver")
        return paper_table(self._samples(budget, within), self.solvers, baseline, alpha)

    def ranking(self, budget: Budget = None, *, by: str | None = None) -> pd.DataFrame:
        """The solvers, best first, by the area under the quality profile with `r1=5`.

        `beats_next` is the share of resampled test sets on which a solver stays above the next,
        or NaN with one problem. `by` ranks them apart for each `"dim"`, `"function"` or `"group"`.
        It warns if problems are left out, or if logged budgets were unequal.
        """
        for note in self._pairing.left_out_functions() + self._unequal_budgets(budget):
            warnings.warn(note, stacklevel=2)
        if by is None:
            return ranking.by_area(self.quality_profile(budget))
        parts = self.split(by)
        rankings = [ranking.by_area(part.quality_profile(budget)) for part in parts.values()]
        return pd.concat(rankings, keys=list(parts), names=[by])

    def split(self, by: str) -> dict[Any, "Study"]:
        """A study for each `"dim"`, `"function"` or `"group"` whose solvers can be ranked."""
        if by not in ("dim", "function", "group"):
            raise ValueError(f'by must be "dim", "function" or "group", not {by!r}')
        values = self._frame[by].dropna().unique().tolist()
        if not values:
            raise ValueError(f"no problem of the study has a {by}")
        parts = {
            v: self.select(**{f"{by}s": [v]}) for v in (sorted(values) if by == "dim" else values)
        }
        fewest = min(len(self.solvers), 2)
        return {v: p for v, p in parts.items() if p._pairing.common and len(p.solvers) >= fewest}

    def common(self) -> "Study":
        """The runs on which the solvers are ranked: those on what they all ran."""
        runs = self._common.runs
        return self if runs is self.records else self._part(runs)

    def cautions(self, budget: Budget = None) -> list[str]:
        """What a reader must know before trusting the ranking, in sentences."""
        pairing = self._pairing
        notes = pairing.left_out_instances() + pairing.left_out_functions()
        notes += self._unequal_budgets(budget) + ranking.beaten_optima(self._all)
        notes += ranking.noise_notes(self.records) + ranking.mixed_releases(self.records)
        return notes + ranking.mishaps(self._frame, self.source)

    def rank_tests(
        self, *, budget: Budget = None, within: float | None = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """A rank-sum test of each pair of solvers on each problem, with its instances pooled.

        `effect` is the chance that a run of `first` beats one of `second`. Holm's correction
        covers the pairs of one problem, and `winner` is set where it leaves at most `alpha`.
        Values `within` so much of a known optimum are tied.
        """
        return statistics.rank_tests(self._samples(budget, within), self.solvers, alpha)

    def friedman(
        self, *, budget: Budget = None, within: float | None = None
    ) -> statistics.Friedman:
        """The mean `ranks` of the solvers' medians over the problems, and Friedman's `pvalue`."""
        return statistics.friedman(self._samples(budget, within, self._common), self.solvers)

    def nemenyi(
        self, *, budget: Budget = None, within: float | None = None, alpha: float = 0.05
    ) -> statistics.Nemenyi:
        """The post-hoc test of which mean ranks differ, once Friedman's has found that some do.

        It has the `ranks`, the `critical_difference` at the level `alpha`, and the `pairs`.
        """
        return statistics.nemenyi(self._samples(budget, within, self._common), self.solvers, alpha)

    def quality_profile(
        self, budget: Budget = None, *, strong: bool = False, reference: Reference = "best"
    ) -> profiles.QualityProfile:
        """The quality profile of the best values, at the end or after `budget` evaluations.

        Each problem and seed is a row. The `reference` is the best of those values on each
        problem, or its optimum where that is known.
        """
        return self._coloured(
            measures.quality_profile(
                self._common, self.solvers, self._timed(budget), strong, reference
            )
        )

    def performance_profile(
        self, tolerance: float = 1e-3, *, reference: Reference = "best"
    ) -> profiles.CostProfile:
        """The performance profile of the evaluations to leave `tolerance` of the starting gap."""
        matrix = self._histories()
        costs = measures.costs(matrix, tolerance, reference)
        return self._coloured(
            profiles.performance(costs, weights=matrix.weights, solvers=self.solvers)
        )

    def data_profile(
        self, tolerance: float = 1e-3, *, reference: Reference = "best"
    ) -> profiles.CostProfile:
        """The data profile of the evaluations to leave `tolerance` of the starting gap."""
        matrix = self._histories()
        costs = measures.costs(matrix, tolerance, reference)
        return self._coloured(
            profiles.data(costs, matrix.dims, weights=matrix.weights, solvers=self.solvers)
        )

    def target_profile(self, gaps: ArrayLike | None = None) -> profiles.CostProfile:
        """The share of targets reached against evaluations / (dimension + 1).

        The targets lie `gaps` above the optimum, or the best value found: by default the 51 from
        1e2 down to 1e-8.
        """
        return self._coloured(measures.target_profile(self._histories(), self.solvers, gaps))

    def convergence(self, evaluations: ArrayLike | None = None) -> pd.DataFrame:
        """The quartiles of each solver's best value so far, at 200 budgets or at `evaluations`.

        Values of different problems cannot be mixed, so with several they are shares of the gap
        between the start and the optimum, or the best value found.
        """
        several = len(self.problems) > 1
        return measures.convergence(self._histories(), self.solvers, evaluations, several)

    def export(self, path: str | PathLike[str], table: pd.DataFrame | None = None) -> None:
        """Write `table` to a `.csv`, `.md` or `.tex` file.

        By default it is the summary. The last two keep four digits, so there a known optimum is
        subtracted from the values, and shown as `gap_to`.
        """
        if table is None:
            table = self.summary() if Path(path).suffix.lower() == ".csv" else self.short_summary()
        tables.export(table, path)

    def short_summary(self) -> pd.DataFrame:
        """The summary for four digits: any optimum but 0 is subtracted, and shown as `gap_to`."""
        table = self.summary()
        optima = {run.problem: run.optimum for run in self.records if run.optimum}
        if optima:
            offsets = table.index.get_level_values("problem").map(optima).to_numpy(float)
            table[["mean", "best", "q1", "median", "q3"]] -= np.nan_to_num(offsets)[:, None]
            table.insert(0, "gap_to", offsets)
        return table

    def report(self, path: str | PathLike[str], title: str = "Comparison of solvers") -> None:
        """Write one self-contained HTML page: ranking, profiles, convergence, tables, settings."""
        from essaim.report.sections import write_report  # matplotlib is slow to import

        write_report(self, path, title)

    def __repr__(self) -> str:
        counts = {"solver": self.solvers, "problem": self.problems, "run": self.records}
        parts = [counted(len(items), noun) for noun, items in counts.items()]
        errors = [run.error for run in self.records if run.error is not None]
        if errors:
            parts.append(f"{counted(len(errors), 'error')}, such as {errors[0]}")
        return f"<Study: {', '.join(parts)}>"

    @cached_property
    def _pairing(self) -> Pairing:
        return Pairing(self.records, self.solvers)

    @cached_property
    def _all(self) -> RunMatrix:
        return RunMatrix(self.records, self.solvers)

    @cached_property
    def _shared(self) -> RunMatrix:
        return self._matrix_of(self._pairing.shared)

    @cached_property
    def _common(self) -> RunMatrix:
        return self._matrix_of(self._pairing.common)

    @cached_property
    def _frame(self) -> pd.DataFrame:
        return frame_of(self.records)

    def _part(self, runs: Iterable[Run]) -> "Study":
        part = Study(runs, self.settings, source=self.source)
        part.looks = self.looks
        return part

    def _matrix_of(self, runs: Sequence[Run]) -> RunMatrix:
        if not runs:
            raise ValueError("no problem was run by all the solvers: select some that share one")
        return self._all if runs is self.records else RunMatrix(runs, self.solvers)

    def _histories(self) -> RunMatrix:
        if self.source == "table":
            raise ValueError(
                "this needs the history of each run, and a table has only final values"
            )
        return self._common

    def _timed(self, budget: Budget) -> Budget:
        if budget is not None and self.source == "table":
            raise ValueError("a table has only final values, so it cannot be read at a budget")
        return budget

    def _samples(
        self, budget: Budget, within: float | None, matrix: RunMatrix | None = None
    ) -> statistics.Samples:
        labels = self._pairing.labels
        return measures.samples(matrix or self._shared, labels, self._timed(budget), within)

    def _unequal_budgets(self, budget: Budget) -> list[str]:
        return ranking.unequal_budgets(self._common, budget) if self.source == "logs" else []

    def _coloured(self, profile: _Profile) -> _Profile:
        profile.looks = [self.looks[name] for name in self.solvers]
        return profile
