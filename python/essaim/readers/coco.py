"""COCO's logs: an `.info` index for each function, which names data files and lists their runs.

An entry of the index is a line of `name = value` settings, a `%` comment, and a line such as
`data_f1/exp_f1_DIM2.dat, 1:13|2.7e-13, ...`, with `instance:evaluations|gap` for each run.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from essaim.readers.files import MAX_LOG_BYTES, beside, read_text
from essaim.readers.traces import LoggedRun, Trace, read_traces, whole_number

INDEX_FILES = "*.info"
_SETTING = re.compile(r"\b(\w+) ?= ?(?:'([^']*)'|([^,]*))")
# In every version of the format, the third column is the best value so far minus the optimum.
_GAP_COLUMN = 2


def read(index: Path) -> list[LoggedRun]:
    """The runs that one index lists."""
    runs = []
    settings: dict[str, str] = {}
    # Several entries may share a data file, each taking its next runs.
    unread: dict[Path, Iterator[Trace]] = {}
    for number, line in enumerate(read_text(index, MAX_LOG_BYTES).split("\n"), start=1):
        if not line.strip() or line.lstrip().startswith("%"):
            continue
        name, *entries = (cell.strip() for cell in line.split(","))
        if not name.endswith(".dat"):
            settings = _settings(line, number)
            continue
        if not settings:
            raise ValueError(f"line {number} names a data file before any function")
        path = beside(index, name)
        if path not in unread:
            unread[path] = iter(_traces(path))
        for entry in filter(None, entries):
            instance, _, outcome = entry.partition(":")
            trace = next(unread[path], None)
            if trace is None:
                raise ValueError(f"line {number} lists more runs than {name} has")
            if outcome:  # else the run was cut off
                runs.append(_run(index, settings, instance, outcome.partition("|")[0], trace))
    return runs


def _settings(line: str, number: int) -> dict[str, str]:
    settings = {name: quoted or bare.strip() for name, quoted, bare in _SETTING.findall(line)}
    if not {"funcId", "DIM"} <= settings.keys():
        raise ValueError(
            f"line {number} gives neither funcId and DIM nor a .dat file, "
            "as the index of a single-objective COCO experiment does"
        )
    return settings


def _traces(path: Path) -> list[Trace]:
    """A `.dat` file logs the targets reached, and its `.tdat` twin fixed budgets: use both."""
    traces = read_traces(path, "%", _GAP_COLUMN)
    twin = path.with_suffix(".tdat")
    timed = read_traces(twin, "%", _GAP_COLUMN) if twin.is_file() else []
    if len(timed) != len(traces):
        return traces
    return [np.vstack(pair) for pair in zip(traces, timed, strict=True)]


def _run(
    index: Path, settings: dict[str, str], instance: str, nfev: str, trace: Trace
) -> LoggedRun:
    suite = settings.get("suite", "bbob")
    return LoggedRun(
        solver=settings.get("algId") or index.resolve().parent.name,
        function=f"{suite}_f{whole_number(settings['funcId'], 'funcId')}",
        dim=whole_number(settings["DIM"], "DIM"),
        instance=whole_number(instance, "an instance"),
        nfev=whole_number(nfev, "the number of evaluations"),
        optimum=0.0,
        trace=trace,
    )
