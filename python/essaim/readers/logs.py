"""Load the run logs of other benchmarking tools as a study, for every profile and the report."""

import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import numpy as np

from essaim.analysis.results import Study
from essaim.readers import archives, cec, coco, ioh
from essaim.readers.files import Paths, as_paths, naming
from essaim.readers.traces import LoggedRun
from essaim.study.run import Run

_READERS = {".json": ioh.read, ".info": coco.read}
_CAVEAT = (
    "Logged runs need not share budgets or start points. The start value of a problem and "
    "repetition is the worst first value of any solver."
)

_Found = tuple[Path, LoggedRun]
"""A run, and the folder of the experiment that it belongs to."""


def read_logs(path: Paths) -> Study:
    """Load the logs of COCO or IOHprofiler, or the results of a CEC competition.

    A path is an index (`.info`, `.json`), a CEC file, or a folder or an archive that holds some.
    Each function, dimension and instance is a problem, and its runs by one solver are numbered
    as seeds. A maximised function is negated.

    >>> import pathlib, tempfile, essaim
    >>> with tempfile.TemporaryDirectory() as name:
    ...     folder = pathlib.Path(name)
    ...     _ = (folder / "f.info").write_text("funcId = 1, DIM = 2, algId = 'a'\\nf.dat, 1:9|0.5")
    ...     _ = (folder / "f.dat").write_text("% header\\n1 0 8.0\\n7 0 0.5")
    ...     essaim.read_logs(folder).runs[["solver", "problem", "fun", "nfev"]].values.tolist()
    [['a', 'bbob_f1-2d-i1', 0.5, 9]]
    """
    paths = as_paths(path)
    # A file that is reached twice must not count as more repetitions.
    files = {file.resolve(): (file, given) for given in paths for file in _files_or_error(given)}
    found = [run for file, given in files.values() for run in _read(file, given)]
    source = ", ".join(given.resolve().name for given in paths)
    if not found:
        raise ValueError(f"the logs in {source} list no finished run")
    repetitions: Counter[tuple[str, str]] = Counter()
    runs = [_run(logged, repetitions) for logged in _with_experiments_apart(found)]
    return Study(runs, {"Read from": source, "Note": _CAVEAT}, source="logs")


def _files_under(folder: Path) -> list[Path]:
    indexes = [*folder.rglob(ioh.INDEX_FILES), *folder.rglob(coco.INDEX_FILES)]
    files = [*indexes, *filter(cec.is_results, folder.rglob("*_*_*.*"))]
    # Numbers sort by their value, so that f2 comes before f10.
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(9), str(file)))


def _files_or_error(path: Path) -> list[Path]:
    path.stat()  # a path that does not exist has a plainer error
    if path.is_dir():
        packed = ((file, archives.stem_of(file)) for file in sorted(path.rglob("*.*")))
        # An archive that lies beside its unpacked self is not read twice.
        files = _files_under(path) + [
            file for file, stem in packed if stem and not file.with_name(stem).is_dir()
        ]
    else:
        is_log = path.suffix.lower() in _READERS or archives.stem_of(path) or cec.is_results(path)
        files = [path] if is_log else []
    if not files:
        raise ValueError(
            f"{path} is not a log's index ({ioh.INDEX_FILES} or {coco.INDEX_FILES}), a CEC file "
            "(SOLVER_FUNCTION_DIMENSION.txt), nor a folder or an archive that holds one"
        )
    return files


def _read(file: Path, given: Path) -> Iterator[_Found]:
    stem = archives.stem_of(file)
    with naming(file):
        if stem is None:
            read = _READERS.get(file.suffix.lower(), cec.read)
            # IOHprofiler starts a new folder for each job of one experiment.
            folder = given if read is ioh.read and given.is_dir() else file.parent
            yield from zip(repeat(folder.resolve()), read(file))
            return
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch, stem).resolve()
            archives.unpack(file, root)
            try:
                for inner in _files_under(root):
                    for folder, run in _read(inner, root):
                        yield file.resolve().with_name(stem) / folder.relative_to(root), run
            except ValueError as error:
                raise ValueError(str(error).replace(str(root), "")) from None


def _with_experiments_apart(found: list[_Found]) -> list[LoggedRun]:
    """Experiments that share a name are one solver, unless they ran the same problems."""
    folders: dict[str, dict[tuple[object, ...], set[Path]]] = defaultdict(lambda: defaultdict(set))
    for folder, run in found:
        folders[run.solver][run.function, run.dim, run.instance].add(folder)
    renamed: dict[tuple[str, Path], str] = {}
    for solver, by_problem in folders.items():
        rivals = {frozenset(group) for group in by_problem.values() if len(group) > 1}
        if rivals:
            labels = _labels(set().union(*by_problem.values()), rivals)
            renamed |= {(solver, folder): f"{solver} ({label})" for folder, label in labels.items()}
    return [
        replace(run, solver=renamed[run.solver, at]) if (run.solver, at) in renamed else run
        for at, run in found
    ]


def _labels(folders: set[Path], rivals: set[frozenset[Path]]) -> dict[Path, str]:
    """The highest parts of their paths that tell all rivals apart. Batches below stay together."""

    def parted(depth: int) -> bool:
        return all(
            len({folder.parts[:depth] for folder in group}) == len(group) for group in rivals
        )

    depths = range(1, 1 + max(len(folder.parts) for folder in folders))
    shared = next(d for d in depths if len({folder.parts[:d] for folder in folders}) > 1) - 1
    depth = next(filter(parted, depths))
    return {folder: "/".join(folder.parts[shared:depth]) or folder.name for folder in folders}


def _run(logged: LoggedRun, repetitions: Counter[tuple[str, str]]) -> Run:
    if logged.dim < 1:
        raise ValueError(f"the problem {logged.function} has no variables")
    problem = f"{logged.function}-{logged.dim}d-i{logged.instance}"
    seed = repetitions[logged.solver, problem]
    repetitions[logged.solver, problem] += 1
    counts, values = logged.trace[np.lexsort(logged.trace.T[::-1])].T
    best_before = np.fmin.accumulate(np.concatenate([[np.inf], values]))[:-1]
    improves = values < best_before
    return Run(
        solver=logged.solver,
        problem=problem,
        dim=logged.dim,
        seed=seed,
        f0=float(values[improves][0]) if improves.any() else np.nan,
        nfev=max(logged.nfev, int(counts.max(initial=0))),
        history_nfev=counts[improves].astype(np.int64),
        history_fun=values[improves],
        optimum=logged.optimum,
        function=logged.function,
        group=logged.group,
    )
