"""How fast are the defaults? An evaluation beside pygmo, and a given quality beside modcma.

    python benchmarks/defaults.py
    python benchmarks/defaults.py rastrigin --engines pso --dims 2 10 30

ESSAIM_SIMD=avx2|sse4.2|sse2 picks a lower instruction set.
"""

import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from itertools import count, product

from harness import against, best_times, nanoseconds, print_table, section_parser

# isort: split
import essaim
import ioh
import numpy as np
from contenders import ENGINES, pygmo_problem, pygmo_run
from essaim import functions
from modcma import c_maes
from suites.cases import FIRST_REPORTING_INSTANCE
from suites.peers import PEERS
from suites.task import BBOB_TARGETS

LEADS = {2: 1.3, 10: 3.0, 30: 4.5}
SEEDS = range(1, 6)
DIM, PEER_BUDGET, BUDGET_STEP = 10, 2000, 50
INSTANCES = range(FIRST_REPORTING_INSTANCE, FIRST_REPORTING_INSTANCE + 6)


def seeded_runs(engine: str, bounds: np.ndarray, evals: int) -> int:
    """Several seeds, since each gives the solvers other shares of the budget."""
    solve = partial(getattr(essaim, engine), functions.rastrigin, bounds, max_evals=evals)
    return sum(solve(seed=seed).nfev for seed in SEEDS)


def rastrigin(cli: Namespace) -> None:
    rows = []
    for engine, dim in product(cli.engines, cli.dims):
        problem, bounds = pygmo_problem("rastrigin", dim)
        evals = 50_000 if dim < 500 else 5_000
        runs = {
            "ours": partial(seeded_runs, engine, bounds, evals),
            "pygmo": pygmo_run("pso", problem, evals, 50),
        }
        mine, peer = best_times(runs, cli.rounds).values()
        cells = against(peer / mine, LEADS.get(dim, 1))
        rows.append([engine, dim, nanoseconds(mine), nanoseconds(peer), *cells])
    header = ["engine", "d", "ours", "pygmo PSO", "ratio", "target", "verdict"]
    print_table("The defaults on built-in Rastrigin, ns an evaluation", header, rows)


def ipop_cma(problem: ioh.problem.BBOB, evals: int, seed: int) -> None:
    settings = PEERS["ipop-cma"].settings
    lower, upper = problem.bounds.lb, problem.bounds.ub
    c_maes.utils.set_seed(seed)
    start = np.random.default_rng(seed).uniform(0.8 * lower, 0.8 * upper)
    sigma = settings["sigma0"] * (upper - lower).max()
    c_maes.fmin(problem, start, budget=evals, lb=lower, ub=upper, **settings | {"sigma0": sigma})


def minimize(problem: ioh.problem.BBOB, evals: int, seed: int) -> None:
    bounds = np.column_stack([problem.bounds.lb, problem.bounds.ub])
    essaim.minimize(problem, bounds, max_evals=evals, seed=seed)


def score_and_seconds(solve: Callable[..., None], budget: int) -> tuple[float, float]:
    """The mean BBOB score with `budget` evaluations a variable, and the CPU time of all runs."""
    gaps, seconds = [], 0.0
    for seed, (number, instance) in enumerate(product(range(1, 25), INSTANCES), 1):
        problem = ioh.get_problem(number, instance, DIM, ioh.ProblemClass.BBOB)
        start = time.process_time()
        solve(problem, budget * DIM, seed)
        seconds += time.process_time() - start
        gaps.append(problem.state.current_best.y - problem.optimum.y)
    return float((np.array(gaps)[:, None] <= BBOB_TARGETS).mean()), seconds


def ipop(_: Namespace) -> None:
    goal, peer = score_and_seconds(ipop_cma, PEER_BUDGET)
    # Smaller budgets go to the surrogate, which is made to save evaluations and not time.
    for budget in count(300 + BUDGET_STEP, BUDGET_STEP):
        score, mine = score_and_seconds(minimize, budget)
        if score >= goal:
            break
    rows = [
        ["IPOP-CMA-ES", f"{PEER_BUDGET:,} d", f"{goal:.3f}", f"{peer:.2f}"],
        ["minimize", f"{budget:,} d", f"{score:.3f}", f"{mine:.2f}", *against(peer / mine, 20)],
    ]
    header = ["solver", "evaluations", "score", "CPU seconds", "ratio", "target", "verdict"]
    print_table(f"Reaching modcma's BBOB score at d = {DIM}, `ioh` included", header, rows)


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
