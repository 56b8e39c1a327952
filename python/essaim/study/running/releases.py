"""Keep the runs of one release of essaim's solvers apart from those of another.

The solvers improve between releases, so their runs are no samples of one algorithm. A name in a
folder always keeps its meaning: stored runs stay as they are, and the present solver gets another.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from itertools import product

from essaim._core import __version__
from essaim.study.running.solvers import NamedSolver
from essaim.study.storing.journal import Stored


def successors(
    solvers: dict[str, NamedSolver], stored: Stored, problems: Collection[str], seeds: list[int]
) -> tuple[dict[str, NamedSolver], set[str]]:
    """Under its new name, each solver that would add runs to those of another release.

    Also the old names that the study must not show. One that lacks a problem would take it out of
    the ranking, and one in a sweep would be pooled with its successor.
    """
    made, outdated = defaultdict(set), set()
    for run in stored.runs.values():
        if run.error is None:
            made[run.solver].add((run.problem, run.seed))
            if run.release != __version__:
                outdated.add(run.solver)
    renamed, left_out = {}, set()
    for name in filter(outdated.__contains__, solvers):
        solver = solvers[name]
        lacking = set(product(problems, seeds)) - made[name]
        if lacking and solver.changes_with_essaim():
            renamed[name] = replace(solver, name=f"{name} (essaim {__version__})")
            covered = {problem for problem, seed in made[name] if seed in seeds}
            if solver.options or not covered.issuperset(problems):
                left_out.add(name)
    return renamed, left_out
