"""Find the table in a delimited text or a workbook: its header, and the cells under it as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from essaim.readers.files import check_cells
from essaim.readers.numbers import is_value

Row = tuple[int, list[str]]
"""A row's number, as an editor or a spreadsheet shows it, and its cells."""

_SPELLINGS = {
    "problem": "problem problems problemname prob name function func",
    "instance": "instance",
    "n": "n dim dims dimension nvar",
    "seed": "seed run rep repetition trial",
    "f0": "f0 fx0",
    "reference": "reference optimum fopt fstar f* fl",
    "solver": "solver solvername algorithm algo alg method optimiser optimizer",
}
_ROLES = {word: role for role, words in _SPELLINGS.items() for word in words.split()}
# The header and the delimiter are looked for in this many rows, and cells of each.
_SAMPLE = 50
_SAMPLE_CHARACTERS = 50_000


@dataclass(frozen=True)
class Grid:
    """A table as text: a column of cells under each of `names`.

    A column that holds nothing but plain numbers may already be an array of them.
    """

    names: list[str]
    columns: list[Any]
    row_numbers: Sequence[int]
    likely_decimal: str | None


class _NoTableError(ValueError):
    """Nothing here looks like a header over rows of numbers."""


def role_of(name: str) -> str | None:
    """What a column so named says of a run, such as "problem" or "f0"; None for results."""
    return _ROLES.get(re.sub(r"[\s_()]", "", name.lower()))


def delimiter_of(text: str) -> str:
    """Whichever of the tab, the semicolon and the comma parts the cells of `text`."""
    opening = text[:_SAMPLE_CHARACTERS]
    # Decimal commas can make as many numbers as the true delimiter, so the comma loses a tie.
    rivals = [delimiter for delimiter in "\t;" if delimiter in opening]
    return max([*rivals, ","], key=lambda delimiter: _fit(opening, delimiter)) if rivals else ","


def from_text(text: str, delimiter: str) -> Grid:
    """The table in delimited `text`."""
    rows = _filled(_split(text, delimiter))
    return _grid(rows, ragged=False, likely_decimal="," if delimiter == ";" else None)


def from_sheets(sheets: Iterable[Iterable[Row]]) -> Grid:
    """The table on the first of a workbook's `sheets` that has one."""
    for rows in sheets:
        with suppress(_NoTableError):
            return _grid(_filled(rows), ragged=True, likely_decimal=None)
    raise ValueError("no sheet has a header of two or more columns with rows under it")


def _split(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from enumerate(reader, start=1)
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}; is a quote left open?") from None


def _fit(text: str, delimiter: str) -> tuple[int, bool]:
    """How many numbers `delimiter` finds at the top of `text`, and whether it parts any row."""
    try:
        sample = islice(_split(text, delimiter), 4 * _SAMPLE)
        rows = [cells[:_SAMPLE] for _, cells in sample if len(cells) > 1][:_SAMPLE]
    except ValueError:
        return 0, False
    return sum(is_value(cell.strip()) for cells in rows for cell in cells), bool(rows)


def _filled(rows: Iterable[Row]) -> list[Row]:
    """The rows that are neither blank nor a comment, with no spaces round their cells."""
    kept = []
    count = 0
    for number, cells in rows:
        count += len(cells) or 1
        check_cells(count)
        cells = list(map(str.strip, cells))
        if not any(cells):
            continue
        if cells[0].startswith("# ") and not any(map(is_value, cells)):
            if not any(cells[1:]):
                continue
            cells[0] = cells[0][2:]  # numpy.savetxt writes its header as a comment
        kept.append((number, cells))
    return kept


def _grid(rows: list[Row], ragged: bool, likely_decimal: str | None) -> Grid:
    """Cut the table out of `rows`. Only if `ragged` may a row end before the last named column."""
    top = _header_place([cells for _, cells in rows[:_SAMPLE]])
    header, body = rows[top][1], rows[top + 1 :]
    if not body:
        raise _NoTableError("there are no rows under the header")
    width = _extent(header)
    check_cells(width * len(body))
    flat: list[str] = []
    for number, cells in body:
        if len(cells) != width:
            if any(cells[width:]) or (len(cells) < width and not ragged):
                raise ValueError(
                    f"row {number} has {max(_extent(cells), min(len(cells), width))} cells, "
                    f"but the header in row {rows[top][0]} has {width}"
                )
            cells = cells[:width] + [""] * (width - len(cells))
        flat += cells
    used = [place for place in range(width) if header[place] or any(flat[place::width])]
    return Grid(
        [" ".join(header[place].split()) for place in used],
        [flat[place::width] for place in used],
        [number for number, _ in body],
        likely_decimal,
    )


def _header_place(rows: list[list[str]]) -> int:
    """Of the rows above the first of data, that with the most known names, then the fullest."""
    widths = Counter(_extent(cells) for cells in rows if _extent(cells) > 1)
    if not widths:
        raise _NoTableError("found no table with two or more columns, parted by ',' ';' or tabs")
    usual = max(widths, key=lambda width: (widths[width], width))
    scores: dict[int, tuple[int, int]] = {}
    for place, cells in enumerate(rows):
        known = len({role_of(cell) for cell in cells} - {None})
        has_values = any(map(is_value, cells))
        # Solvers may be named by numbers, but a problem too may be named like a column.
        if has_values and (not known or any(score[0] for score in scores.values())):
            if _extent(cells) >= usual:
                break
        elif _extent(cells) > 1:
            trusted = _extent(cells) >= usual and not (has_values and scores)
            # The first cell of a header is often blank, above the problems' names.
            scores[place] = (known if trusted else 0, sum(map(bool, cells[1:])))
    if not scores:
        raise _NoTableError("found no header: a row above the numbers must name the columns")
    return max(scores, key=scores.__getitem__)


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1]), 0)
