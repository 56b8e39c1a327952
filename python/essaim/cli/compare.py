"""Run solvers on problems with equal budgets, and rank them.

With no options it compares pso, abc and sa on the built-in suite. MODULE:NAME is imported from
the current folder or the installed packages.
"""

import argparse
import importlib
import sys
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import essaim

_OURS = ("pso", "abc", "sa")
_EVALS_PER_VARIABLE = 2000
_DIMS = [5, 10]
_INSTANCES = [1]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the subcommand's arguments."""
    add = parser.add_argument
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    solvers = (
        "pso, abc, sa; pso-classic and so on; random; scipy-METHOD, such as "
        "scipy-differential_evolution; or MODULE:NAME (default: pso abc sa)"
    )
    problems = (
        "built-in functions, such as rastrigin; or MODULE:NAME of a Problem, a list of them, or a "
        "function that returns either (default: all the built-in functions)"
    )
    add("--solvers", metavar="SOLVER", help=solvers, **many)
    add("--problems", metavar="PROBLEM", help=problems, **many)
    add("--dims", type=int, metavar="D", help="of built-in functions (default: 5 10)", **many)
    instances = "of built-in functions; 0 is neither shifted nor rotated (default: 1)"
    add("--instances", type=int, metavar="I", help=instances, **many)
    add("--seeds", type=int, default=15, metavar="N", help="runs of each pairing (default: 15)")
    add("--max-evals", type=float, metavar="N", help="of each run (default: 2000 a variable)")
    add("--workers", type=int, default=1, metavar="N", help="-1 for all cores (default: 1)")
    add("--path", type=Path, metavar="FOLDER", help="store each run here; the command then resumes")
    add("--no-verify", action="store_true", help="resume though code or values have changed")
    outputs = "a .html report, or the summary as .csv, .md or .tex; may be repeated"
    add("-o", "--output", type=Path, action="append", default=[], metavar="FILE", help=outputs)
    progress = "default: on a terminal"
    add("--progress", action=argparse.BooleanOptionalAction, help=progress)


def run(args: argparse.Namespace) -> None:
    """Make the study, print its ranking, and write the files."""
    from essaim.analysis import ranking
    from essaim.export import tables
    from essaim.study import compare

    suffixes = (".html", *tables.FORMATS)
    for output in args.output:  # before the work, so that none is lost
        if output.suffix.lower() not in suffixes:
            raise ValueError(f"--output must end in {', '.join(suffixes)}, not {output.name}")
        if output.is_dir() or not output.parent.is_dir():
            raise OSError(f"cannot write {output}: it is a folder, or its folder does not exist")
    study = compare(
        {name: _solver(name) for name in args.solvers or _OURS},
        _problems(args),
        seeds=args.seeds,
        max_evals=_default_budget if args.max_evals is None else args.max_evals,
        workers=args.workers,
        path=args.path,
        verify=not args.no_verify,
        progress=args.progress,
    )
    for output in args.output:
        (study.export if output.suffix.lower() in tables.FORMATS else study.report)(output)
    order, runs = study.ranking(), study.runs
    print(ranking.verdict(order, len(study.problems)), end="\n\n")
    print(tables.to_text(order.join(study.summary("solver")[["success_rate", "seconds"]])))
    for note in ranking.cautions(runs, study.lacks_starts):
        print(note, file=sys.stderr)
    for solver, crashed in runs["error"].notna().groupby(runs["solver"]).all().items():
        if crashed:
            raise ValueError(f"every run of {solver} crashed")


def _default_budget(dim: int) -> int:
    return _EVALS_PER_VARIABLE * dim


def _solver(name: str) -> Any:
    from essaim.study import random_search, scipy_solver

    if ":" in name:
        return _imported(name)
    if name.startswith("scipy-"):
        return scipy_solver(name.removeprefix("scipy-"))
    known = {ours: getattr(essaim, ours) for ours in _OURS}
    known |= {f"{ours}-classic": partial(known[ours], variant="classic") for ours in _OURS}
    known["random"] = random_search
    if name not in known:
        raise ValueError(f"no solver {name!r}: use {', '.join(known)}, scipy-METHOD or MODULE:NAME")
    return known[name]


def _problems(args: argparse.Namespace) -> list[Any]:
    from essaim.study.running.cases import is_ioh, named_items

    functions = essaim.functions
    dims, instances = args.dims or _DIMS, args.instances or _INSTANCES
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
