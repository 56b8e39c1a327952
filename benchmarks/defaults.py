"""How fast are the defaults? An evaluation beside pygmo, and a given quality beside modcma.

    python benchmarks/defaults.py
    python benchmarks/defaults.py rastrigin --engines pso --dims 2 10 30

ESSAIM_SIMD=avx2|sse4.2|sse2 picks a lower instruction set.
"""

import time
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, product

from harness import against, best_times, nanoseconds, print_table, section_parser

# isort: split
import essaim
import ioh
import numpy as np
from contenders import ENGINES, HIGH, LOW, pygmo_problem, pygmo_run, timed_budget
from essaim import functions
from modcma import c_maes
from suites.cases import FIRST_REPORTING_INSTANCE
from suites.peers import PEERS
from suites.task import BBOB_TARGETS

LEADS = {2: 1.3, 10: 3.0, 30: 4.5}
SEEDS = range(1, 6)
DIM, PEER_BUDGET = 10, 2000
# Smaller budgets go to the surrogate, which is made to save evaluations and not time.
LEAST_BUDGET, BUDGET_STEP = 350, 50
INSTANCES = range(FIRST_REPORTING_INSTANCE, FIRST_REPORTING_INSTANCE + 6)


def seeded_runs(engine: str, bounds: np.ndarray, evals: int) -> int:
    """Several seeds, since each gives the solvers other shares of the budget."""
    solve = partial(getattr(essaim, engine), functions.rastrigin, bounds, max_evals=evals)
    return sum(solve(seed=seed).nfev for seed in SEEDS)


def rastrigin(cli: Namespace) -> None:
    rows = []
    for engine, dim in product(cli.engines, cli.dims):
        problem, bounds = pygmo_problem("rastrigin", dim)
        evals = timed_budget(dim)
        runs = {
            "ours": partial(seeded_runs, engine, bounds, evals),
            "pygmo": pygmo_run("pso", problem, evals, 50),
        }
        mine, peer = best_times(runs, cli.rounds).values()
        cells = against(peer / mine, LEADS.get(dim, 1))
        rows.append([engine, dim, nanoseconds(mine), nanoseconds(peer), *cells])
    header = ["engine", "d", "ours", "pygmo PSO", "ratio", "target", "verdict"]
    print_table("The defaults on built-in Rastrigin, ns an evaluation", header, rows)


def ipop_cma(fun: Callable, evals: int, seed: int) -> None:
    settings = PEERS["ipop-cma"].settings
    settings = settings | {"sigma0": settings["sigma0"] * (HIGH - LOW)}
    c_maes.utils.set_seed(seed)
    start = np.random.default_rng(seed).uniform(0.8 * LOW, 0.8 * HIGH, DIM)
    c_maes.fmin(fun, start, budget=evals, lb=np.full(DIM, LOW), ub=np.full(DIM, HIGH), **settings)


def minimize(fun: Callable, evals: int, seed: int) -> None:
    essaim.minimize(fun, [(LOW, HIGH)] * DIM, max_evals=evals, seed=seed)


def problems() -> Iterator[tuple[int, ioh.problem.BBOB]]:
    """Each with a seed."""
    for seed, (number, instance) in enumerate(product(range(1, 25), INSTANCES), 1):
        yield seed, ioh.get_problem(number, instance, DIM, ioh.ProblemClass.BBOB)


def score_and_seconds(solve: Callable[..., None], budget: int) -> tuple[float, float]:
    """The mean BBOB score with `budget` evaluations a variable, and the CPU time of all runs."""
    gaps, seconds = [], 0.0
    for seed, problem in problems():
        start = time.process_time()
        solve(problem, budget * DIM, seed)
        seconds += time.process_time() - start
        gaps.append(problem.state.current_best.y - problem.optimum.y)
    return float((np.array(gaps)[:, None] <= BBOB_TARGETS).mean()), seconds


def seconds_in_ioh(solve: Callable[..., None], budget: int) -> float:
    """The CPU time to evaluate the points of those runs again, with no solver."""

    def noted(problem: Callable, points: list[np.ndarray], x: np.ndarray) -> float:
        points.append(np.array(x))
        return problem(x)

    seconds = 0.0
    for seed, problem in problems():
        points = []
        solve(partial(noted, problem, points), budget * DIM, seed)
        start = time.process_time()
        deque(map(problem, points), maxlen=0)
        seconds += time.process_time() - start
    return seconds


def ipop(_: Namespace) -> None:
    goal, peer = score_and_seconds(ipop_cma, PEER_BUDGET)
    for budget in count(LEAST_BUDGET, BUDGET_STEP):
        score, mine = score_and_seconds(minimize, budget)
        if score >= goal:
            break
    floors = seconds_in_ioh(ipop_cma, PEER_BUDGET), seconds_in_ioh(minimize, budget)
    rows = [
        ["IPOP-CMA-ES", f"{PEER_BUDGET:,} d", f"{goal:.3f}", f"{peer:.2f}", f"{floors[0]:.2f}"],
        ["minimize", f"{budget:,} d", f"{score:.3f}", f"{mine:.2f}", f"{floors[1]:.2f}"],
    ]
    rows[1] += against(peer / mine, 20)
    header = [
        "solver",
        "evaluations",
        "score",
        "CPU seconds",
        "in ioh",
        "ratio",
        "target",
        "verdict",
    ]
    print_table(f"Reaching modcma's BBOB score at d = {DIM}", header, rows)


SECTIONS = {"rastrigin": rastrigin, "ipop": ipop}


def main() -> None:
    parser = section_parser(__doc__, SECTIONS)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--dims", nargs="+", type=int, default=[2, 3, 10, 13, 30, 1000])
    parser.add_argument("--rounds", type=int, default=5)
    cli = parser.parse_args()
    for name in cli.sections or SECTIONS:
        SECTIONS[name](cli)


if __name__ == "__main__":
    main()
