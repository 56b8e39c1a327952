"""The runs that a command line selects, each made by `essaim.compare`."""

import shutil
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import essaim
import numpy as np
from essaim.study import Run

from suites import ours
from suites.peers import PEERS
from suites.task import Suite, Task, stream

FIRST_TUNING_INSTANCE, FIRST_REPORTING_INSTANCE = 1, 1001
STORED = Path(__file__).parents[1] / ".cache"

_version = cache(version)


class Case(NamedTuple):
    """One run to be made by each solver, on `width` workers."""

    task: Task
    budget: int
    goal: float
    seed: int
    width: int = 1


def selected(cli: Namespace, *names: str) -> bool:
    return not cli.only or any(word in name for word in cli.only for name in names)


def cases_of(suite: Suite, cli: Namespace, dim: int, budget: int) -> list[Case]:
    """The cases in `dim` variables, where the suite has a choice, with `budget` a variable."""
    first = cli.skip + (FIRST_TUNING_INSTANCE if cli.tuning else FIRST_REPORTING_INSTANCE)
    return [
        Case(
            task,
            budget=budget * task.dim,
            goal=task.optimum + suite.targets[-1] * task.scale,
            seed=int(stream(task.name, instance, repeat).integers(2**31)),
        )
        for instance in range(first, first + (cli.instances or suite.instances))
        for task in suite.tasks(instance, dim)
        if selected(cli, task.name) or task.group in cli.only
        for repeat in range(cli.seeds)
    ]


def solvers_of(peers: Sequence[str], cli: Namespace, cases: Sequence[Case] = ()) -> list[str]:
    groups = {"ours": ours.USUAL, "peers": peers}
    if "cached" in cli.solvers:
        groups["cached"] = [
            name for name in PEERS if cases and all(_folder(name, case).exists() for case in cases)
        ]
    return list(dict.fromkeys(name for word in cli.solvers for name in groups.get(word, [word])))


def check_clock(cli: Namespace) -> None:
    if time.monotonic() > cli.deadline:
        sys.exit("Out of time. Run it again to go on with the peers.")


def run_of(solver: str, case: Case, cli: Namespace) -> Run:
    """The runs of the peers are stored, and made again if the peer or the task has changed."""
    check_clock(cli)
    if solver in PEERS:
        peer, folder = partial(PEERS[solver], case.goal, case.width), _folder(solver, case)
        try:
            return run_with(peer, case, folder)
        except ValueError:
            shutil.rmtree(folder)
            return run_with(peer, case, folder)
    if case.width > 1:
        options = {"max_evals": case.budget, **dict(cli.options)}
        return run_with(partial(ours.ask_and_tell, solver, options, case.width), case)
    # A noisy value under the goal would end the run before the true one is.
    goal = -np.inf if case.task.noise else case.goal
    options = {"target": goal if goal > -np.inf else None, **dict(cli.options)}
    return run_with(partial(ours.minimize, solver, options), case._replace(goal=goal))


def run_with(solver: Callable[..., None], case: Case, path: Path | None = None) -> Run:
    problem = case.task.problem(case.goal if case.goal > -np.inf else None, case.seed)
    study = essaim.compare(solver, problem, seeds=[case.seed], max_evals=case.budget, path=path)
    (run,) = study.records
    if run.error is not None:
        sys.exit(f"The run on {case.task.name} with the seed {case.seed} crashed: {run.error}")
    return run


def _folder(peer: str, case: Case) -> Path:
    # Two suites may have a task of one name, but not with one box and goal.
    task = stream(f"{case.task.bounds.tolist()} {case.goal:.6e} {case.task.constrained}")
    name = f"{case.task.name}-{task.integers(2**31)}-{case.budget}-{case.width}-{case.seed}"
    return STORED / f"{peer}-{_version(PEERS[peer].package)}" / name.replace("/", " ")


def describe(cases: Sequence[Case], cli: Namespace) -> str:
    dims = sorted({case.task.dim for case in cases})
    span = f"{dims[0]}{f' to {dims[-1]}' if dims[1:] else ''}"
    return f"d = {span}, {len(cases)} {'tuning' if cli.tuning else 'reporting'} runs"
