"""What do workers gain, and what does a checkpoint cost? Run it on an idle machine.

Worker processes wait a few seconds for the next run, so their start-up is shown apart.
"""

import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Run, against, best_times, print_table, section_parser, verdict

# isort: split
import essaim
import numba
import numpy as np
from essaim.solve.checkpoint import Checkpoint
from scipy.optimize import differential_evolution

CLASSIC = {"variant": "classic", "population": 50}
HEADER = ["Gain", "Target", "Verdict"]


def run(fun: object, dim: int = 10, **options: object) -> Run:
    return lambda: essaim.pso(fun, [(-5, 5)] * dim, seed=1, progress=False, **options).nfev


@numba.njit
def chain(x: np.ndarray, links: int) -> float:
    """Each link waits for the last, so the time is in proportion to their number."""
    total = 0.0
    for link in range(links):
        total = 0.999 * total + x[link & 7] ** 2
    return total


def spin(x: np.ndarray) -> float:
    until = time.thread_time() + 0.01
    while time.thread_time() < until:
        pass
    return float(x @ x)


def compiled() -> None:
    point = np.ones(10)
    chain(point, 1)
    a_link = best_times({"link": lambda: chain(point, 10**6) and 10**6})["link"]
    rows = []
    for name, seconds, budget, target in [
        ("20 µs", 2e-5, 10_000, 1.8),
        ("50 ns", 5e-8, 10**6, 0.9),
    ]:
        for variant, options in [("classic", CLASSIC), ("adaptive", {})]:
            options = options | {"args": (round(seconds / a_link),), "max_evals": budget}
            times = best_times({n: run(chain, workers=n, **options) for n in (1, 2)})
            rows.append([name, variant, *against(times[1] / times[2], target)])
    print_table("A compiled objective on two threads", ["Cost", "Variant", *HEADER], rows)


def python() -> None:
    def scipy_run() -> int:
        options = {"popsize": 5, "maxiter": 5, "polish": False, "updating": "deferred", "tol": 0}
        return differential_evolution(spin, [(-5, 5)] * 10, workers=2, **options).nfev

    ours = {"classic": CLASSIC, "adaptive": {}}
    runs = {name: run(spin, workers=2, max_evals=300, **options) for name, options in ours.items()}
    times = best_times(runs | {"scipy": scipy_run}, rounds=2)
    serial = best_times({1: run(spin, max_evals=100)}, rounds=1)[1]
    rows = [[name, *against(serial / times[name], 1.8)] for name in ours]
    rows.append(["SciPy's differential_evolution", f"{serial / times['scipy']:.2f}x"])
    print_table("A 10 ms Python objective on two processes", ["Solver", *HEADER], rows)


def busy_share(workers: int, dim: int, rounds: int, nap: Callable[[np.ndarray], float]) -> float:
    """The time that threads spend in an objective that sleeps, over all their time."""
    problem, spans = essaim.functions.rastrigin.problem(dim, instance=1), []

    def sleeper(x: np.ndarray) -> float:
        begun = time.perf_counter()
        time.sleep(nap(x))
        spans.append(time.perf_counter() - begun)
        return problem.fun(x)

    with ThreadPoolExecutor(workers) as threads:
        begun = time.perf_counter()
        options = {"max_evals": rounds * workers, "seed": 1, "progress": False}
        essaim.minimize(sleeper, problem.bounds, workers=threads, **options)
        return sum(spans) / (workers * (time.perf_counter() - begun))


def busy() -> None:
    def uneven(x: np.ndarray) -> float:
        return 0.1 if zlib.crc32(x.tobytes()) % 8 == 0 else 0.01

    rows = []
    for name, workers, dim, rounds, nap, target in [
        ("100 ms", 64, 3, 50, lambda _: 0.1, 0.85),
        ("10 ms, and one in eight 100 ms", 8, 3, 200, uneven, 0.55),
        ("10 ms, and one in eight 100 ms", 8, 10, 200, uneven, 0.55),
    ]:
        share = busy_share(workers, dim, rounds, nap)
        rows.append([name, workers, dim, f"{share:.0%}", f"{target:.0%}", verdict(share >= target)])
    header = ["An evaluation", "Workers", "Variables", "Busy share", "Target", "Verdict"]
    print_table("The defaults on an objective that sleeps", header, rows)


def start() -> None:
    rows = []
    for count in (2, 32):
        source = (
            "import essaim, time; start = time.perf_counter();"
            f"essaim.pso(sum, [(0, 1)], workers={count}, max_evals=64, population=64);"
            "print(time.perf_counter() - start)"
        )
        seconds = float(subprocess.check_output([sys.executable, "-c", source]))
        rows.append([count, f"{seconds:.2f}"])
    print_table("The first run of a script, with nothing to do", ["Workers", "Seconds"], rows)


def checkpoint() -> None:
    """The time in `save` is measured itself: 2% is below the noise between two runs."""
    saves: list[float] = []
    save = Checkpoint._save

    def timed_save(*arguments: object, **keywords: object) -> None:
        begun = time.perf_counter()
        save(*arguments, **keywords)
        saves.append(time.perf_counter() - begun)

    Checkpoint._save = timed_save
    rows = []
    for dim in (30, 1000):
        saves.clear()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "run")
            run(essaim.functions.rastrigin, dim, max_time=10, checkpoint=path)()
            share = sum(saves) / 10
            size = f"{path.stat().st_size / 1e3:,.0f}"
            rows.append([dim, size, len(saves), f"{share:.2%}", "2%", verdict(share < 0.02)])
    Checkpoint._save = save
    header = ["Variables", "Last file, kB", "Saves", "Share of the time", "Target", "Verdict"]
    print_table("Checkpoints in a run of ten seconds", header, rows)


SECTIONS = {section.__name__: section for section in (compiled, python, busy, start, checkpoint)}

if __name__ == "__main__":
    for name in section_parser(__doc__, SECTIONS).parse_args().sections or SECTIONS:
        SECTIONS[name]()
