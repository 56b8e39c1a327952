"""Match a study against its folder: take the runs that are there, and add those that are made."""

import math
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from essaim.sameness import MAX_POINTS, find_change
from essaim.study.run import Run
from essaim.study.running.cases import Case
from essaim.study.running.dispatch import Maker
from essaim.study.running.solvers import NamedSolver
from essaim.study.storing import journal
from essaim.study.storing.definitions import VARIES, Definitions
from essaim.study.storing.fingerprint import SCHEME, fingerprint
from essaim.study.storing.first_release import edited_functions

# Stored points are evaluated again, up to this share of what their runs cost, and this many.
_CHECKED_SHARE = 0.02
_MOST_CHECKED = 128
# It credited a run on a noisy problem with its luckiest draw. Runs that join those must match.
_LUCKY_RELEASE = "0.1.0"


class Archive:
    """`runs` are those stored that did not crash. Nothing is written unless they are `wanted`."""

    def __init__(self, folder: Path, wanted: Definitions, maker: Maker, verify: bool) -> None:
        stored = journal.read(folder)
        self.runs = {key: run for key, run in stored.runs.items() if run.error is None}
        self.versions = stored.definitions.versions
        # What has only crashed binds nothing, so that it can be mended under its own name.
        self._solvers = {name: stored.definitions.solvers[name] for name in stored.sound_solvers}
        self._folder = folder
        self._wanted = wanted
        self._journal: journal.Journal | None = None
        self._solvers_written: set[str] = set()
        self._problems_written: set[str] = set()
        for name, solver in wanted.solvers.items():
            solver.check_same(name, self._solvers.get(name, solver), verify)
        if verify:
            self._check_old_code(maker.solvers)
        by_problem = defaultdict(list)
        for run in self.runs.values():
            by_problem[run.problem].append(run)
        for name, case in maker.cases.items():
            if name not in by_problem:
                continue
            earlier = stored.definitions.problems[name]
            wanted.problems[name].check_same(name, earlier, verify)
            if verify:
                _check_values(case, by_problem[name])
            if any(run.release == _LUCKY_RELEASE for run in by_problem[name]):
                case.trusts_draws = True
            if (earlier.function, earlier.group) != (case.function, case.group):
                for run in by_problem[name]:
                    self.runs[run.key] = replace(run, function=case.function, group=case.group)

    def open(self) -> None:
        """Start a journal, before any work, in case the folder cannot be written."""
        wanted = self._wanted
        versions = {name: versions[-1] for name, versions in wanted.versions.items()}
        self._journal = journal.Journal(
            self._folder, versions, [*wanted.solvers], [*wanted.problems]
        )

    def add(self, run: Run, solver: object) -> None:
        """Store a run, after whatever its journal needs in order to stand alone."""
        assert self._journal is not None
        if run.solver not in self._solvers_written:
            definition = self._solvers.get(run.solver)
            if definition is None or SCHEME not in definition.fingerprint:
                definition = self._wanted.solvers[run.solver]
                then, now = definition.fingerprint, fingerprint(solver)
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

    def _check_old_code(self, solvers: dict[str, NamedSolver]) -> None:
        """Refuse a solver that has been edited since the first release stored its runs."""
        pythons = {version.rpartition(".")[0] for version in self.versions.get("Python", [])}
        if pythons != {"{}.{}".format(*sys.version_info)}:  # Bytecode changes with Python.
            return
        for name in solvers.keys() & self._solvers.keys():
            for function in edited_functions(solvers[name].solver, self._solvers[name].fingerprint):
                raise ValueError(
                    f"the stored runs of the solver {name!r} have other settings: the code of "
                    f"{function} has changed. Give it another name or another path, or pass "
                    "verify=False if its runs would be the same"
                )


def _check_values(case: Case, runs: list[Run]) -> None:
    """Refuse runs if the objective has changed at their best point, samples or starts."""
    best = min(runs, key=lambda run: run.fun)
    known = [] if best.x is None else [(best.x, best.fun)]
    samples = (row for run in runs if run.samples is not None for row in run.samples[::-1])
    starts = {run.seed: run.f0 for run in runs}
    spent = sum(run.nfev for run in runs)
    room = min(max(math.ceil(_CHECKED_SHARE * spent), MAX_POINTS), _MOST_CHECKED) - len(known)
    sampled = [(row[:-1], row[-1]) for row in samples][: max(room - len(starts), room // 2)]
    known += sampled
    known += [(case.start(seed), f0) for seed, f0 in list(starts.items())[: room - len(sampled)]]
    points, then = np.array([x for x, _ in known]), np.array([value for _, value in known])
    now = np.array([case.score(point) for point in points])
    differs = (now != then) & ~(np.isnan(now) & np.isnan(then))
    if not differs.any():
        return
    # Only the best may be a lucky draw, and it must come first. Then those that differ by more
    # than rounding, then any others.
    clearly = differs & ~np.isclose(now, then, rtol=1e-9, atol=0)
    chosen = [0, *1 + np.lexsort((~differs[1:], ~clearly[1:]))][:MAX_POINTS]
    change = find_change(lambda rows: [*map(case.score, rows)], points[chosen], then[chosen])
    if change is not None:
        raise ValueError(
            f"the problem {case.name!r} has changed since its runs were stored: a point {change}. "
            "Give it another name or another path, or pass verify=False to keep the runs"
        )
