"""The runs that a command line selects, and the trace of one solver on one of them."""

import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from typing import NamedTuple

from suites import ours
from suites.peers import PEERS
from suites.task import Suite, Task, Trace, stream

FIRST_TUNING_INSTANCE, FIRST_REPORTING_INSTANCE = 1, 1001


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
            name
            for name, peer in PEERS.items()
            if cases and all(peer.cache_path(*case).exists() for case in cases)
        ]
    return list(dict.fromkeys(name for word in cli.solvers for name in groups.get(word, [word])))


def check_clock(cli: Namespace) -> None:
    if time.monotonic() > cli.deadline:
        sys.exit("Out of time. Run it again to go on with the peers.")


def trace_of(solver: str, case: Case, cli: Namespace) -> Trace:
    check_clock(cli)
    if solver in PEERS:
        return PEERS[solver].run(*case)
    return ours.run(solver, *case, **dict(cli.options))


def describe(cases: Sequence[Case], cli: Namespace) -> str:
    dims = sorted({case.task.dim for case in cases})
    span = f"{dims[0]}{f' to {dims[-1]}' if dims[1:] else ''}"
    return f"d = {span}, {len(cases)} {'tuning' if cli.tuning else 'reporting'} runs"
