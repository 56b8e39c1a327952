"""Run solvers on problems with equal budgets, and rank them.

With no --solvers it takes a quick look at minimize beside the three textbook algorithms and two of
SciPy's. MODULE:NAME is imported from the current folder or the installed packages.
"""

import argparse
import importlib
import sys
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import essaim
from essaim.cli import results

_OURS = ("pso", "abc", "sa")
_USUAL = {"dims": [5, 10], "seeds": 15, "max_evals": results.evaluations("2000d")}
# SciPy's solvers would take many minutes over the usual study. Eight seeds let a test be won.
_QUICK_LOOK = {
    "solvers": [
        "minimize", "pso-classic", "abc-classic", "sa-classic",
        "scipy-differential_evolution", "scipy-dual_annealing",
    ],
    "dims": [5],
    "seeds": 8,
    "max_evals": results.evaluations("500d"),
}  # fmt: skip
_INSTANCES = [1]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the subcommand's arguments."""
    add = parser.add_argument
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    solvers = (
        "minimize, pso, abc, sa; pso-classic and so on; random; pycma; scipy-METHOD, such as "
        "scipy-COBYQA; or MODULE:NAME"
    )
    problems = (
        "built-in functions, such as rastrigin; or MODULE:NAME of a Problem, a list of them, or a "
        "function that returns either (default: all the built-in functions)"
    )
    add("--solvers", metavar="SOLVER", help=solvers, **many)
    add("--problems", metavar="PROBLEM", help=problems, **many)
    dims = "of built-in functions (default: 5 10; in the quick look, 5)"
    add("--dims", type=int, metavar="D", help=dims, **many)
    instances = "of built-in functions; 0 is neither shifted nor rotated (default: 1)"
    add("--instances", type=int, metavar="I", help=instances, **many)
    add("--seeds", type=int, metavar="N", help="(default: 15; in the quick look, 8)")
    budget = "of each run; 100d is 100 a variable (default: 2000d; in the quick look, 500d)"
    add("--max-evals", type=results.evaluations, metavar="N", help=budget)
    add("--workers", type=int, default=1, metavar="N", help="-1 for all cores (default: 1)")
    add("--path", type=Path, metavar="FOLDER", help="store each run here; the command then resumes")
    add("--no-verify", action="store_true", help="resume though code or values have changed")
    outputs = "a .html report, or the summary as .csv, .md or .tex; may be repeated"
    add("-o", "--output", type=Path, action="append", default=[], metavar="FILE", help=outputs)
    progress = "default: on a terminal"
    add("--progress", action=argparse.BooleanOptionalAction, help=progress)
    results.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Make the study, print its ranking, and write the files."""
    from essaim.analysis import ranking
    from essaim.study import compare

    given = {name: value for name, value in vars(args).items() if value is not None}
    chosen: dict[str, Any] = (_USUAL if args.solvers else _QUICK_LOOK) | given
    results.check_arguments(args)
    for output in args.output:
        results.check_file("--output", output, (".html", *results.TABLE_FORMATS))
    if args.baseline not in (None, *chosen["solvers"]):
        raise ValueError(f"--baseline must be one of {', '.join(chosen['solvers'])}")
    study = compare(
        {name: _solver(name) for name in chosen["solvers"]},
        _problems(args, chosen["dims"]),
        seeds=chosen["seeds"],
        max_evals=chosen["max_evals"],
        workers=args.workers,
        path=args.path,
        verify=not args.no_verify,
        progress=args.progress,
    )
    for output in args.output:
        (study.report if output.suffix.lower() == ".html" else study.export)(output)
    quality, runs = study.quality_profile(), study.runs
    order = ranking.by_area(quality)
    print(ranking.verdict(order, quality.problems), end="\n\n")
    table = order.join(ranking.wins_and_losses(study.rank_tests(), study.solvers))
    print(results.as_text(table.join(study.summary("solver")[["success_rate", "seconds"]])))
    results.write_results(study, args)
    for note in study.cautions():
        if " crashed in " not in note:  # `compare` has reported those
            print(note, file=sys.stderr)
    for solver, crashed in runs["error"].notna().groupby(runs["solver"]).all().items():
        if crashed:
            raise ValueError(f"every run of {solver} crashed")


def _solver(name: str) -> Any:
    from essaim.study import pycma_solver, random_search, scipy_solver

    if ":" in name:
        return _imported(name)
    if name.startswith("scipy-"):
        return scipy_solver(name.removeprefix("scipy-"))
    if name == "pycma":
        return pycma_solver()
    known = {ours: getattr(essaim, ours) for ours in ("minimize", *_OURS)}
    known |= {f"{ours}-classic": partial(known[ours], variant="classic") for ours in _OURS}
    known["random"] = random_search
    if name not in known:
        raise ValueError(
            f"no solver {name!r}: use {', '.join(known)}, pycma, scipy-METHOD or MODULE:NAME"
        )
    return known[name]


def _problems(args: argparse.Namespace, dims: list[int]) -> list[Any]:
    from essaim.study.running.cases import named_items
    from essaim.study.running.ioh_problems import is_ioh

    functions = essaim.functions
    instances = args.instances or _INSTANCES
    if not args.problems:
        return list(functions.suite(dims=dims, instances=instances))
    if (args.dims or args.instances) and all(":" in name for name in args.problems):
        raise ValueError("--dims and --instances apply only to built-in functions")
    problems: list[Any] = []
    for name in args.problems:
        if ":" in name:
            found = _imported(name)
            if callable(found) and not is_ioh(found):
                found = _called(name, found)
            problems += [problem for _, problem in named_items(found)]
        elif name in functions.ALL:
            problems += [functions.ALL[name].problem(d, i) for d in dims for i in instances]
        else:
            raise ValueError(f"no problem {name!r}: use {', '.join(functions.ALL)} or MODULE:NAME")
    return problems


def _called(name: str, factory: Any) -> Any:
    try:
        return factory()
    except TypeError as error:
        raise TypeError(
            f"{name} must be an essaim.Problem(fun, bounds), a list of them, or a function of no "
            f"arguments that returns either: {error}"
        ) from error


def _imported(name: str) -> Any:
    module, _, attribute = name.rpartition(":")
    # `python -m` puts the current folder on the path, and an installed command does not.
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    return attrgetter(attribute)(importlib.import_module(module.removesuffix(".py")))
