"""How well and how fast does `essaim.fit` fit, beside SciPy's `least_squares` and DFO-LS?

    python benchmarks/fitting.py                              every section
    python benchmarks/fitting.py curves --budget 5000 --solvers essaim least_squares

`curves` is the curve-fit suite of quality.py, on the same instances, with the residuals in view.
"""

import contextlib
import subprocess
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import partial

from harness import against, best_times, print_table, section_parser, verdict

# isort: split
import essaim
import numpy as np
from scipy import optimize
from suites import fits
from suites.cases import FIRST_REPORTING_INSTANCE, FIRST_TUNING_INSTANCE
from suites.task import Floats, Task, stream

Residuals = Callable[[Floats], Floats]
SOLVED = 1e-6
PENALTY = 1e30


class RunOver(Exception):
    """The fit is solved, or the budget is spent."""


def evaluations_to_solve(solver: Callable[[Residuals], object], task: Task, budget: int) -> float:
    """The evaluation that first comes within `SOLVED` of the least sum of squares, or inf."""
    count, is_solved = 0, False

    def residuals(x: Floats) -> Floats:
        nonlocal count, is_solved
        if is_solved or count == budget:
            raise RunOver
        count += 1
        values = task.residuals(x)
        is_solved = values @ values <= task.optimum * (1 + SOLVED)
        return values

    with contextlib.suppress(RunOver), warnings.catch_warnings(action="ignore"):
        solver(residuals)
    return count if is_solved else np.inf


def in_logarithms(residuals: Residuals, bounds: Floats, scale: float) -> Residuals:
    """As a careful user would give them to a peer: in the unit cube, finite, and near 1 in size."""
    low, high = bounds.T
    is_wide = (low >= 0) & (high >= 20 * low)
    shift = np.where(low == 0, 1e-4 * high, 0)
    ends = np.where(is_wide, np.log(abs(bounds.T + shift)), bounds.T)

    def at(u: Floats) -> Floats:
        z = ends[0] + u * (ends[1] - ends[0])
        x = np.clip(np.where(is_wide, np.exp(z * is_wide) - shift, z), low, high)
        return np.nan_to_num(residuals(x) / scale, nan=PENALTY).clip(-PENALTY, PENALTY)

    return at


def restarted(
    local: Callable[[Residuals, Floats], object],
    task: Task,
    _: int,
    seed: int,
    residuals: Residuals,
) -> None:
    random, fun = (
        np.random.default_rng(seed),
        in_logarithms(residuals, task.bounds, task.scale**0.5),
    )
    while True:
        with contextlib.suppress(ValueError, np.linalg.LinAlgError):
            local(fun, random.random(task.dim))


def trust_region_reflective(fun: Residuals, start: Floats) -> None:
    optimize.least_squares(fun, start, bounds=(0, 1))


def dfo_ls(fun: Residuals, start: Floats) -> None:
    import dfols

    dfols.solve(fun, start, bounds=(np.zeros(len(start)), np.ones(len(start))), do_logging=False)


def ours(task: Task, budget: int, seed: int, residuals: Residuals) -> None:
    essaim.least_squares(residuals, task.bounds, max_evals=budget, seed=seed)


SOLVERS = {
    "essaim": ours,
    "least_squares": partial(restarted, trust_region_reflective),
    "DFO-LS": partial(restarted, dfo_ls),
}


def instances(cli: Namespace) -> list[tuple[Task, int]]:
    """Each task, with a seed."""
    first = cli.skip + (FIRST_TUNING_INSTANCE if cli.tuning else FIRST_REPORTING_INSTANCE)
    return [
        (task, int(stream(task.name, instance, 0).integers(2**31)))
        for instance in range(first, first + cli.instances)
        for task in fits.tasks(instance, 0)
    ]


def curves(cli: Namespace) -> None:
    cases, rows = instances(cli), []
    marks = [mark for mark in (50, 200, 1000) if mark < cli.budget] + [cli.budget]
    for name in cli.solvers:
        spent = []
        for task, seed in cases:
            solver = partial(SOLVERS[name], task, cli.budget * task.dim, seed)
            spent.append(evaluations_to_solve(solver, task, cli.budget * task.dim) / task.dim)
        rows.append([name, *(f"{np.mean(np.array(spent) <= mark):.3f}" for mark in marks)])
    header = ["solver", *(f"{mark:,} d" for mark in marks)]
    print_table(f"Curve fits solved with no start, {len(cases)} runs", header, rows)


