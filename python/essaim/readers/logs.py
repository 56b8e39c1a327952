"""Load the run logs of other benchmarking tools as a study, for every profile and the report."""

from collections import Counter
from pathlib import Path

import numpy as np

from essaim.analysis.results import Study
from essaim.readers import coco, ioh
from essaim.readers.files import Paths, as_paths, naming
from essaim.readers.traces import LoggedRun
from essaim.study.run import Run

_READERS = {".json": ioh.read, ".info": coco.read}
_CAVEAT = (
    "Logged runs need not share budgets or start points. The start value of a problem and "
    "repetition is the worst first value of any solver; a run that a solver lacks is a failure."
)


def read_logs(path: Paths) -> Study:
    """Load IOHprofiler or COCO logs: index files (`.json`, `.info`), or folders that hold them.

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
    indexes = {index.resolve(): index for given in paths for index in _indexes_or_error(given)}
    repetitions: Counter[tuple[str, str]] = Counter()
    runs = []
    for index in indexes.values():
        with naming(index):
            for logged in _READERS[index.suffix.lower()](index):
                runs.append(_run(logged, repetitions))
    source = ", ".join(given.resolve().name for given in paths)
    if not runs:
        raise ValueError(f"the logs in {source} list no finished run")
    return Study(runs, {"Read from": source, "Note": _CAVEAT})


def _find_indexes(path: Path) -> list[Path]:
    """`path` if it is the index of a log, or else all the indexes under it."""
    if path.is_dir():
        return sorted([*path.rglob(ioh.INDEX_FILES), *path.rglob(coco.INDEX_FILES)])
    return [path] if path.suffix.lower() in _READERS else []


def _indexes_or_error(path: Path) -> list[Path]:
    path.stat()  # a path that does not exist has a plainer error
    indexes = _find_indexes(path)
    if not indexes:
        raise ValueError(
            f"{path} is not a log's index ({ioh.INDEX_FILES} or {coco.INDEX_FILES}) "
            "nor a folder that holds one; unpack an archive first"
        )
    return indexes


def _run(logged: LoggedRun, repetitions: Counter[tuple[str, str]]) -> Run:
    if logged.dim < 1:
        raise ValueError("a problem has no variables")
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
    )
