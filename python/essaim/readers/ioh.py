"""IOHprofiler's logs: a JSON index for each function, naming a data file for each dimension."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from essaim.readers.files import MAX_LOG_BYTES, beside, read_text
from essaim.readers.traces import LoggedRun, Trace, read_traces, whole_number

INDEX_FILES = "IOHprofiler_*.json"
_UNNAMED = "algorithm_name"  # what the logger writes unless it is told a name


def read(index: Path) -> list[LoggedRun]:
    """The runs that one index lists."""
    text = read_text(index, MAX_LOG_BYTES)
    try:
        return list(_runs(index, json.loads(text)))
    except KeyError as error:
        raise ValueError(f"it is not an IOHprofiler index: {error} is missing") from None
    except (TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"it is not an IOHprofiler index: {error}") from None


def _runs(index: Path, log: Any) -> Iterator[LoggedRun]:
    if log["attributes"][:2] != ["evaluations", "raw_y"]:
        raise ValueError("its data must open with the columns evaluations and raw_y")
    if not isinstance(log["maximization"], bool):
        raise ValueError("maximization must be true or false")
    sign = -1 if log["maximization"] else 1
    solver = _solver_name(index, log)
    for scenario in log["scenarios"]:
        traces = read_traces(beside(index, scenario["path"]), "evaluations", value_column=1)
        runs = scenario["runs"]
        if len(traces) < len(runs):
            raise ValueError(f"it lists {len(runs)} runs, but {scenario['path']} has {len(traces)}")
        # A trace beyond those listed is a run that was cut off.
        for run, trace in zip(runs, traces, strict=False):
            best = run["best"]
            found_at = whole_number(best["evals"], "evals")
            yield LoggedRun(
                solver=solver,
                function=f"f{log['function_id']}_{log['function_name']}",
                dim=whole_number(scenario["dimension"], "dimension"),
                instance=whole_number(run["instance"], "instance"),
                nfev=whole_number(run["evals"], "evals"),
                optimum=None,
                trace=_with_best(trace * [1, sign], found_at, sign * float(best["y"])),
            )


def _solver_name(index: Path, log: Any) -> str:
    """The logged name or else the folder's, with any settings that the experiment recorded."""
    name = str(log["algorithm"]["name"])
    if name in (_UNNAMED, ""):
        name = index.resolve().parent.name
    settings = [
        f"{key}={value}"
        for pair in log.get("experiment_attributes", [])
        for key, value in pair.items()
    ]
    return f"{name} ({', '.join(settings)})" if settings else name


def _with_best(trace: Trace, found_at: int, best: float) -> Trace:
    """Data files round values to ten decimals, and may skip the best: the index has it in full."""
    if not found_at:
        return trace
    earlier = trace[trace[:, 0] < found_at]
    return np.vstack([earlier[earlier[:, 1] > best], [found_at, best]])
