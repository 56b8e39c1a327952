"""Draw a profile of results from tables, perprof files, run logs or a stored study.

The figure goes to --output, and a summary of it to the terminal.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from essaim.cli import results

if TYPE_CHECKING:
    import pandas as pd

    from essaim.study import Study

_FORMATS = (".png", ".pdf", ".svg", ".html")
_TITLES = {
    "quality": "Quality profile",
    "test-set": "Test set profile",
    "performance": "Performance profile",
    "data": "Data profile",
    "ranks": "Mean ranks",
}
_READING = ("value", "decimal", "sheet", "encoding", "failures", "success", "ignore")
_COSTS = ("performance", "data")
# The options that apply to only some kinds of profile, and to only tables or only runs.
_KINDS_OF = {
    **dict.fromkeys(("strong", "r1", "r2"), ("quality", "test-set")),
    "budget": ("quality", "test-set", "ranks"),
    **dict.fromkeys(("tolerance", "floor"), _COSTS),
    "band": ("quality",),
}
_CHOOSING = ("kind", "axis", *_KINDS_OF)
_FOR_TABLES = (*_READING, "floor")
_SELECTING = ("solvers", "dims", "functions", "groups")
_FOR_RUNS = ("budget", "tolerance", *_SELECTING)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the subcommand's arguments. An option that is not given is None."""
    flag: dict[str, Any] = {"action": "store_true", "default": None}
    add = parser.add_argument
    sources = "tables or perprof files; COCO, IOHprofiler or CEC logs or archives; a stored study"
    add("paths", nargs="+", type=Path, metavar="PATH", help=sources)
    add("-o", "--output", type=Path, metavar="FILE", help="a .png, .pdf, .svg or .html file")
    kinds = "ranks is a critical-difference diagram (default: quality, or performance for costs)"
    add("--kind", choices=list(_TITLES), help=kinds)

    add = parser.add_argument_group("profile").add_argument
    add("--strong", help="measure against the worst solver; needs no f0", **flag)
    budget = "of runs: read each best after so many evaluations; 100d is 100 a variable"
    add("--budget", type=results.evaluations, metavar="N", help=budget)
    add("--tolerance", type=float, help="of runs: the gap that counts as solved (default: 1e-3)")
    add("--floor", type=float, help="count any smaller cost as this")

    add = parser.add_argument_group("figure").add_argument
    add("--axis", choices=["log", "linear"], help="default: log, or linear with --r1")
    add("--r1", type=float, help="place each precision at its r1-th root")
    add("--r2", type=float, help="raise each share to this power")
    add("--band", help="shade how much the curves owe to the choice of problems", **flag)
    add("--size", nargs=2, type=float, metavar="INCHES", help="width and height, such as 3.5 2.8")
    add("--title", help="the heading of the figure or page")

    add = parser.add_argument_group("tables").add_argument
    add("--value", metavar="COLUMN", help="the column of results in a long table")
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',', where both would fit")
    add("--sheet", help="default: the first with a table")
    add("--encoding", help="default: utf-8")
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--failures", metavar="MARK", help="words or numbers that stand for a failure", **many)
    add("--success", metavar="STATUS", help="the statuses that mean success", **many)
    add("--ignore", metavar="COLUMN", help="columns to leave out", **many)

    add = parser.add_argument_group("keep only some of the runs").add_argument
    for name in _SELECTING:
        add(f"--{name}", type=int if name == "dims" else str, metavar=name[:-1].upper(), **many)
    results.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Read, profile, write the figure or page, and print the summary."""
    suffix = None if args.output is None else args.output.suffix.lower()
    results.check_file("--output", args.output, _FORMATS)
    results.check_arguments(args)
    if args.table is not None and args.table.resolve() in [path.resolve() for path in args.paths]:
        raise ValueError(f"--table would overwrite {args.table}, which is to be read")
    if args.r1 is not None and args.axis == "log":
        raise ValueError("--r1 scales a linear axis, so it cannot go with --axis log")
    from essaim.study import Study

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the notes say as much
        source = _read(args)
    kind = _kind(args, source)
    if isinstance(source, Study):
        study = source = source.select(**_given(args, *_SELECTING))
        notes = study.cautions(args.budget)
    else:
        notes = [source.attrs.get("note", "")]
        if kind == "ranks" or _given(args, "table", "by"):
            study = Study.from_table(source)
    if kind == "ranks":
        summary, meaning, draw = _ranks(study, args)
    else:
        make: Any = _of_study if isinstance(source, Study) else _of_table
        profile = make(source, kind, args)
        (summary, meaning), draw = _summary(profile, kind), partial(_draw, profile, kind, args)
    meaning = "\n".join(filter(None, [meaning, *notes]))
    if suffix == ".html" and isinstance(source, Study) and not _given(args, *_CHOOSING):
        source.report(args.output, **_given(args, "title"))
    elif suffix == ".html":
        _write_page(args, _TITLES[kind], draw, summary, meaning)
    elif suffix is not None:
        _write_figure(args, draw)
    print(results.as_text(summary), meaning, sep="\n\n")
    if _given(args, "table", "by"):
        results.write_results(study, args, args.budget)


def _given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _refuse(args: argparse.Namespace, names: tuple[str, ...], only_to: str) -> None:
    for name in _given(args, *names):
        raise ValueError(f"--{name} applies only to {only_to}")


def _read(args: argparse.Namespace) -> "Study | pd.DataFrame":
    from essaim.profiles import read_table
    from essaim.study import Study, read_logs
    from essaim.study.storing.journal import holds_study

    if all(map(_holds_tables, args.paths)):
        _refuse(args, _FOR_RUNS, "runs")
        return read_table(args.paths, **_given(args, *_READING))
    _refuse(args, _FOR_TABLES, "tables")
    if not any(map(holds_study, args.paths)):
        return read_logs(args.paths)
    if len(args.paths) > 1:
        raise ValueError("a study's folder cannot be combined with other paths")
    return Study.load(args.paths[0])


def _holds_tables(path: Path) -> bool:
    from essaim.readers import archives, cec

    if path.is_dir():
        return any(path.glob("*.table"))
    is_log = path.suffix.lower() in (".json", ".info", ".tdat")
    return not (is_log or archives.stem_of(path) or cec.is_results(path))


def _kind(args: argparse.Namespace, source: Any) -> str:
    """The kind of profile, once the options are known to suit it."""
    holds_costs = getattr(source, "attrs", {}).get("costs")
    holds_costs = holds_costs and not _given(args, "strong") and "f0" not in source
    kind: str = args.kind or ("performance" if holds_costs else "quality")
    for name, kinds in _KINDS_OF.items():
        if kind not in kinds:
            _refuse(args, (name,), f"--kind {' or '.join(kinds)}")
    return kind


def _of_study(study: "Study", kind: str, args: argparse.Namespace) -> Any:
    if kind not in _COSTS:
        return study.quality_profile(args.budget, strong=bool(args.strong))
    make = study.data_profile if kind == "data" else study.performance_profile
    return make(**_given(args, "tolerance"))


def _of_table(table: "pd.DataFrame", kind: str, args: argparse.Namespace) -> Any:
    from essaim import profiles

    if kind == "data" and "n" not in table:
        raise ValueError("a data profile needs a column n, with each problem's dimension")
    if kind in _COSTS:
        make: Any = profiles.data if kind == "data" else profiles.performance
        return make(table, floor=args.floor)
    if "f0" not in table and not args.strong:
        raise ValueError(
            "the table has no column f0 of start values: add --strong if it holds final values, "
            "or --kind performance if it holds costs"
        )
    return profiles.quality(table, strong=bool(args.strong))


def _summary(profile: Any, kind: str) -> "tuple[pd.DataFrame, str]":
    """A table with a row for each solver, and what it means."""
    import pandas as pd

    solvers = pd.Index(profile.solvers, name="solver")
    if kind in _COSTS:
        shares = {"solved": profile(float("inf"))}
        caption = "The share of problems that each solver solved at any cost"
        if kind == "performance":
            shares["cheapest"] = profile(1)
            caption += ", and at the least cost of any"
        return pd.DataFrame(shares, solvers), f"{caption}."
    from essaim.analysis import ranking

    table = ranking.by_area(profile)
    for level in ("0.001", "0"):
        table[f"solved to {level}"] = pd.Series(profile(float(level)), solvers)
    return table, f"{ranking.verdict(table, profile.problems)} The area is for r1 = {ranking.R1}."


def _ranks(
    study: "Study", args: argparse.Namespace
) -> "tuple[pd.DataFrame, str, Callable[..., object]]":
    """The mean ranks, what they mean, and what draws them."""
    from essaim import plot

    test, pvalue = study.nemenyi(budget=args.budget), study.friedman(budget=args.budget).pvalue
    meaning = (
        f"Friedman's test gives p = {pvalue:.2g}. By Nemenyi's, ranks that are "
        f"{test.critical_difference:.3g} apart differ at the 5% level."
    )
    return (
        test.ranks.to_frame(),
        meaning,
        partial(plot.critical_difference, study, budget=args.budget),
    )


def _draw(profile: Any, kind: str, args: argparse.Namespace, ax: object) -> None:
    log = args.axis == "log" or (args.axis is None and args.r1 is None)
    if kind == "test-set":
        profile.test_set_profile(**_given(args, "r2")).plot(log=log, ax=ax, **_given(args, "r1"))
    else:
        profile.plot(log=log, ax=ax, **_given(args, "r1", "r2", "band"))


def _write_figure(args: argparse.Namespace, draw: Callable[..., object]) -> None:
    from essaim.plot import style

    ax = style.detached_axes()
    if args.size is not None:
        ax.figure.figure.set_size_inches(*args.size)
    draw(ax=ax)
    ax.set_title(args.title or "", **style.AS_TYPED)
    ax.figure.figure.savefig(args.output, dpi=200)


def _write_page(
    args: argparse.Namespace,
    heading: str,
    draw: Callable[..., object],
    table: "pd.DataFrame",
    meaning: str,
) -> None:
    from essaim.export.tables import in_words
    from essaim.report.page import Figure, Section, Table, write_page

    sources = ", ".join(path.resolve().name for path in args.paths)
    given = _given(args, *_KINDS_OF, *_SELECTING)
    if callable(args.budget):
        given["budget"] = f"{args.budget(1):g} a variable"
    chosen = "".join(f" {name}: {value}." for name, value in given.items())
    figure = Figure(draw, f"From {sources}.{chosen}")
    sections = [
        Section("Summary", [meaning, Table(in_words(table), "By solver")]),
        Section(heading, [figure]),
    ]
    write_page(args.output, args.title or "Comparison of solvers", sections)
