"""Time the profiles and the table readers against the usual ways of doing the same.

The perprof section needs `pip install --no-deps perprof-py`, whose example files it reads.
"""

from harness import against, best_times, print_table, section_parser, verdict  # isort: skip

import importlib.util
import tempfile
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from essaim import profiles
from numpy.typing import NDArray

Floats = NDArray[np.float64]

GRID = np.linspace(0, 1, 1000)
HEADER = ["Work", "Against", "Theirs, ms", "essaim, ms", "Ratio", "Target", "Verdict"]


def results(problems: int, solvers: int = 10) -> tuple[Floats, Floats]:
    """Final values whose gaps spread over eight decades, with 5% failures, and start values."""
    random = np.random.default_rng(0)
    optimum = random.normal(size=(problems, 1))
    values = optimum + 10 ** random.uniform(-8, 0, (problems, solvers))
    values[random.random(values.shape) < 0.05] = np.nan
    return values, optimum[:, 0] + 1


def race(
    theirs: Callable[[], object], ours: Callable[[], object], rounds: int = 5
) -> tuple[list[str], float]:
    """Both times as cells, and how many times quicker essaim is."""

    def once(work: Callable[[], object]) -> Callable[[], int]:
        return lambda: (work(), 1)[1]

    seconds = best_times({"theirs": once(theirs), "ours": once(ours)}, rounds)
    return [f"{1e3 * time:,.1f}" for time in seconds.values()], seconds["theirs"] / seconds["ours"]


def count_on_grid(values: Floats, f0: Floats) -> Floats:
    """The definition, counted at each precision of a grid."""
    best = np.nanmin(values, axis=1)
    gaps, span = np.ascontiguousarray(values.T) - best, f0 - best
    counts = [[np.count_nonzero(row) for row in gaps <= tau * span] for tau in GRID]
    return np.array(counts) / len(values)


def quality() -> None:
    values, f0 = results(10_000)
    np.testing.assert_allclose(
        count_on_grid(values, f0).mean(axis=0), profiles.quality(values, f0).area(), atol=1e-3
    )
    cells, ratio = race(
        lambda: count_on_grid(values, f0).mean(axis=0),
        lambda: profiles.quality(values, f0).area(),
        rounds=10,
    )
    row = ["Profile and areas", "NumPy, 1,000 precisions", *cells, *against(ratio, 10)]
    print_table("Quality profile, 10,000 problems x 10 solvers", HEADER, [row])


def test_set() -> None:
    values, f0 = results(10_000)

    def recompute(profile: Callable[[Floats, Floats], Floats], resamples: int) -> Floats:
        random = np.random.default_rng(0)
        draws = (random.integers(len(f0), size=len(f0)) for _ in range(resamples))
        return np.var([profile(values[rows], f0[rows]) for rows in draws], axis=0, ddof=1)

    def ours() -> Floats:
        return profiles.quality(values, f0).test_set_profile(1000)(GRID)

    def exactly(values: Floats, f0: Floats) -> Floats:
        return profiles.quality(values, f0)(GRID)

    rows = []
    for name, profile, resamples in (
        ("essaim's profile of each resample", exactly, 1000),
        ("NumPy's count of each resample (20 timed)", count_on_grid, 20),
    ):
        seconds = best_times(
            {
                "theirs": lambda p=profile, n=resamples: (recompute(p, n), n)[1],
                "ours": lambda: (ours(), 1000)[1],
            },
            rounds=3,
        )
        cells = [f"{1e6 * time:,.1f}" for time in seconds.values()]
        ratio = seconds["theirs"] / seconds["ours"]
        rows.append(["Variance at 1,000 precisions", name, *cells, *against(ratio, 20)])
    tracemalloc.start()
    profiles.quality(values, f0).test_set_profile(1000).to_frame()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    memory = [f"{peak:.0f} MB", "500 MB", verdict(peak < 500)]
    rows.append(["Peak memory, variance at every step", "", "", "", *memory])
    print_table("Test set profile, 1,000 resamples of 10,000 x 10", HEADER, rows)


def perprof() -> None:
    spec = importlib.util.find_spec("perprof")
    if spec is None or spec.origin is None:
        print("\nperprof-py is not installed: its section is skipped.")
        return
    from perprof import main, prof

    examples = Path(spec.origin).parent / "examples"
    files = [str(examples / f"{name}.table") for name in ("alpha", "beta", "gamma")]
    options = main.process_arguments(main.set_arguments(["--raw", *files]))

    def theirs() -> Floats:
        profile = prof.Pdata(*options)
        profile.scale()
        profile.set_percent_problems_solved_by_time()
        return np.array([profile.ppsbt[solver] for solver in profile.solvers]).T

    def ours() -> Floats:
        return profiles.performance(profiles.read_table(files)).to_frame().to_numpy()

    np.testing.assert_allclose(ours(), theirs()[:-1])  # perprof repeats its last point
    cells, ratio = race(theirs, ours)
    row = ["Read and profile", "perprof-py", *cells, *against(ratio, 2)]
    print_table("Performance profile, 873 problems x 3 solvers", HEADER, [row])


def reading() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for problems in (100, 10_000, 100_000):
            path = Path(folder, f"{problems}.csv")
            pd.DataFrame(results(problems)[0]).add_prefix("s").rename_axis("problem").to_csv(path)
            cells, ratio = race(
                lambda path=path: pd.read_csv(path),
                lambda path=path: profiles.read_table(path),
                rounds=3,
            )
            rows.append([f"{problems:,} x 10", "pandas.read_csv", *cells, f"{ratio:.2f}x"])
    print_table("Reading a CSV file", HEADER[:5], rows)


SECTIONS = {"quality": quality, "test-set": test_set, "perprof": perprof, "reading": reading}

if __name__ == "__main__":
    for section in section_parser(__doc__, SECTIONS).parse_args().sections or SECTIONS:
        SECTIONS[section]()
