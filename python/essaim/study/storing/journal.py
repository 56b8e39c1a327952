"""A study on disk: a folder of append-only journals, one for each call that ran something.

No file is ever reopened for writing, so a kill can only cut short the last line of one journal,
and processes can share a folder. A journal is JSON Lines. The first line names the format; each
other is `{"crc": "<CRC-32 of the entry's text>", "entry": {"kind": ...}}`, of these kinds:

- `sitting`: the versions of the software, and the order of the solvers and problems;
- `solver`, `problem`: what a name stands for, written before the first run that uses it;
- `run`: a `Run`, whose arrays are little-endian 64-bit numbers in Base64.

A run that crashed gives way to a later one with its key. So does a definition, until it has a run
that did not crash.

Every later release must read version 1: tests/fixtures holds such studies.
"""

import base64
import json
import os
import re
import time
import zlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from essaim.study.run import Key, Run
from essaim.study.storing.definitions import Definitions, ProblemDefinition, SolverDefinition
from essaim.study.storing.fingerprint import SCHEME

VERSION = 1
_FORMAT = "essaim-study"
_JOURNALS = "runs-*.jsonl"
_LINE = b'{"crc": "%08x", "entry": %b}'
_ENTRY_START = len(_LINE % (0, b"")) - 1
_SYNC_SECONDS = 1.0
# The first release stored no function, but named the instances of one like this.
_INSTANCE = re.compile(r"(.+)-\d+d-i\d+")

_T = TypeVar("_T")


@dataclass
class Stored:
    """What a folder holds."""

    definitions: Definitions = field(default_factory=Definitions)
    runs: dict[Key, Run] = field(default_factory=dict)
    solver_order: dict[str, None] = field(default_factory=dict)
    problem_order: dict[str, None] = field(default_factory=dict)
    sound_solvers: set[str] = field(default_factory=set)
    sound_problems: set[str] = field(default_factory=set)
    """Those with a run that did not crash."""
    release: str | None = None
    """The version of essaim that wrote the journal being read."""

    def ordered_runs(self) -> list[Run]:
        """The runs as they were asked for, whatever order they finished in."""
        solvers = {name: place for place, name in enumerate(self.solver_order)}
        problems = {name: place for place, name in enumerate(self.problem_order)}
        keys = sorted(self.runs, key=lambda key: (solvers[key[0]], problems[key[1]], key[2]))
        return [self.runs[key] for key in keys]


