"""How fast is a run? essaim beside the fastest peers, through the public call, on one thread.

    python benchmarks/speed.py                               every section
    python benchmarks/speed.py builtin --engines pso --dims 30 --functions rastrigin

Times are nanoseconds per evaluation, set-up included, at the best of interleaved rounds. On a CPU
with AVX-512 the sections are repeated on the AVX2 path; ESSAIM_SIMD=avx2|sse4.2|sse2 picks one.
"""

import os
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from statistics import geometric_mean

from harness import Run, against, best_times, nanoseconds, print_table, section_parser, verdict

# isort: split
import numba
import numpy as np
from contenders import (
    ENGINES,
    HIGH,
    LOW,
    ask_and_tell,
    ask_and_tell_peers,
    batch_squares,
    looped_squares,
    ours,
    pygmo_problem,
    pygmo_run,
    python_peers,
    repeated,
    sezgi_run,
    timed_budget,
)
from essaim import _core, functions
from scipy.optimize import LinearConstraint

FUNCTIONS = ("rastrigin", "rosenbrock")
COLUMNS = ["ours", "peer", "ratio", "target", "verdict"]


def race(mine: Run, peers: dict[str, Run], target: float, cli: Namespace) -> tuple[float, list]:
    """Our lead over the fastest peer, and the cells of `COLUMNS`."""
    times = best_times({"ours": mine, **peers}, cli.rounds)
    fastest = min(peers, key=times.__getitem__)
    ratio = times[fastest] / times["ours"]
    cells = [nanoseconds(times["ours"]), f"{nanoseconds(times[fastest])} ({fastest})"]
    return ratio, cells + against(ratio, target)


def against_pygmo(
    cli: Namespace, dims: list[int], population: int, immediate: bool = False
) -> None:
    """Classic engines on built-in functions, against pygmo's own engine and function."""
    each, overall = (1, 3) if immediate else (2, 10)
    rows, ratios = [], []
    for engine, name, dim in product(cli.engines, cli.functions, cli.dims or dims):
        options = {"variant": "classic", "population": population}
        if immediate:
            options |= {"population": 1} if engine == "sa" else {"updating": "immediate"}
        problem, bounds = pygmo_problem(name, dim)
        mine = ours(engine, getattr(functions, name), bounds, timed_budget(dim), **options)
        peer = pygmo_run(engine, problem, timed_budget(dim), population)
        ratio, cells = race(mine, {"pygmo": peer}, each, cli)
        ratios.append(ratio)
        rows.append([engine, name, dim, *cells])
    rows.append(["geometric mean", "", "", "", "", *against(geometric_mean(ratios), overall)])
    updating = "immediate updating, one SA chain" if immediate else "deferred updating"
    title = f"Classic, built-in functions, population {population}, {updating}"
    print_table(title, ["engine", "function", "d", *COLUMNS], rows)


def sizes(cli: Namespace, population: int) -> Iterator[tuple[str, int, int]]:
    """Each engine at the round size and at an odd one: engine, dimension, population."""
    shapes = [(dim, population) for dim in cli.dims] if cli.dims else [(30, population), (13, 37)]
    return ((engine, *shape) for shape in shapes for engine in cli.engines)


def callable_table(
    cli: Namespace,
    title: str,
    fun: Callable,
    target: float,
    peers: Callable[..., dict[str, Run]] = python_peers,
    population: int = 50,
    **options: object,
) -> None:
    rows = []
    for engine, dim, members in sizes(cli, population):
        settings = {"variant": "classic", "population": members, **options}
        mine = ours(engine, fun, [(LOW, HIGH)] * dim, 50_000, **settings)
        _, cells = race(mine, peers(engine, fun, dim, 50_000, members), target, cli)
        rows.append([engine, dim, members, *cells])
    print_table(title, ["engine", "d", "population", *COLUMNS], rows)


def trivial(cli: Namespace) -> None:
    peers = partial(python_peers, takes_lists=True)
    callable_table(cli, "`lambda x: x[0]`", lambda x: x[0], 2.5, peers)


def dot(cli: Namespace) -> None:
    callable_table(cli, "`lambda x: float(x @ x)`", lambda x: float(x @ x), 1.2)


