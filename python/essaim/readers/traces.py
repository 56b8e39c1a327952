"""What the logs of IOHprofiler and COCO share: data files with a header line above each run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from essaim.arrays import Floats
from essaim.readers.files import MAX_LOG_BYTES, naming, read_text

Trace = Floats
"""The logged evaluations of one run, `(n, 2)`: each one's number, from 1, and its value."""


@dataclass(frozen=True)
class LoggedRun:
    """One run as its log tells it, turned into minimisation."""

    solver: str
    function: str
    dim: int
    instance: int
    nfev: int
    optimum: float | None
    trace: Trace
    group: str | None = None


def read_traces(path: Path, header: str, columns: Sequence[int]) -> list[Trace]:
    """The trace under each line that starts with `header`.

    The last of `columns` has the values, and the others add up to the evaluations.
    """
    with naming(path):
        text = read_text(path, MAX_LOG_BYTES).replace(" None", " inf")  # as ioh writes it
        before, *blocks = re.split(f"\n{re.escape(header)}.*", "\n" + text)
        if before.strip():
            raise ValueError(f"it does not open with a header line that starts with {header!r}")
        traces = []
        line = before.count("\n") + 1
        for block in blocks:
            lines = block.split("\n")  # the first is what is left of the header line
            traces.append(_trace(lines, line, columns))
            line += len(lines)
        return traces


def whole_number(given: object, what: str) -> int:
    """A count from a log's index."""
    if not re.fullmatch(r"\d{1,15}", str(given), re.ASCII):
        raise ValueError(f"{what} must be a whole number, not {str(given)[:40]!r}")
    return int(str(given))


def _trace(lines: list[str], first_line: int, columns: Sequence[int]) -> Trace:
    try:
        return _parse(lines, columns)
    except ValueError:
        # Halve the range until one line is left: NumPy's own message does not count blank lines.
        while len(lines) > 1:
            half = len(lines) // 2
            try:
                _parse(lines[:half], columns)
                lines, first_line = lines[half:], first_line + half
            except ValueError:
                lines = lines[:half]
        raise ValueError(
            f"line {first_line} must have an evaluation's number in column 1 and its value in "
            f"column {columns[-1] + 1}, but reads {lines[0][:60]!r}"
        ) from None


def _parse(lines: list[str], columns: Sequence[int]) -> Trace:
    if not any(map(str.strip, lines)):
        return np.empty((0, 2))
    trace = np.loadtxt(lines, usecols=columns, comments=None, ndmin=2)
    counts = trace[:, :-1].sum(axis=1)
    if not ((counts >= 1) & (counts < 1e15) & (counts == np.floor(counts))).all():
        raise ValueError
    return np.column_stack([counts, trace[:, -1]])
