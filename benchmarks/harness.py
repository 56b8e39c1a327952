"""What the benchmark programs share: fair timing, Markdown tables and the choice of sections.

Import it before NumPy, so that the linear algebra under the peers keeps to one thread.
"""

import argparse
import gc
import math
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

Name = TypeVar("Name")
Run = Callable[[], int]
"""Does the work, and returns how many units of it (evaluations, rows) it really did."""


def best_times(runs: Mapping[Name, Run], rounds: int = 5) -> dict[Name, float]:
    """Seconds per unit of work for each run, at its best over interleaved rounds.

    Interleaving spreads a busy spell of the machine over all the contenders.
    """
    best = dict.fromkeys(runs, math.inf)
    gc.disable()
    try:
        for _ in range(rounds):
            for name, run in runs.items():
                start = time.perf_counter()
                work = run()
                best[name] = min(best[name], (time.perf_counter() - start) / work)
    finally:
        gc.enable()
    return best


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def against(ratio: float, target: float) -> list[str]:
    """The cells "ratio", "target" and "verdict" for a ratio that must reach `target`."""
    return [f"{ratio:.2f}x", f"{target:g}x", verdict(ratio >= target)]


def nanoseconds(seconds: float) -> str:
    return f"{seconds * 1e9:,.{1 if seconds < 1e-7 else 0}f}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table that also lines up in a terminal. Short rows are padded."""
    cells = [[*map(str, row), *[""] * (len(header) - len(row))] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    print(f"\n### {title}\n")
    for row in cells:
        print("|", " | ".join(map(str.ljust, row, widths)), "|", flush=True)


def section_parser(description: str | None, sections: Iterable[str]) -> argparse.ArgumentParser:
    """A command line whose `sections` are those named on it, or an empty list."""
    names = list(sections)

    def section(name: str) -> str:
        if name not in names:
            raise argparse.ArgumentTypeError(f"choose from {', '.join(names)}")
        return name

    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", type=section, help=f"any of {', '.join(names)}")
    return parser
