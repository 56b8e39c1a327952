"""IOHprofiler's logs: a JSON index for each function, naming a data file for each dimension."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from essaim.problem import bbob_group
from essaim.readers.files import MAX_LOG_BYTES, beside, read_text
from essaim.readers.traces import LoggedRun, Trace, read_traces, whole_number

INDEX_FILES = "IOHprofiler_*.json"
OLDER_HEADER = '"function evaluation"'
_UNNAMED = "algorithm_name"  # what the logger writes unless it is told a name
_BBOB = (
    "Sphere Ellipsoid Rastrigin BuecheRastrigin LinearSlope AttractiveSector StepEllipsoid "
    "Rosenbrock RosenbrockRotated EllipsoidRotated Discus BentCigar SharpRidge DifferentPowers "
    "RastriginRotated Weierstrass Schaffers10 Schaffers1000 GriewankRosenbrock Schwefel "
    "Gallagher101 Gallagher21 Katsuura LunacekBiRastrigin"
)
_BBOB_NAMES = {str(number): name for number, name in enumerate(_BBOB.split(), 1)}
_FURTHER_OBJECTIVE = re.compile(r"(f|y|obj|objective)_?[2-9]", re.IGNORECASE)

Function = tuple[str, float | None, str | None]
"""A logged function's name, its optimum and its group."""


def read(index: Path) -> list[LoggedRun]:
    """The runs that one index lists."""
    text = read_text(index, MAX_LOG_BYTES)
    try:
        return list(_runs(index, json.loads(text)))
    except KeyError as error:
        raise ValueError(f"it is not an IOHprofiler index: {error} is missing") from None
    except (TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"it is not an IOHprofiler index: {error}") from None


def function_of(number: str, name: str | None, suite: str | None) -> Function:
    """For BBOB's and CEC's functions the logged value is the gap, so their optimum is 0."""
    is_bbob = number in _BBOB_NAMES and (name == _BBOB_NAMES[number] or suite == "BBOB")
    is_gap = is_bbob or (name or "").startswith(("CEC2013", "CEC2022"))
    label = f"f{number}" + (f"_{name}" if name else "")
    return label, 0.0 if is_gap else None, bbob_group(int(number)) if is_bbob else None


def older_traces(path: Path, settings: dict[str, str]) -> list[Trace]:
    """The runs in a data file of the older format, whose third column is the best so far."""
    traces = read_traces(path, OLDER_HEADER, (0, 2))
    if "maximization" in settings:
        maximised = settings["maximization"].upper() in ("T", "TRUE")
    else:  # the first versions do not say, but the best so far moves only one way
        moves = sum(np.sign(trace[-1, 1] - trace[0, 1]) for trace in traces if len(trace))
        maximised = moves > 0 or (moves == 0 and settings.get("suite") != "BBOB")
    return [trace * [1, -1 if maximised else 1] for trace in traces]


def _runs(index: Path, log: Any) -> Iterator[LoggedRun]:
    if log["attributes"][:2] != ["evaluations", "raw_y"]:
        raise ValueError("its data must open with the columns evaluations and raw_y")
    for name in filter(_FURTHER_OBJECTIVE.fullmatch, log["attributes"]):
        raise ValueError(f"it logs a further objective, {name}, and a study ranks by only one")
    if not isinstance(log["maximization"], bool):
        raise ValueError("maximization must be true or false")
    sign = -1 if log["maximization"] else 1
    solver = _solver_name(index, log)
    number, name = str(log["function_id"]), str(log["function_name"])
    function, optimum, group = function_of(number, name, log.get("suite"))
    for scenario in log["scenarios"]:
        traces = read_traces(beside(index, scenario["path"]), "evaluations", (0, 1))
        for run, trace in _matched(scenario, [trace * [1, sign] for trace in traces]):
            if best := run.get("best"):
                found_at = whole_number(best["evals"], "evals")
                trace = _with_best(trace, found_at, sign * float(best["y"]))
            yield LoggedRun(
                solver=solver,
                function=function,
                dim=whole_number(scenario["dimension"], "dimension"),
                instance=whole_number(run["instance"], "instance"),
                nfev=whole_number(run["evals"], "evals"),
                optimum=optimum,
                trace=trace,
                group=group,
            )


def _matched(scenario: Any, traces: list[Trace]) -> Iterator[tuple[Any, Trace]]:
    """Each trace with its entry. The index leaves out a run that found no finite value."""
    runs = scenario["runs"]
    if len(traces) < len(runs):
        raise ValueError(f"it lists {len(runs)} runs, but {scenario['path']} has {len(traces)}")
    listed, unlisted = 0, len(traces) - len(runs)
    for trace in traces:
        if runs and unlisted and len(trace) and not np.isfinite(trace[:, 1]).any():
            unlisted -= 1
            # Its instance is not logged, so it counts as a failure on that of its neighbour.
            neighbour = runs[min(listed, len(runs) - 1)]
            yield {"instance": neighbour["instance"], "evals": 0}, trace
        elif listed < len(runs):  # else the run was cut off
            yield runs[listed], trace
            listed += 1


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
