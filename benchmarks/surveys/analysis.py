"""The readers, a study's tables and the command, each beside its floor."""

import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import essaim
import numpy as np
import pandas as pd
from contenders import repeated
from essaim import Study, plot, profiles
from matplotlib.figure import Figure

from surveys import Row

SOLVERS, SEEDS = 7, 11


def final_values(problems: int, solvers: int = SOLVERS, seeds: int = SEEDS) -> pd.DataFrame:
    levels = [[f"p{i}" for i in range(problems)], [f"s{i}" for i in range(solvers)], range(seeds)]
    runs = pd.MultiIndex.from_product(levels, names=["problem", "solver", "seed"])
    values = np.random.default_rng(1).lognormal(size=len(runs))
    return pd.DataFrame({"value": values}, runs).reset_index()


def wide(problems: int, solvers: int = SOLVERS) -> pd.DataFrame:
    runs = final_values(problems, solvers, 1)
    return runs.pivot(index="problem", columns="solver", values="value").reset_index()


def tables(_: Namespace) -> Iterator[Row]:
    """How each kind of file is made, at a size, and how pandas writes and reads it."""
    kinds: dict[str, tuple[Callable[[int], pd.DataFrame], dict]] = {
        "wide": (wide, {}),
        "long": (lambda size: final_values(size // 10), {}),
        "many solvers": (lambda size: wide(60, size // 20), {}),
        "semicolons": (wide, {"sep": ";", "decimal": ","}),
        "spaces": (wide, {"sep": " "}),
        "quoted": (wide, {"quoting": 2}),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "results.csv")
        for kind, (make, dialect) in kinds.items():
            for size in (40, 4000, 40_000):
                make(size).to_csv(path, index=False, **dialect)
                mine = repeated(partial(profiles.read_table, path), work=size)
                floor = repeated(partial(pd.read_csv, path, **dialect | {"quoting": 0}), work=size)
                tenfold = 10 if size > 4000 else None
                yield Row(kind, f"size {size:,}", mine, "pandas", floor, tenfold=tenfold)
        path = path.with_suffix(".xlsx")
        for size in (300, 3000):
            wide(size).to_excel(path, index=False)
            readers = profiles.read_table, pd.read_excel
            runs = [repeated(partial(read, path), work=size) for read in readers]
            tenfold = 10 if size > 300 else None
            yield Row("xlsx", f"size {size:,}", runs[0], "pandas", runs[1], tenfold=tenfold)


def logs(_: Namespace) -> Iterator[Row]:
    trace = "% header\n" + "".join(f"{n} 0 {1 / n:.9e} 1.0 1.0 0.5 0.5\n" for n in range(1, 60))
    for runs in (450, 4500):
        with tempfile.TemporaryDirectory() as folder:
            data = Path(folder, "f.dat")
            data.write_text(trace * runs)
            entries = ", ".join(f"{1 + run // SEEDS}:60|0.1" for run in range(runs))
            Path(folder, "f.info").write_text(f"funcId = 1, DIM = 2, algId = 'a'\nf.dat, {entries}")
            mine = repeated(partial(essaim.read_logs, folder), work=runs)
            floor = repeated(partial(np.loadtxt, data, comments="%"), work=runs)
            tenfold = 10 if runs > 450 else None
            yield Row("COCO", f"{runs:,} runs", mine, "loadtxt", floor, tenfold=tenfold)


def studies(_: Namespace) -> Iterator[Row]:
    """Each starts from a table of final values, so that nothing is cached."""
    works: dict[str, Callable[[Study], object]] = {
        "from_table": lambda study: study,
        "select": lambda study: study.select(problems=study.problems[::2]),
        "summary": Study.summary,
        "table": lambda study: study.table(baseline="s0"),
        "critical_difference": lambda study: plot.critical_difference(
            study, ax=Figure().add_subplot()
        ),
    }

    def from_table(work: Callable[[Study], object], frame: pd.DataFrame) -> int:
        work(Study.from_table(frame))
        return len(frame)

    def as_records(frame: pd.DataFrame) -> int:
        return len(frame.to_dict("records"))

    shapes = {"problems": [(90,), (900,)], "solvers": [(30, 6), (30, 60)]}
    for name, work in works.items():
        for noun, pair in shapes.items():
            for shape, tenfold in zip(pair, (None, 10), strict=True):
                frame = final_values(*shape)
                beside, floor = "from_table", partial(from_table, works["from_table"], frame)
                if name == "from_table":
                    beside, floor = "to_dict", partial(as_records, frame)
                mine = partial(from_table, work, frame)
                yield Row(name, f"{shape[-1]} {noun}", mine, beside, floor, tenfold=tenfold)


def command(_: Namespace) -> Iterator[Row]:
    def python(*arguments: object) -> Callable[[], int]:
        line = [sys.executable, *map(str, arguments)]
        return repeated(partial(subprocess.run, line, check=True, capture_output=True))

    with tempfile.TemporaryDirectory() as folder:
        table, picture = Path(folder, "results.csv"), Path(folder, "profile.png")
        wide(300).assign(f0=1e3).to_csv(table, index=False)
        compare = ["compare", "--solvers", "pso", "sa", "--problems", "ackley", "--seeds", 5]
        cases = {
            "--help": (["--help"], "numpy"),
            "profile": (["profile", table], "pandas"),
            "profile, drawn": (["profile", table, "-o", picture], "pandas, matplotlib.pyplot"),
            "compare": (compare, "pandas"),
        }
        for case, (arguments, libraries) in cases.items():
            mine, floor = python("-m", "essaim", *arguments), python("-c", f"import {libraries}")
            yield Row("essaim", case, mine, f"import {libraries}", floor)


SECTIONS = {"tables": tables, "logs": logs, "studies": studies, "command": command}
