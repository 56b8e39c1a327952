"""Match a study against its folder: take the runs that are there, and add those that are made."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from essaim.study.run import Run
from essaim.study.running.cases import Case
from essaim.study.running.solvers import NamedSolver
from essaim.study.storing import journal
from essaim.study.storing.definitions import VARIES, Definitions
from essaim.study.storing.fingerprint import Fingerprint


class Archive:
    """`runs` are those already stored. Nothing is written unless they agree with `wanted`."""

    def __init__(
        self, folder: Path, wanted: Definitions, cases: dict[str, Case], verify: bool
    ) -> None:
        stored = journal.read(folder)
        self.runs = stored.runs
        self.earlier = stored.definitions
        self._folder = folder
        self._wanted = wanted
        self._journal: journal.Journal | None = None
        self._solvers_written: set[str] = set()
        self._problems_written: set[str] = set()
        for name, solver in wanted.solvers.items():
            solver.check_same(name, self.earlier.solvers.get(name, solver), verify)
        for name, problem in wanted.problems.items():
            problem.check_same(name, self.earlier.problems.get(name, problem))
        if verify:
            by_problem = defaultdict(list)
            for run in self.runs.values():
                by_problem[run.problem].append(run)
            for name, case in cases.items():
                if name in by_problem:
                    case.check_values(by_problem[name])

    def open(self) -> None:
        """Start a journal, before any work, in case the folder cannot be written."""
        wanted = self._wanted
        versions = {name: versions[-1] for name, versions in wanted.versions.items()}
        self._journal = journal.Journal(
            self._folder, versions, [*wanted.solvers], [*wanted.problems]
        )

    def add(self, run: Run, entrant: NamedSolver) -> None:
        """Store a run, after whatever its journal needs in order to stand alone."""
        assert self._journal is not None
        if run.solver not in self._solvers_written:
            definition = self.earlier.solvers.get(run.solver)
            if definition is None:
                definition = self._wanted.solvers[run.solver]
                then, now = definition.fingerprint, Fingerprint(entrant.solver).parts
                varied = {part: VARIES for part in then | now if then.get(part) != now.get(part)}
                definition = replace(definition, fingerprint=then | varied)
            self._journal.add_solver(run.solver, definition)
            self._solvers_written.add(run.solver)
        if run.problem not in self._problems_written:
            self._journal.add_problem(run.problem, self._wanted.problems[run.problem])
            self._problems_written.add(run.problem)
        self._journal.add_run(run)

    def close(self) -> None:
        if self._journal is not None:
            self._journal.close()
