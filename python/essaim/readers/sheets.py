"""Find the table among the rows of a text or a workbook: its header, and the cells under it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from essaim.profiles.names import role_of
from essaim.readers.files import check_cells
from essaim.readers.numbers import is_value

Row = tuple[int, list[str]]
"""A row's number, as an editor or a spreadsheet shows it, and its cells."""

SAMPLE = 50
"""The header and the delimiter are looked for in this many rows, and cells of each."""
NO_HEADER = (
    "found no header: a row above the numbers must name the columns. read_logs reads the results "
    "of a CEC competition, from files named SOLVER_FUNCTION_DIMENSION.txt"
)


@dataclass(frozen=True)
class Sheet:
    """A column of text under each of `names`. One of plain numbers may already be an array."""

    names: list[str]
    columns: list[Any]
    row_numbers: Sequence[int]
    likely_decimal: str | None = None
    is_workbook: bool = False

    def where(self, row: int, column: int) -> str:
        return f"row {self.row_numbers[row]}, column {self.names[column]!r}"


class NoTableError(ValueError):
    """Nothing here looks like a header over rows of numbers."""


def of_workbook(sheets: Iterable[Iterable[Row]]) -> Sheet:
    """The table on the first of a workbook's `sheets` that has one."""
    for given in sheets:
        with suppress(NoTableError):
            rows = filled(given)
            top = header_place([cells for _, cells in rows])
            (number, header), body = rows[top], rows[top + 1 :]
            numbers = [number for number, _ in body]
            widest = max(extent(cells) for _, cells in rows[top:])
            check_body(number, widest, numbers, [])
            cut = [(cells + [""] * widest)[:widest] for _, cells in body]
            columns = [list(column) for column in zip(*cut, strict=True)]
            return replace(of_columns(number, header, columns, numbers), is_workbook=True)
    raise ValueError("no sheet has a header of two or more columns with rows under it")


def filled(rows: Iterable[Row]) -> list[Row]:
    """The rows that are neither blank nor a comment, with no spaces round their cells."""
    kept = []
    for number, given in rows:
        cells = list(map(str.strip, given))
        if not any(cells):
            continue
        if cells[0].startswith("# ") and not any(map(is_value, cells)):
            if not any(cells[1:]):
                continue
            cells[0] = cells[0][2:]  # numpy.savetxt writes its header as a comment
        kept.append((number, cells))
    return kept


def check_body(header_row: int, width: int, numbers: Sequence[int], sizes: Sequence[int]) -> None:
    """Refuse a table with no rows, too many, or one of whose `sizes` shows that it is cut short."""
    if not numbers:
        raise NoTableError("there are no rows under the header")
    check_cells(width * len(numbers))
    if min(sizes, default=width) < width:
        number, size = next(
            (n, size) for n, size in zip(numbers, sizes, strict=True) if size < width
        )
        raise ValueError(_misfit(number, size, header_row, width))


def of_columns(
    header_row: int, header: list[str], columns: list[Any], numbers: Sequence[int]
) -> Sheet:
    width = extent(header)
    for number, cells in zip(numbers, zip(*columns[width:], strict=True), strict=False):
        if any(cells):
            raise ValueError(_misfit(number, width + extent(cells), header_row, width))
    pairs = zip_longest(header[:width], columns[:width])
    used = [(" ".join(name.split()), column) for name, column in pairs if name or any(column)]
    return Sheet([name for name, _ in used], [column for _, column in used], numbers)


def header_place(rows: list[list[str]]) -> int:
    """Of the rows above the first of data, that with the most known names, then the fullest."""
    rows = rows[:SAMPLE]
    widths = Counter(extent(cells) for cells in rows if extent(cells) > 1)
    if not widths:
        raise NoTableError("found no table with two or more columns")
    usual = max(widths, key=lambda width: (widths[width], width))
    scores: dict[int, tuple[int, int]] = {}
    for place, cells in enumerate(rows):
        known = len({role_of(cell) for cell in cells} - {None})
        has_values = any(map(is_value, cells))
        # Solvers may be named by numbers, but a problem too may be named like a column.
        if has_values and (not known or any(score[0] for score in scores.values())):
            if extent(cells) >= usual:
                break
        elif extent(cells) > 1:
            trusted = extent(cells) >= usual and not (has_values and scores)
            # The first cell of a header is often blank, above the problems' names.
            scores[place] = (known if trusted else 0, sum(map(bool, cells[1:])))
    if not scores:
        raise NoTableError(NO_HEADER)
    return max(scores, key=scores.__getitem__)


def extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1]), 0)


def _misfit(row: int, cells: int, header_row: int, width: int) -> str:
    return f"row {row} has {cells} cells, but the header in row {header_row} has {width}"