def vectorized(cli: Namespace) -> None:
    def peers(*run: object) -> dict[str, Run]:
        # No peer anneals many chains at once: sezgi's SA sends batches of one point.
        return {"sezgi": sezgi_run(*run, vectorized=True)}

    callable_table(cli, "Vectorised sum of squares", batch_squares, 3, peers, 64, vectorized=True)


def compiled(cli: Namespace) -> None:
    fun = numba.njit(looped_squares)
    ours("pso", fun, [(LOW, HIGH)], 100, variant="classic")()  # compiles essaim's wrapper
    callable_table(cli, "numba sum of squares, already compiled", fun, 5)


def constrained(cli: Namespace) -> None:
    @numba.njit
    def rastrigin(x: np.ndarray) -> float:
        total = 0.0
        for value in x:
            total += value * value - 10 * np.cos(2 * np.pi * value)
        return total

    total = numba.njit(lambda x: x.sum() - 1)
    objectives = {"squares": numba.njit(looped_squares), "Rastrigin": rastrigin}
    rows = []
    for (name, objective), variant, dim in product(
        objectives.items(), ("adaptive", "classic"), cli.dims or [10]
    ):
        kinds = {
            "none": (),
            "linear": LinearConstraint(np.ones(dim), 1),
            "numba": {"type": "ineq", "fun": total},
        }
        bounds = [(LOW, HIGH)] * dim
        runs = {
            kind: ours("pso", objective, bounds, 50_000, variant=variant, constraints=constraints)
            for kind, constraints in kinds.items()
        }
        times = best_times(runs, 1 + cli.rounds)  # The first round compiles.
        ratio = max(times.values()) / times["none"]
        cells = [*map(nanoseconds, times.values()), f"{ratio:.1f}x", verdict(ratio <= 3)]
        rows.append([name, variant, dim, *cells])
    header = ["objective", "variant", "d", "none", "linear", "numba", "ratio", "at most 3x"]
    print_table("A numba objective with one constraint", header, rows)


def small(cli: Namespace) -> None:
    rows = []
    for engine, name in product(cli.engines, cli.functions):
        problem, bounds = pygmo_problem(name, 2)
        fun, pairs = getattr(functions, name), [tuple(pair) for pair in bounds.tolist()]
        runs = (
            ours(engine, fun, pairs, 3030, variant="classic", population=30),
            pygmo_run(engine, problem, 3030, 30),
        )
        mine, peer = (repeated(run, 20, run()) for run in runs)
        rows.append([engine, name, *race(mine, {"pygmo": peer}, 4, cli)[1]])
    title = "A whole run of 3,030 evaluations, d = 2, population 30"
    print_table(title, ["engine", "function", *COLUMNS], rows)


def batch(cli: Namespace) -> None:
    @numba.njit
    def loop(points: np.ndarray) -> np.ndarray:
        values = np.empty(len(points))
        for i in range(len(points)):
            total = 10.0 * points.shape[1]
            for x in points[i]:
                total += x * x - 10 * np.cos(2 * np.pi * x)
            values[i] = total
        return values

    rows = []
    for shape in [(4096, dim) for dim in cli.dims] if cli.dims else [(4096, 30), (4099, 13)]:
        points = np.random.default_rng(1).uniform(-5.12, 5.12, shape)
        np.testing.assert_allclose(functions.rastrigin(points), loop(points))
        mine, peer = (
            repeated(partial(fun, points), 10, len(points)) for fun in (functions.rastrigin, loop)
        )
        rows.append([shape, *race(mine, {"numba": peer}, 15, cli)[1]])
    print_table("`functions.rastrigin` on an array, per row", ["shape", *COLUMNS], rows)


def optimizer(cli: Namespace) -> None:
    """The objective is built-in Rastrigin, whose time is left in, for both sides.

    On 100 d evaluations the default is the surrogate, which spends time to save evaluations.
    """
    rows = []
    for dim, batch_size in product(cli.dims or [2, 10, 30, 100], (None, 1, 32)):
        # A peer's cost for each point is steady, so a short run tells it.
        population = None if batch_size == 1 else batch_size
        peers = ask_and_tell_peers(functions.rastrigin, dim, 1500, population)
        for method, evals in [("auto", 2000), ("cmaes", 2000), *[("auto", 100)] * (not batch_size)]:
            options = {"method": method, "batch_size": batch_size}
            mine = ask_and_tell(functions.rastrigin, [(LOW, HIGH)] * dim, evals * dim, **options)
            rows.append([method, dim, f"{evals:,} d", batch_size, *race(mine, peers, 10, cli)[1]])
    header = ["method", "d", "evaluations", "batch_size", *COLUMNS]
    print_table("`Optimizer`, against `cmaes` and pycma", header, rows)


