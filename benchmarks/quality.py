"""How good are the answers? essaim's solvers beside the peers, on equal budgets.

    python benchmarks/quality.py                             every suite and solver
    python benchmarks/quality.py bbob --dim 20 --solvers pso ipop-cma
    python benchmarks/quality.py bbob fits --tuning --solvers sa --options refine=False
    python benchmarks/quality.py restated --solvers minimize --budget 200 --rows ripple x0
    python benchmarks/quality.py workers --solvers minimize --rows 8x50 128x200

A score is the mean share of a suite's targets that a run reaches; where there is one target, it
is the share of runs solved. Tune with --tuning, and report without: the two share no instance and
no seed. Runs of the peers are stored in benchmarks/.cache, so a broken run resumes.
"""

import argparse
import ast
import time
from collections.abc import Sequence
from itertools import product
from typing import Any

from harness import print_table, section_parser

# isort: split
import numpy as np
from scipy.stats import rankdata
from suites import bbob, constrained, edges, fits, ours, rugged
from suites.cases import Case, cases_of, describe, run_of, solvers_of
from suites.peers import NOISY_PEERS, PEERS
from suites.protocols import PROTOCOLS
from suites.task import BBOB_TARGETS, Floats, Suite, gap_after

GENERAL = ["ipop-cma", "dual-annealing", "scipy-de", "biteopt"]
SUITES = {
    "bbob": Suite(bbob.plain, BBOB_TARGETS, 2000, 200, [*GENERAL, "arrde", "dmspso", "pygmo-abc"]),
    "fits": Suite(fits.tasks, np.array([1e-6]), 5000, 500, GENERAL),
    "rugged": Suite(
        rugged.tasks, np.logspace(0, -4, 21), 2000, 200, [*GENERAL, "arrde"], instances=4
    ),
    "edges": Suite(edges.tasks, BBOB_TARGETS, 2000, 200, ["ipop-cma", "biteopt"], instances=4),
    "cec2006": Suite(constrained.cec2006, np.array([1e-4]), 5000, 500, ["slsqp"]),
    "bbob-constrained": Suite(bbob.constrained, BBOB_TARGETS, 2000, 200, ["slsqp"], instances=4),
    "bbob-mixed": Suite(bbob.mixed_integer, BBOB_TARGETS, 2000, 200, ["arrde"]),
    "designs": Suite(constrained.designs, np.array([1e-6]), 5000, 500, ["scipy-de"], instances=10),
}


def gaps_of(solver: str, suite: Suite, cases: Sequence[Case], cli: argparse.Namespace) -> Floats:
    """For each case, the gap at the end and after the suite's early budget."""
    gaps = []
    for case in cases:
        run = run_of(solver, case, cli)
        budgets = case.budget, suite.early * case.task.dim
        gaps.append([gap_after(case.task, run, budget) for budget in budgets])
    return np.array(gaps)


def report(name: str, cli: argparse.Namespace, dim: int, budget: int) -> None:
    suite = SUITES[name]
    cases = cases_of(suite, cli, dim, budget)
    solvers = solvers_of(suite.peers, cli, cases)
    if not cases or not solvers:
        print(f"\n{name}: nothing is selected")
        return
    gaps = np.array([gaps_of(solver, suite, cases, cli) for solver in solvers])
    final, early = (gaps[..., None] <= suite.targets).mean(axis=-1).transpose(2, 0, 1)
    ranks = rankdata(np.maximum(gaps[..., 0], suite.targets[-1]), axis=0)
    groups = np.array([case.task.group for case in cases])
    names = np.array([case.task.name for case in cases])
    columns = {
        "score": final,
        f"after {suite.early} d": early,
        "solved": final == 1,
        "mean rank": ranks,
        **{group: final[:, groups == group] for group in dict.fromkeys(groups)},
    }
    print_table(
        f"{name}, {budget:,} d evaluations: {describe(cases, cli)}",
        ["solver", *columns],
        [
            [solver, *(f"{column[i].mean():.3f}" for column in columns.values())]
            for i, solver in enumerate(solvers)
        ],
    )
    if cli.each:
        rows = []
        for task in dict.fromkeys(names):
            scores = final[:, names == task].mean(axis=1)
            medians = np.median(np.maximum(gaps[:, names == task, 0], suite.targets[-1]), axis=1)
            rows.append([task, *map("{:.2f} ({:.0e})".format, scores, medians)])
        print_table(f"{name}: score (median gap) by problem", ["problem", *solvers], rows)


def option(text: str) -> tuple[str, Any]:
    """`key=value`, where the value is a Python literal or a bare word."""
    key, value = text.split("=", 1)
    try:
        return key, ast.literal_eval(value)
    except ValueError:
        return key, value


def main() -> None:
    parser = section_parser(__doc__, [*SUITES, *PROTOCOLS])
    add = parser.add_argument
    add(
        "--solvers",
        nargs="+",
        default=["ours", "peers"],
        choices=["ours", "peers", "cached", *ours.METHODS, *PEERS, *NOISY_PEERS],
        help="'peers' are the suite's usual ones, 'cached' those that have nothing left to run",
    )
    add("--options", nargs="+", default=[], type=option, metavar="KEY=VALUE", help="for ours")
    add("--tuning", action="store_true", help="use the instances and seeds kept for tuning")
    add("--dim", type=int, nargs="+", help="for the BBOB suites and edges")
    add("--budget", type=int, nargs="+", help="evaluations per variable")
    add("--instances", type=int, help="how many instances of each problem")
    add("--skip", type=int, default=0, help="start so many instances further on")
    add("--seeds", type=int, default=1, help="runs on each instance")
    add(
        "--only",
        nargs="+",
        default=[],
        metavar="WORD",
        help="groups, or parts of the names of problems",
    )
    add("--rows", nargs="+", metavar="WORD", help="statements, noises, or WORKERSxROUNDS")
    add("--each", action="store_true", help="add a row for each problem")
    add("--seconds", type=float, default=np.inf, help="start no run after this long")
    cli = parser.parse_args()
    cli.deadline = time.monotonic() + cli.seconds
    with np.errstate(all="ignore"):
        for name in cli.sections or [*SUITES, *PROTOCOLS]:
            if name in PROTOCOLS:
                PROTOCOLS[name](cli)
                continue
            for dim, budget in product(cli.dim or [10], cli.budget or [SUITES[name].budget]):
                report(name, cli, dim, budget)


if __name__ == "__main__":
    main()