class Journal:
    """A new journal in `folder`. Each entry has left the process when `add_...` returns."""

    def __init__(
        self, folder: Path, versions: dict[str, str], solvers: list[str], problems: list[str]
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        name = _JOURNALS.replace("*", f"{time.time_ns()}-{os.urandom(4).hex()}")
        self._file = (folder / name).open("xb")
        self._synced = time.monotonic()
        self._file.write(json.dumps({"format": _FORMAT, "version": VERSION}).encode() + b"\n")
        self._add("sitting", versions=versions, solvers=solvers, problems=problems)

    def add_solver(self, name: str, definition: SolverDefinition) -> None:
        self._add("solver", name=name, **asdict(definition))

    def add_problem(self, name: str, definition: ProblemDefinition) -> None:
        self._add("problem", name=name, **vars(definition))

    def add_run(self, run: Run) -> None:
        self._add(
            "run",
            solver=run.solver,
            problem=run.problem,
            seed=run.seed,
            f0=run.f0,
            nfev=run.nfev,
            outside=run.outside,
            seconds=run.seconds,
            error=run.error,
            x=None if run.x is None else _packed(run.x, "<f8"),
            history_nfev=_packed(run.history_nfev, "<i8"),
            history_fun=_packed(run.history_fun, "<f8"),
            **({"draws": run.draws} if run.draws else {}),
            **({} if run.samples is None else {"samples": _packed(run.samples, "<f8")}),
        )

    def close(self) -> None:
        self._file.close()

    def _add(self, kind: str, **fields: object) -> None:
        entry = json.dumps({"kind": kind, **fields}).encode()
        self._file.write(_LINE % (zlib.crc32(entry), entry) + b"\n")
        self._file.flush()
        # A flush outlives the process. Outliving a power cut costs more than a quick run does.
        if time.monotonic() - self._synced > _SYNC_SECONDS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()


def holds_study(folder: str | os.PathLike[str]) -> bool:
    """Whether a study was stored in `folder`."""
    return any(Path(folder).glob(_JOURNALS))


def read(folder: Path) -> Stored:
    """All that the journals in `folder` hold, which is nothing if it does not exist."""
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is a file, and a study is stored in a folder")
    stored = Stored()
    for path in sorted(folder.glob(_JOURNALS)):
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n") and not _is_whole(line):
                    break  # cut short by a kill: that run will be made again
                try:
                    if number == 1:
                        _check_format(json.loads(line))
                    elif line.strip():
                        _take(stored, _entry_of(line))
                except (KeyError, TypeError, AttributeError, OverflowError) as error:
                    message = f"{path}, line {number}: not an entry of a study ({error!r})"
                    raise ValueError(message) from None
                except (ValueError, RecursionError) as error:
                    raise ValueError(f"{path}, line {number}: {error}") from None
    _relabel(stored)
    return stored


def _relabel(stored: Stored) -> None:
    """Give each run the latest labels of its problem, and drop crashes on one since redefined."""
    for key, run in list(stored.runs.items()):
        problem = stored.definitions.problems[run.problem]
        if (run.dim, run.optimum) != (len(problem.bounds), problem.optimum):
            del stored.runs[key]
        elif (run.function, run.group) != (problem.function, problem.group):
            stored.runs[key] = replace(run, function=problem.function, group=problem.group)


def _check_format(header: dict[str, Any]) -> None:
    if header["format"] != _FORMAT:
        raise ValueError("not the journal of a study")
    if header["version"] != VERSION:
        raise ValueError(
            f"the format has version {header['version']}, and this release reads {VERSION}: "
            "upgrade essaim"
        )


def _is_whole(line: bytes) -> bool:
    line = line.rstrip()
    entry = line[_ENTRY_START:-1]
    return line == _LINE % (zlib.crc32(entry), entry)


def _entry_of(line: bytes) -> Any:
    if not _is_whole(line):
        raise ValueError("damaged or edited; delete the line to have its run made again")
    return json.loads(line)["entry"]


def _take(stored: Stored, entry: dict[str, Any]) -> None:
    definitions = stored.definitions
    match entry["kind"]:
        case "sitting":
            definitions.add_versions(_texts(entry["versions"]))
            stored.release = entry["versions"].get("essaim")
            stored.solver_order |= dict.fromkeys(entry["solvers"])
            stored.problem_order |= dict.fromkeys(entry["problems"])
        case "solver":
            solver = SolverDefinition(
                _typed(entry["call"], str),
                _typed(entry["options"], dict),
                _texts(entry["fingerprint"]),
            )
            if entry["name"] in stored.sound_solvers:
                earlier = definitions.solvers[entry["name"]]
                # A fingerprint of the first release is replaced, even under verify=False.
                verify = (SCHEME in earlier.fingerprint) == (SCHEME in solver.fingerprint)
                solver.check_same(entry["name"], earlier, verify)
            definitions.solvers[_typed(entry["name"], str)] = solver
            stored.solver_order.setdefault(entry["name"])
        case "problem":
            problem = _problem_of(entry)
            if entry["name"] in stored.sound_problems:
                problem.check_same(entry["name"], definitions.problems[entry["name"]], verify=False)
            definitions.problems[entry["name"]] = problem
            stored.problem_order.setdefault(entry["name"])
        case "run":
            run = _run_of(entry, definitions, stored.release)
            if stored.runs.setdefault(run.key, run).error is not None:
                stored.runs[run.key] = run
            if run.error is None:
                stored.sound_solvers.add(run.solver)
                stored.sound_problems.add(run.problem)
        case kind:
            raise ValueError(f"an entry of the unknown kind {kind!r}")


def _problem_of(entry: dict[str, Any]) -> ProblemDefinition:
    """The fields after `max_iter` are not in the journals of the first release."""
    instance = _INSTANCE.fullmatch(entry["name"])
    return ProblemDefinition(
        [[float(low), float(high)] for low, high in entry["bounds"]],
        _optional(entry["optimum"], float),
        _optional(entry["max_evals"], int),
        _optional(entry["max_iter"], int),
        integers=_optional(entry.get("integers"), list),
        x0=_optional(entry.get("x0"), list),
        target=_optional(entry.get("target"), float),
        noisy=_typed(entry.get("noisy", False), bool),
        constraints=_optional(entry.get("constraints"), list),
        equality_tol=_optional(entry.get("equality_tol"), float),
        function=_optional(entry.get("function", instance and instance[1]), str),
        group=_optional(entry.get("group"), str),
    )


def _run_of(entry: dict[str, Any], definitions: Definitions, release: str | None) -> Run:
    problem = definitions.problems[entry["problem"]]
    dim, samples = len(problem.bounds), entry.get("samples")
    draws = _typed(entry.get("draws", 0), int)
    nfev, fun = _unpacked(entry["history_nfev"], "<i8"), _unpacked(entry["history_fun"], "<f8")
    if len(nfev) != len(fun):
        raise ValueError("the two halves of a history differ in length")
    return Run(
        solver=_typed(entry["solver"], str),
        problem=_typed(entry["problem"], str),
        dim=dim,
        seed=_typed(entry["seed"], int),
        f0=_typed(entry["f0"], float),
        nfev=_typed(entry["nfev"], int),
        history_nfev=nfev,
        history_fun=fun,
        seconds=_typed(entry["seconds"], float),
        error=_optional(entry["error"], str),
        optimum=problem.optimum,
        x=None if entry["x"] is None else _unpacked(entry["x"], "<f8"),
        outside=_typed(entry["outside"], int),
        options=definitions.solvers[entry["solver"]].swept,
        function=problem.function,
        group=problem.group,
        target=problem.target,
        noisy=problem.noisy or draws > 0,
        draws=draws,
        release=release,
        samples=None if samples is None else _unpacked(samples, "<f8").reshape(-1, dim + 1),
    )


def _typed(value: object, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        raise TypeError(f"{type(value).__name__} in place of {kind.__name__}")
    if isinstance(value, int) and not 0 <= value < 2**63:
        raise ValueError(f"the count {value} is out of range")
    return value


def _optional(value: object, kind: type[_T]) -> _T | None:
    return None if value is None else _typed(value, kind)


def _texts(mapping: dict[str, object]) -> dict[str, str]:
    return {key: _typed(value, str) for key, value in mapping.items()}


def _packed(array: NDArray[Any], layout: str) -> str:
    return base64.b64encode(array.astype(layout, copy=False).tobytes()).decode()


def _unpacked(text: str, layout: str) -> NDArray[Any]:
    return np.frombuffer(base64.b64decode(text), layout)
