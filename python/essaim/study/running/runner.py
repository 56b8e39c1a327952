"""Check what a study asks for, and make the runs that are not stored yet."""

import reprlib
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from itertools import islice, product
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from essaim.arguments import read_count
from essaim.pool import Workers, worker_count
from essaim.solve.progress import DELAY_SECONDS, is_watched
from essaim.study.run import Key, Run
from essaim.study.running.archive import Archive
from essaim.study.running.cases import Budget, Case
from essaim.study.running.dispatch import Maker, make_runs
from essaim.study.running.solvers import NamedSolver
from essaim.study.storing.definitions import Definitions, SolverDefinition, present_versions
from essaim.study.storing.fingerprint import Fingerprint

MAX_RUNS = 1_000_000
DEFAULT_MAX_EVALS = 10_000

_T = TypeVar("_T")
Evaluations: TypeAlias = float | Callable[[int], float] | None


def read_budget(max_evals: Evaluations, max_iter: int | None) -> Budget:
    iterations = None if max_iter is None else read_count("max_iter", max_iter)
    if max_evals is None and max_iter is None:
        max_evals = DEFAULT_MAX_EVALS
    if callable(max_evals):
        return lambda dim: (read_count("max_evals", max_evals(dim)), iterations)
    evaluations = None if max_evals is None else read_count("max_evals", max_evals)
    return lambda dim: (evaluations, iterations)


def conduct(
    entrants: list[NamedSolver],
    cases: dict[str, Case],
    seeds: int | Iterable[int],
    workers: Workers,
    path: str | PathLike[str] | None,
    verify: bool,
    progress: bool | None,
    gather: Callable[[Iterable[Run], dict[str, str]], _T],
) -> _T:
    """What `gather` makes of the runs of these solvers on these problems, and their settings."""
    worker_count(workers)
    maker = Maker(_by_name(entrants, next(iter(cases.values()))), cases)
    seeds = _read_seeds(seeds, len(entrants) * len(cases))
    definitions = _define(maker)
    keys = list(product(maker.entrants, cases, seeds))
    archive = None
    if path is not None:
        archive = Archive(Path(path).expanduser(), definitions, cases, verify)
    runs: dict[Key, Run] = {} if archive is None else archive.runs
    # Solvers take turns, so that a study which is cut short is still a fair one.
    missing = [
        (solver, problem, seed)
        for problem, seed, solver in product(cases, seeds, maker.entrants)
        if (solver, problem, seed) not in runs
    ]

    def study() -> _T:
        earlier = {} if archive is None else archive.earlier.versions
        settings = definitions.settings(earlier)
        return gather((runs[key] for key in keys if key in runs), settings)

    def keep(run: Run) -> None:
        if archive is not None:
            archive.add(run, maker.entrants[run.solver])
        runs[run.key] = run
        if bar is not None:
            bar.update()

    if missing:
        with ExitStack() as cleanup:
            if archive is not None:
                cleanup.enter_context(closing(archive)).open()
            bar = _progress_bar(progress, len(keys), len(missing), cleanup)
            try:
                make_runs(maker, missing, workers, keep)
            except BaseException as error:
                # This replaces the `Result` of a solver that was in mid-run.
                vars(error)["partial_result"] = study() if runs.keys() & keys else None
                raise
    return study()


def _by_name(entrants: list[NamedSolver], case: Case) -> dict[str, NamedSolver]:
    if not entrants:
        raise ValueError("solvers is empty")
    ((name, count),) = Counter(entrant.name for entrant in entrants).most_common(1)
    if count > 1:
        raise ValueError(f"{count} solvers are called {name!r}; each needs its own name")
    for entrant in entrants:
        entrant.check(case)
    return {entrant.name: entrant for entrant in entrants}


def _define(maker: Maker) -> Definitions:
    definitions = Definitions(problems={n: case.definition() for n, case in maker.cases.items()})
    packages = {"scipy"}
    for name, entrant in maker.entrants.items():
        fingerprint = Fingerprint(entrant.solver)
        packages |= fingerprint.packages
        options = dict(entrant.options)
        definitions.solvers[name] = SolverDefinition(entrant.call(), options, fingerprint.parts)
    definitions.add_versions(present_versions(packages))
    return definitions


def _read_seeds(seeds: Any, runs_per_seed: int) -> list[int]:
    given = seeds if isinstance(seeds, Iterable) else range(read_count("seeds", seeds))
    listed = list(islice(given, MAX_RUNS // runs_per_seed + 1))
    if len(listed) * runs_per_seed > MAX_RUNS:
        raise ValueError(f"solvers x problems x seeds is past the limit of {MAX_RUNS:,} runs")
    whole = all(isinstance(seed, Integral) and 0 <= int(seed) < 2**63 for seed in listed)
    if not (listed and whole and len(set(listed)) == len(listed)):
        raise ValueError(
            f"seeds must be a count, or different integers from 0 up, not {reprlib.repr(seeds)}"
        )
    return [int(seed) for seed in listed]


def _progress_bar(wanted: bool | None, total: int, missing: int, cleanup: ExitStack) -> Any:
    if not (is_watched() if wanted is None else wanted):
        return None
    from tqdm import tqdm

    delay = 0 if wanted else DELAY_SECONDS
    bar = tqdm(total=total, initial=total - missing, unit="run", delay=delay, smoothing=0)
    return cleanup.enter_context(bar)
