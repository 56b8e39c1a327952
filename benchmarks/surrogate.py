"""What does the surrogate's thinking cost? Its time for a point, and its longest step.

Objectives are cheap, and their own time is included. A step cannot be interrupted, so the longest
one is the longest wait for Ctrl-C.
"""

import time
from functools import partial

from harness import against, best_times, print_table, section_parser, verdict

# isort: split
import essaim
import numpy as np
from essaim import functions
from scipy import optimize

BUDGET = 50
"""Evaluations a variable."""
LONGEST_STEP = 0.05


def ours(problem: essaim.Problem, budget: int) -> int:
    # Through a Python function, as COBYQA calls it.
    options = {"method": "surrogate", "max_evals": budget, "seed": 1}
    return essaim.minimize(lambda x: problem.fun(x), problem.bounds, **options).nfev


def cobyqa(problem: essaim.Problem, budget: int) -> int:
    start = np.random.default_rng(1).uniform(*np.transpose(problem.bounds))
    options = {"method": "COBYQA", "bounds": problem.bounds, "options": {"maxfev": budget}}
    return optimize.minimize(problem.fun, start, **options).nfev


def points() -> None:
    rows = []
    for name, dim in [("rosenbrock", 5), ("rosenbrock", 10), ("rastrigin", 10)]:
        problem = functions.ALL[name].problem(dim, instance=1)
        runs = {run: partial(run, problem, BUDGET * dim) for run in (ours, cobyqa)}
        times = best_times(runs, rounds=2)
        lead = against(times[cobyqa] / times[ours], 10)
        rows.append([name, dim, *(f"{1e6 * times[run]:,.0f}" for run in runs), *lead])
    header = ["function", "d", "surrogate", "COBYQA", "ratio", "target", "verdict"]
    print_table(f"Microseconds for a point, over {BUDGET} d evaluations", header, rows)


def longest_step(dim: int, width: int, constraints: int) -> float:
    """On a bowl whose centre is outside the box, so that many walls are in force."""
    rng = np.random.default_rng(1)
    centre, normals = rng.uniform(-2, 2, dim), rng.standard_normal((constraints, dim))
    optimizer = essaim.Optimizer(
        [(-1, 1)] * dim,
        method="surrogate",
        max_evals=max(500, 5 * width),
        batch_size=width,
        constraints=[optimize.LinearConstraint(normals, ub=1)] if constraints else [],
        seed=1,
    )
    longest = 0.0
    while not optimizer.done:
        start = time.process_time()
        optimizer.tell(((optimizer.ask() - centre) ** 2).sum(axis=1))
        longest = max(longest, time.process_time() - start)
    return longest


def steps() -> None:
    rows = []
    for shape in [(20, 1, 0), (20, 256, 0), (20, 256, 200), (100, 1, 0), (100, 256, 200)]:
        longest = longest_step(*shape)
        rows.append([*shape, f"{1e3 * longest:.1f}", verdict(longest <= LONGEST_STEP)])
    header = ["d", "batch_size", "constraints", "milliseconds", "verdict"]
    print_table(f"The longest step, against {1e3 * LONGEST_STEP:g} ms", header, rows)


if __name__ == "__main__":
    sections = {"points": points, "steps": steps}
    for section in section_parser(__doc__, sections).parse_args().sections or sections:
        sections[section]()
