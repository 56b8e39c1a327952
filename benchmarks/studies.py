"""Time what a study adds to its runs, the recorder, the import, and analysis at three sizes."""

from harness import best_times, nanoseconds, print_table, section_parser, verdict  # isort: skip

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import essaim
import numpy as np
from essaim import Problem, Study, functions

SOLVERS = (essaim.pso, essaim.abc, essaim.sa)
SEEDS = 10
MAX_EVALS = 10_000
IMPORT = """
import sys, time, numpy
start = time.perf_counter()
import essaim
print(time.perf_counter() - start, *({"pandas", "scipy", "matplotlib"} & set(sys.modules)))
"""
LARGE = """
import resource, sys, tempfile, time, essaim
problems = essaim.functions.suite(dims=[5], instances=range(1, 89))
start = time.perf_counter()
study = essaim.compare([essaim.pso, essaim.abc, essaim.sa], problems, seeds=20, max_evals=500)
made = time.perf_counter()
with tempfile.TemporaryDirectory() as folder:
    study.report(f"{folder}/report.html")
unit = 2**20 if sys.platform == "darwin" else 2**10
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit
print(len(study.records), made - start, time.perf_counter() - made, peak)
"""


def bare_loop(solvers: list[Any], problems: list[Problem]) -> int:
    return sum(
        solver(problem.fun, problem.bounds, max_evals=MAX_EVALS, seed=seed).nfev
        for problem in problems
        for seed in range(SEEDS)
        for solver in solvers
    )


def in_a_study(solvers: list[Any], problems: list[Problem], stored: bool) -> int:
    with tempfile.TemporaryDirectory() as folder:
        path = folder if stored else None
        study = essaim.compare(solvers, problems, seeds=SEEDS, max_evals=MAX_EVALS, path=path)
    return sum(run.nfev for run in study.records)


def overhead() -> None:
    rows = []
    for variant in ("adaptive", "classic"):
        solvers = [partial(solver, variant=variant) for solver in SOLVERS]
        for dim in (2, 10, 30):
            problems = [f.problem(dim) for f in (functions.sphere, functions.rastrigin)]
            study = partial(in_a_study, solvers, problems)
            runs = {"bare": partial(bare_loop, solvers, problems)}
            times = best_times(
                runs | {"kept": partial(study, False), "stored": partial(study, True)}
            )
            kept, stored = (times[name] / times["bare"] for name in ("kept", "stored"))
            met = verdict(max(kept, stored) <= 1.5)
            ratios = [f"{kept:.2f}x", f"{stored:.2f}x"]
            rows.append([variant, dim, nanoseconds(times["bare"]), *ratios, "1.5x", met])
    header = ["Variant", "d", "Bare loop, ns", "Study", "With path", "At most", "Verdict"]
    print_table("A study of essaim's solvers, 10,000 evaluations a run", header, rows)


def recorder() -> None:
    def first(x: Any) -> Any:
        return x[0]

    def solver(fun: Any, bounds: Any, *, x0: Any, max_evals: int, seed: int) -> int:
        for _ in range(max_evals):
            fun(x0)
        return max_evals

    def recorded(problem: Problem) -> int:
        return essaim.compare(solver, problem, seeds=1, max_evals=50_000).records[0].nfev

    rows = []
    for dim in (2, 10, 100, 1000):
        alone = partial(solver, first, None, x0=np.zeros(dim), max_evals=50_000, seed=0)
        times = best_times({0: alone, 1: partial(recorded, Problem(first, [(0, 1)] * dim))})
        added = times[1] - times[0]
        rows.append([dim, nanoseconds(added), "2,000", verdict(added < 2e-6)])
    print_table("Recording a foreign solver", ["d", "ns an evaluation", "Under", "Verdict"], rows)


def importing() -> None:
    command = [sys.executable, "-c", IMPORT]
    # An installed package has its bytecode, so the first run may write it.
    with tempfile.TemporaryDirectory() as cache:
        settings = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        run = partial(subprocess.check_output, command, text=True, env=settings)
        outputs = [run().split() for _ in range(8)]
    seconds, loaded = min(float(output[0]) for output in outputs), outputs[0][1:]
    row = [f"{seconds * 1e3:.1f}", ", ".join(loaded) or "none", "30"]
    header = ["ms on top of NumPy", "Heavy libraries loaded", "Under", "Verdict"]
    print_table("import essaim", header, [[*row, verdict(seconds < 0.03 and not loaded)]])


def analysis() -> None:
    def once(work: Callable[[Study, Path], object], study: Study, folder: Path) -> int:
        work(Study(study.records, study.settings), folder)  # a new one has nothing cached
        return 1

    works: dict[str, Callable[[Study, Path], object]] = {
        "load": lambda study, folder: Study.load(folder),
        "summary": lambda study, _: study.summary(),
        "rank tests": lambda study, _: study.rank_tests(),
        "ranking": lambda study, _: study.ranking(),
        "convergence": lambda study, _: study.convergence(),
        "targets": lambda study, _: study.target_profile(),
        "report": lambda study, folder: study.report(folder / "report.html"),
    }
    times = []
    for count in (30, 300):
        problems = [functions.rastrigin.problem(5, instance) for instance in range(count)]
        with tempfile.TemporaryDirectory() as folder:
            study = essaim.compare(SOLVERS, problems, seeds=20, max_evals=500, path=folder)
            runs = {name: partial(once, work, study, Path(folder)) for name, work in works.items()}
            report = {"report": runs.pop("report")}
            times.append(best_times(runs, rounds=4) | best_times(report, rounds=1))
    rows = []
    for name in works:
        small, large = (seconds[name] for seconds in times)
        cells = [f"{small * 1e3:,.0f}", f"{large * 1e3:,.0f}", f"{large / small:.1f}x"]
        rows.append([name, *cells, "13x", verdict(large <= 13 * small)])
    header = ["Work", "1,800 runs, ms", "18,000 runs, ms", "Growth", "At most", "Verdict"]
    print_table("Analysis of ten times the runs", header, rows)


def large() -> None:
    """In a process of its own, whose peak memory is then the study's."""
    runs, making, reporting, peak = map(
        float, subprocess.check_output([sys.executable, "-c", LARGE]).split()
    )
    rows = [
        [f"{runs:,.0f} runs", f"{making:.1f} s", "20 s", verdict(making <= 20)],
        ["Their report", f"{reporting:.1f} s", "12 s", verdict(reporting <= 12)],
        ["Peak memory", f"{peak:.0f} MB", "600 MB", verdict(peak <= 600)],
    ]
    print_table("A large study", ["Work", "Measured", "At most", "Verdict"], rows)


SECTIONS = {
    "overhead": overhead,
    "recorder": recorder,
    "import": importing,
    "analysis": analysis,
    "large": large,
}

if __name__ == "__main__":
    for section in section_parser(__doc__, SECTIONS).parse_args().sections or SECTIONS:
        SECTIONS[section]()
