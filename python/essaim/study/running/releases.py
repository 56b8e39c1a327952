"""Keep the runs of one release of essaim's solvers apart from those of another.

The solvers improve between releases, so their runs are no samples of one algorithm. A name in a
folder always keeps its meaning: stored runs stay as they are, and the present solver gets another.
"""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import product

from essaim._core import __version__
from essaim.study.run import Run
from essaim.study.running.solvers import NamedSolver


class Succession:
    """`solvers` are those given, each followed by its successor if it needs one.

    `retired` maps each old name that makes no more runs to the new one. The study does not show
    those that are `hidden`: one that lacks a problem would take it out of the ranking, and one in
    a sweep would be pooled with its successor.
    """

    def __init__(
        self,
        solvers: list[NamedSolver],
        stored: Iterable[Run],
        problems: Collection[str],
        seeds: Collection[int],
    ) -> None:
        made, outdated = defaultdict(set), set()
        for run in stored:
            if run.error is None:
                made[run.solver].add((run.problem, run.seed))
                if run.release != __version__:
                    outdated.add(run.solver)
        wanted = set(product(problems, seeds)) if outdated else set()
        self.solvers: list[NamedSolver] = []
        self.retired: dict[str, str] = {}
        self.hidden: set[str] = set()
        for solver in solvers:
            name = solver.name
            self.solvers.append(solver)
            if name in outdated and wanted - made[name] and solver.changes_with_essaim():
                self.retired[name] = f"{name} (essaim {__version__})"
                self.solvers.append(replace(solver, name=self.retired[name]))
                covered = {problem for problem, _ in wanted & made[name]}
                if solver.options or len(covered) < len(problems):
                    self.hidden.add(name)

    def announce(self, running: Collection[str]) -> None:
        """Say why runs that seem to be stored are about to be made."""
        for old, new in self.retired.items():
            if new in running:
                print(
                    f"essaim: the stored runs of {old!r} are of another release, whose solvers "
                    f"differ. They are kept, and this release's are called {new!r}",
                    file=sys.stderr,
                )
