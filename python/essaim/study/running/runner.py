"""Check what a study asks for, and make the runs that are not stored yet."""

import reprlib
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from itertools import islice, product
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from essaim._core import __version__
from essaim.arguments import read_count
from essaim.pool import Workers, worker_count
from essaim.solve.progress import DELAY_SECONDS, is_watched
from essaim.study.run import Key, Run, crash_note
from essaim.study.running.archive import Archive
from essaim.study.running.cases import Budget, Case
from essaim.study.running.dispatch import Maker, make_runs
from essaim.study.running.ioh_problems import IohObjective
from essaim.study.running.solvers import NamedSolver
from essaim.study.storing.definitions import Definitions, SolverDefinition, present_versions
from essaim.study.storing.fingerprint import fingerprint, packages

MAX_RUNS = 1_000_000
DEFAULT_MAX_EVALS = 10_000

_T = TypeVar("_T")
Evaluations: TypeAlias = float | Callable[[int], float] | None


def read_budget(max_evals: Evaluations, max_iter: Evaluations) -> Budget:
    if max_evals is None and max_iter is None:
        max_evals = DEFAULT_MAX_EVALS

    def count(name: str, given: Evaluations, dim: int) -> int | None:
        return None if given is None else read_count(name, given(dim) if callable(given) else given)

    return lambda dim: (count("max_evals", max_evals, dim), count("max_iter", max_iter, dim))


def conduct(
    solvers: list[NamedSolver],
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
    named = _by_name(solvers, cases.values())
    seeds = _read_seeds(seeds, len(named) * len(cases))
    maker = Maker(named, cases, sampled=None if path is None else seeds[0])
    definitions = _define(maker, stored=path is not None)
    keys = list(product(named, cases, seeds))
    archive = None
    if path is not None:
        archive = Archive(Path(path).expanduser(), definitions, maker, verify)
    runs: dict[Key, Run] = {} if archive is None else archive.runs
    # Solvers take turns, so that a study which is cut short is still a fair one.
    missing = [
        (solver, problem, seed)
        for problem, seed, solver in product(cases, seeds, named)
        if (solver, problem, seed) not in runs
    ]
    _report_upgrades(
        (named[name] for name in dict.fromkeys(key[0] for key in missing)), runs.values()
    )
    if archive is not None and not missing:  # The present versions will have made no run.
        definitions.versions = archive.versions

    def study() -> _T:
        settings = definitions.settings({} if archive is None else archive.versions)
        return gather((runs[key] for key in keys if key in runs), settings)

    def keep(run: Run) -> None:
        if archive is not None:
            archive.add(run, named[run.solver].solver)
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
        _report_crashes(runs[key] for key in missing)
    return study()


def _report_crashes(runs: Iterable[Run]) -> None:
    """On standard error, and not as a warning, which a filter could turn into a lost study."""
    errors = defaultdict(list)
    for run in runs:
        if run.error is not None:
            errors[run.solver].append(run.error)
    for solver, messages in errors.items():
        print(f"essaim: {crash_note(solver, len(messages), messages[0])}", file=sys.stderr)


def _report_upgrades(running: Iterable[NamedSolver], stored: Iterable[Run]) -> None:
    """Before any work, so that the user can stop and choose another name."""
    earlier = {run.solver for run in stored if run.release != __version__}
    names = [repr(it.name) for it in running if it.name in earlier and it.changes_with_essaim()]
    if names:
        print(
            f"essaim: adding to runs of {', '.join(names)} that another release made, whose "
            "solvers differ. A new name would keep them apart",
            file=sys.stderr,
        )


def _by_name(solvers: list[NamedSolver], cases: Iterable[Case]) -> dict[str, NamedSolver]:
    if not solvers:
        raise ValueError("solvers is empty")
    ((name, count),) = Counter(solver.name for solver in solvers).most_common(1)
    if count > 1:
        raise ValueError(f"{count} solvers are called {name!r}; each needs its own name")
    kinds = {(case.integers is None, case.feasibility is None): case for case in cases}
    for solver, case in product(solvers, kinds.values()):
        solver.check(case)
    return {solver.name: solver for solver in solvers}


def _define(maker: Maker, stored: bool) -> Definitions:
    definitions = Definitions(problems={n: case.definition() for n, case in maker.cases.items()})
    used = {"scipy", "cma"}
    for name, named in maker.solvers.items():
        used |= packages(named.solver)
        parts = fingerprint(named.solver) if stored else {}
        definitions.solvers[name] = SolverDefinition(named.call(), dict(named.options), parts)
    for case in maker.cases.values():
        used |= {"ioh"} if isinstance(case.fun, IohObjective) else packages(case.fun)
    definitions.add_versions(present_versions(used))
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
