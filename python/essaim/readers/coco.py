"""COCO's logs: an `.info` index for each function, which names data files and lists their runs.

An entry of the index is a line of `name = value` settings, a `%` comment, and a line such as
`data_f1/exp_f1_DIM2.dat, 1:13|2.7e-13, ...`, with `instance:evaluations|gap` for each run.
IOHprofiler's older logs have the same index, and data files with a header of their own.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from essaim.problem import bbob_group
from essaim.readers import ioh
from essaim.readers.files import MAX_LOG_BYTES, beside, read_text
from essaim.readers.traces import LoggedRun, Trace, read_traces, whole_number

INDEX_FILES = "*.info"
_SETTING = re.compile(r"\b(\w+) ?= ?(?:'([^']*)'|\"([^\"]*)\"|([^,]*))")
# In every version of the format, the third column is the best value so far minus the optimum.
_GAP_COLUMN = 2
_RENAMED_SUITES = {"sbox-cost": "bbob-boxed"}
_FIRST_NOISY_FUNCTION = 101


def read(index: Path) -> list[LoggedRun]:
    """The runs that one index lists."""
    runs = []
    settings: dict[str, str] = {}
    # Several entries may share a data file, each taking its next runs.
    unread: dict[Path, tuple[Iterator[Trace], bool]] = {}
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
            is_ioh = _is_iohprofilers(path)
            traces = ioh.older_traces(path, settings) if is_ioh else _traces(path, settings)
            unread[path] = iter(traces), is_ioh
        remaining, is_ioh = unread[path]
        for entry in filter(None, entries):
            instance, _, outcome = entry.partition(":")
            trace = next(remaining, None)
            if trace is None:
                raise ValueError(f"line {number} lists more runs than {name} has")
            if outcome:  # else the run was cut off
                function, optimum, group = (_ioh_function if is_ioh else _function)(settings)
                runs.append(
                    LoggedRun(
                        solver=settings.get("algId") or index.resolve().parent.name,
                        function=function,
                        dim=whole_number(settings["DIM"], "DIM"),
                        instance=whole_number(instance, "an instance"),
                        nfev=whole_number(outcome.partition("|")[0], "the number of evaluations"),
                        optimum=optimum,
                        trace=trace,
                        group=group,
                    )
                )
    return runs


def _settings(line: str, number: int) -> dict[str, str]:
    settings = {name: "".join(forms).strip() for name, *forms in _SETTING.findall(line)}
    if not {"funcId", "DIM"} <= settings.keys():
        raise ValueError(
            f"line {number} gives neither funcId and DIM nor a .dat file, "
            "as the index of a single-objective COCO experiment does"
        )
    return settings


def _is_iohprofilers(path: Path) -> bool:
    with path.open("rb") as file:
        return ioh.OLDER_HEADER.encode() in file.read(100).partition(b"%")[0]


def _traces(path: Path, settings: dict[str, str]) -> list[Trace]:
    """A `.dat` file logs the targets reached, and its `.tdat` twin fixed budgets: use both."""
    # The second column then counts evaluations of the constraints, which cocopp adds on.
    constrained = "constrained" in settings.get("suite", "")
    columns = (0, 1, _GAP_COLUMN) if constrained else (0, _GAP_COLUMN)
    traces = read_traces(path, "%", columns)
    twin = path.with_suffix(".tdat")
    timed = read_traces(twin, "%", columns) if twin.is_file() else []
    if len(timed) != len(traces):
        return traces
    return [np.vstack(pair) for pair in zip(traces, timed, strict=True)]


def _function(settings: dict[str, str]) -> ioh.Function:
    number = whole_number(settings["funcId"], "funcId")
    # Logs from before 2016 name no suite.
    suite = settings.get("suite", "bbob")
    suite = "bbob-noisy" if suite == "bbob" and number >= _FIRST_NOISY_FUNCTION else suite
    suite = _RENAMED_SUITES.get(suite, suite)
    is_bbob = suite in ("bbob", "bbob-boxed", "bbob-largescale", "bbob-mixint")
    return f"{suite}_f{number}", 0.0, bbob_group(number) if is_bbob else None


def _ioh_function(settings: dict[str, str]) -> ioh.Function:
    return ioh.function_of(settings["funcId"], settings.get("funcName"), settings.get("suite"))