def guess(cli: Namespace) -> None:
    counts = []
    for task, seed in instances(cli):
        factors = np.random.default_rng(seed).uniform(0.8, 1.2, task.dim)
        x0, box = np.clip(task.solution * factors, *task.bounds.T), task.bounds

        def theirs(
            residuals: Residuals, x0: Floats = x0, box: Floats = box, task: Task = task
        ) -> None:
            options = {"bounds": box.T, "x_scale": "jac", "gtol": None}
            optimize.least_squares(lambda x: residuals(x) / task.scale**0.5, x0, **options)

        mine = partial(essaim.least_squares, bounds=box, x0=x0, seed=seed, restarts=False)
        counts.append([evaluations_to_solve(it, task, 200 * task.dim) for it in (mine, theirs)])
    is_solved = np.isfinite(counts)
    both = np.array(counts)[is_solved.all(axis=1)]
    ratio = np.exp(np.log(both[:, 0] / both[:, 1]).mean())
    rows = [
        [name, f"{solved:.3f}", f"{median:.0f}"]
        for name, solved, median in zip(
            SOLVERS, is_solved.mean(axis=0), np.median(both, axis=0), strict=False
        )
    ]
    rows.append(["geometric mean of the ratio", "", f"{ratio:.2f}x", verdict(ratio <= 1.5)])
    header = ["solver", "solved", "median evaluations", "at most 1.5x"]
    print_table(f"One local fit from a guess within 20%, {len(counts)} runs", header, rows)


def decay(t: Floats, size: float, rate: float, floor: float) -> Floats:
    return size * np.exp(-rate * t) + floor


def time(cli: Namespace) -> None:
    t, x0, bounds = np.linspace(0, 10, 200), [2.5, 0.8, 0.6], [(0, 10), (0, 5), (-2, 2)]
    y = decay(t, 3, 0.7, 0.5) + np.random.default_rng(0).normal(0, 0.05, len(t))
    fit = partial(essaim.fit, decay, t, y, bounds)

    def over_seeds(call: Callable[[int], object]) -> Callable[[], int]:
        return lambda: len([call(seed) for seed in range(100)])

    calls = {
        "curve_fit": lambda _: optimize.curve_fit(decay, t, y, x0, bounds=np.transpose(bounds)),
        "local fit": lambda seed: fit(x0=x0, restarts=False, seed=seed),
        "local fit, and reading its errors": lambda seed: (
            fit(x0=x0, restarts=False, seed=seed).stderr
        ),
        "default call, with no x0": lambda seed: fit(seed=seed),
    }
    times = best_times({name: over_seeds(call) for name, call in calls.items()})
    peer = times.pop("curve_fit")
    rows = [["curve_fit with bounds", f"{1e3 * peer:.2f}"]]
    for (name, seconds), target in zip(times.items(), (5, 5, 0.1), strict=True):
        rows.append([name, f"{1e3 * seconds:.2f}", *against(peer / seconds, target)])
    header = ["call", "ms", "speed", "target", "verdict"]
    print_table("3 bounded parameters, 200 points, NumPy model", header, rows)


PEAK_MEMORY = """
import essaim, numpy as np, pathlib
def kilobytes(field):
    return int(pathlib.Path("/proc/self/status").read_text().split(field)[1].split()[0])
t = np.linspace(-1, 1, 10**6)
y = np.exp(t)
model = lambda t, *p: np.polyval(p, t)
essaim.fit(model, t[:99], y[:99], [(-2, 2)] * 10, max_evals=99).stderr
before = kilobytes("VmRSS:")
essaim.fit(model, t, y, [(-2, 2)] * 10, max_evals=400, seed=1).stderr
print(kilobytes("VmHWM:") - before)
"""


def memory(cli: Namespace) -> None:
    """Linux only."""
    added = 1024 * int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY]))
    row = [f"{added / 1e6:.0f}", f"{added / 8e7:.2f}", verdict(added <= 3 * 8e7)]
    print_table(
        "A million residuals, ten parameters", ["MB added", "Jacobians", "at most 3"], [row]
    )


SECTIONS = {"curves": curves, "guess": guess, "time": time, "memory": memory}


def main() -> None:
    parser = section_parser(__doc__, SECTIONS)
    parser.add_argument("--solvers", nargs="+", choices=SOLVERS, default=list(SOLVERS))
    parser.add_argument("--budget", type=int, default=200, help="evaluations per variable")
    parser.add_argument("--instances", type=int, default=6)
    parser.add_argument("--skip", type=int, default=0, help="start so many instances further on")
    parser.add_argument("--tuning", action="store_true", help="use the instances kept for tuning")
    cli = parser.parse_args()
    with np.errstate(all="ignore"):
        for name in cli.sections or SECTIONS:
            SECTIONS[name](cli)


if __name__ == "__main__":
    main()