PEAK_MEMORY = """
import essaim, pathlib
from essaim import functions
def kilobytes(field):
    return int(pathlib.Path("/proc/self/status").read_text().split(field)[1].split()[0])
essaim.{engine}(functions.rastrigin, [(-5, 5)] * 2, max_evals=100)
before = kilobytes("VmRSS:")
essaim.{engine}(functions.rastrigin, [(-4, 6)] * {dim}, seed=1, **{options!r})
print(kilobytes("VmHWM:") - before)
"""


def megabytes(engine: str, dim: int, **options: object) -> float:
    """What a run adds to the peak memory of a new process. Linux only."""
    program = PEAK_MEMORY.format(engine=engine, dim=dim, options=options)
    return int(subprocess.check_output([sys.executable, "-c", program])) / 1024


def growth(cli: Namespace) -> None:
    rows = []
    for engine, dim in product(cli.engines, cli.dims or [41, 200]):
        dims = dim, 10 * dim
        runs = {d: ours(engine, functions.rastrigin, [(-4, 6)] * d, 30_000) for d in dims}
        few, many = best_times(runs, min(2, cli.rounds)).values()
        cells = [nanoseconds(few), nanoseconds(many), f"{many / few:.1f}x"]
        rows.append([engine, "ns per evaluation", dim, *cells, verdict(many <= 13 * few)])
    for engine in cli.engines:
        few, many = (megabytes(engine, d, max_evals=15_000, population=1000) for d in (300, 3000))
        cells = [f"{few:.1f}", f"{many:.1f}", f"{many / few:.1f}x"]
        rows.append([engine, "MB, 1,000 members", 300, *cells, verdict(many <= 13 * few)])
    header = ["engine", "cost", "d", "at d", "at 10 d", "growth", "at most 13x"]
    print_table("Defaults with ten times the variables", header, rows)


def memory(cli: Namespace, variant: str) -> None:
    rows = []
    for engine in cli.engines:
        options = {"population": 50} if variant == "classic" else {}
        short, long = (
            megabytes(engine, 4, max_evals=evals, variant=variant, **options)
            for evals in (10**7, 10**8)
        )
        rows.append([engine, f"{short:.1f}", f"{long:.1f}", verdict(long <= short + 1)])
    header = ["engine", "1e7 evaluations", "1e8 evaluations", "within 1 MB"]
    print_table(f"Peak memory added by a run, MB, {variant}, d = 4", header, rows)


SECTIONS = {
    "builtin": partial(against_pygmo, dims=[10, 30, 1000], population=50),
    "odd": partial(against_pygmo, dims=[13, 37, 997], population=37),
    "immediate": partial(against_pygmo, dims=[10, 30, 1000], population=50, immediate=True),
    "odd-immediate": partial(against_pygmo, dims=[13, 37, 997], population=37, immediate=True),
    "trivial": trivial,
    "dot": dot,
    "vectorized": vectorized,
    "numba": compiled,
    "constrained": constrained,
    "small": small,
    "batch": batch,
    "optimizer": optimizer,
    "growth": growth,
    "memory": partial(memory, variant="classic"),
    "adaptive-memory": partial(memory, variant="adaptive"),
}


def main() -> None:
    parser = section_parser(__doc__, SECTIONS)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--functions", nargs="+", choices=FUNCTIONS, default=FUNCTIONS)
    parser.add_argument("--dims", nargs="+", type=int, help="in place of a section's own")
    parser.add_argument("--rounds", type=int, default=5)
    cli = parser.parse_args()
    print(f"\n## Vector instructions: {_core.simd_level()}")
    for name in cli.sections or SECTIONS:
        SECTIONS[name](cli)
    if "512" in _core.simd_level() and "ESSAIM_SIMD" not in os.environ:
        subprocess.run(
            [sys.executable, *sys.argv], env=os.environ | {"ESSAIM_SIMD": "avx2"}, check=True
        )


if __name__ == "__main__":
    main()
