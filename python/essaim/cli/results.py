"""What both commands share: budgets by dimension, and the table for a paper."""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from operator import mul
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from essaim.study import Study

TABLE_FORMATS = (".csv", ".md", ".tex")


def evaluations(text: str) -> float | Callable[[int], float]:
    """A count, or so many for each variable if it ends in d."""
    return partial(mul, float(text[:-1])) if text.lower().endswith("d") else float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("results").add_argument
    table = "write problems by solvers, for a paper: .tex, .md or .csv"
    add("--table", type=Path, metavar="FILE", help=table)
    add("--baseline", metavar="SOLVER", help="mark the others in that table as better or worse")
    add("--by", choices=["dim", "function", "group"], help="also rank the solvers within each")


def check_file(option: str, path: Path | None, suffixes: Sequence[str]) -> None:
    """Before the work, so that none is lost."""
    if path is None:
        return
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"{option} must end in {', '.join(suffixes)}, not {path.name}")
    if path.is_dir() or not path.parent.is_dir():
        raise OSError(f"cannot write {path}: it is a folder, or its folder does not exist")


def check_arguments(args: argparse.Namespace) -> None:
    check_file("--table", args.table, TABLE_FORMATS)
    if args.baseline is not None and args.table is None:
        raise ValueError("--baseline applies only to --table")


def write_results(
    study: "Study", args: argparse.Namespace, budget: float | Callable[[int], float] | None = None
) -> None:
    """Write `--table`, and print the rankings that `--by` asks for."""
    from essaim.analysis import ranking

    if args.table is not None:
        study.export(args.table, study.table(args.baseline, budget=budget))
    for value, part in ({} if args.by is None else study.split(args.by)).items():
        print(f"\n{value} variables" if args.by == "dim" else f"\n{value}")
        print(as_text(ranking.by_area(part.quality_profile(budget))))


def as_text(table: "pd.DataFrame") -> str:
    from essaim.export import tables

    return tables.to_text(tables.in_words(table))
