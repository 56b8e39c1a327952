"""A short cut for large tables as programs write them: let pandas' parser read the numbers.

It declines whatever it might read differently from `grid`, such as quotes, comments, gaps between
rows and unusual numbers, so every rule and every error message stays in one place.
"""

import io
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from essaim.profiles.table import FACTS
from essaim.readers import grid
from essaim.readers.files import check_cells
from essaim.readers.numbers import USUAL_FAILURES, is_value

_OPENING_LINES = 100
# Before 3.1, pandas' default parser can lose digits.
_EXACT: dict[str, Any] = (
    {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}
)


def from_text(text: str, delimiter: str, decimal: str | None) -> grid.Grid | None:
    """What `grid.from_text` would find, with plain numbers already parsed, or else None."""
    if any(character in text for character in '"#\0'):
        return None
    lines = text.rstrip("\n").split("\n")
    if len(lines) <= _OPENING_LINES:
        return None
    try:
        opening = grid.from_text("\n".join(lines[:_OPENING_LINES]), delimiter)
    except ValueError:
        return None
    first = opening.row_numbers[0]
    lines = lines[first - 1 :]
    if set(map(str.count, lines, repeat(delimiter))) != {len(opening.names) - 1}:
        return None
    check_cells(len(lines) * len(opening.names))
    body = "\n".join(lines)
    mark = decimal or (opening.likely_decimal if delimiter != "," and "," in body else ".")
    if mark is None or mark == delimiter:
        return None
    columns = _columns(body, delimiter, mark, opening)
    if columns is None or len(columns[0]) != len(lines):
        return None
    return replace(opening, columns=columns, row_numbers=range(first, first + len(lines)))


def _columns(body: str, delimiter: str, mark: str, opening: grid.Grid) -> list[Any] | None:
    places = range(len(opening.names))
    numeric = [place for place in places if _holds_numbers(opening, place)]
    words = set(places) - set(numeric)
    failures: Any = dict.fromkeys(numeric, USUAL_FAILURES)
    frame: pd.DataFrame = pd.read_csv(
        io.BytesIO(body.encode()),
        sep=delimiter,
        decimal=mark,
        header=None,
        dtype=dict.fromkeys(words, object),
        keep_default_na=False,
        na_values=failures,
        low_memory=False,
        **_EXACT,
    )
    if any(frame[place].dtype.kind not in "if" for place in numeric):
        return None
    columns: list[Any] = [
        list(map(str.strip, column.tolist())) if place in words else column.to_numpy(np.float64)
        for place, column in frame.items()
    ]
    # A row with neither a name nor a number may be blank, and so no problem at all.
    has_name = 0 in words and all(columns[0])
    return columns if has_name or frame[numeric].notna().any(axis=1).all() else None


def _holds_numbers(opening: grid.Grid, place: int) -> bool:
    role = grid.role_of(opening.names[place])
    if role is not None:
        return role in FACTS
    cell = opening.columns[place][0]
    return place > 0 and (not cell or is_value(cell))  # the first column may name the problems
