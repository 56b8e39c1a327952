"""Parse delimited text with pandas, once its delimiter and its header have been found."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from essaim.readers import sheets
from essaim.readers.files import check_cells
from essaim.readers.names import holds_words, role_of
from essaim.readers.numbers import USUAL_FAILURES, is_value
from essaim.readers.sheets import SAMPLE, NoTableError, Sheet

SPACES = " "
# So many rows are read as text, to find the header and which columns hold numbers.
_OPENING_ROWS = 2 * SAMPLE
_QUOTED = re.compile(r'"(?<![^,;\t\n ]")[^"]*(?:""[^"]*)*"')
# Before 3.1, pandas' default parser can lose digits.
_EXACT: dict[str, Any] = (
    {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}
)


def read(text: str, decimal: str | None) -> Sheet:
    """The table in `text`, whose cells are parted by tabs, semicolons, commas or else spaces."""
    if "\0" in text:
        raise ValueError("it holds NUL characters; if it is UTF-16 text, give its encoding")
    # A row is a line from here on.
    lines = _QUOTED.sub(lambda cell: cell[0].replace("\n", " "), text).split("\n")
    opening = [line for line in lines[: 4 * SAMPLE] if line.strip()]
    # Decimal commas can make as many numbers as the true delimiter, so the comma loses a tie.
    delimiter = max("\t;,", key=lambda delimiter: _fit(opening, delimiter))
    if _fit(opening, delimiter)[0] or not _fit(opening, SPACES)[0]:
        try:
            return _sheet(lines, delimiter, decimal)
        except NoTableError:
            if _fit(opening, SPACES)[0] <= _fit(opening, delimiter)[0] / 2 or delimiter != ",":
                raise
    return _sheet(lines, SPACES, decimal)


def _pieces(line: str, delimiter: str) -> list[str]:
    """Roughly a line's first cells: enough to judge its delimiter, or whether it is a comment."""
    pieces = line.split(None if delimiter == SPACES else delimiter, SAMPLE)
    return [piece.strip(' \t"') for piece in pieces[:SAMPLE]]


def _fit(lines: list[str], delimiter: str) -> tuple[int, bool]:
    """How many numbers `delimiter` finds in `lines`, and whether it parts any."""
    rows = [cells for line in lines[:SAMPLE] if len(cells := _pieces(line, delimiter)) > 1]
    return sum(is_value(cell) for cells in rows for cell in cells), bool(rows)


def _sheet(lines: list[str], delimiter: str, decimal: str | None) -> Sheet:
    filler = f'{delimiter} \t"\xa0'
    numbers = [number for number, line in enumerate(lines, 1) if line.strip(filler)]
    kept = [lines[number - 1] for number in numbers]
    if delimiter == SPACES:
        top = _header_among_words(kept[:SAMPLE])
        numbers, kept = numbers[top:], [kept[top].removeprefix("# "), *kept[top + 1 :]]
    opening = _rows(kept[:_OPENING_ROWS], numbers, delimiter)
    top = 0 if delimiter == SPACES else sheets.header_place([cells for _, cells in opening])
    header_number, header = opening[top]
    body = [
        (number, line)
        for number, line in zip(numbers, kept, strict=True)
        if number > header_number and not ("# " in line[:3] and _is_comment(line, delimiter))
    ]
    numbers, kept = [number for number, _ in body], [line for _, line in body]
    sizes = _sizes(kept, delimiter)
    if delimiter == SPACES and set(sizes) == {len(header) + 1}:
        header = ["", *header]  # R and pandas write nothing above the names of the rows
    width = sheets.extent(header)
    sheets.check_body(header_number, width, numbers, sizes)
    likely = "," if delimiter == ";" else None
    has_commas = delimiter != "," and any("," in line for line in kept)
    mark = decimal or (likely if has_commas else ".")
    columns = None
    if len(kept) > _OPENING_ROWS and mark is not None and mark != delimiter:
        first = [cells for number, cells in opening if number > header_number]
        columns = _parse(kept, delimiter, max(sizes), _numeric(header[:width], first), mark)
    columns = columns or _parse(kept, delimiter, max(sizes))
    assert columns is not None
    return replace(
        sheets.of_columns(header_number, header, columns, numbers), likely_decimal=likely
    )


def _rows(lines: list[str], numbers: Sequence[int], delimiter: str) -> list[sheets.Row]:
    if not lines:
        raise NoTableError("found no table: the file is empty")
    sizes = _sizes(lines, delimiter)
    rows = zip(*_parse(lines, delimiter, max(sizes)) or (), strict=True)
    return sheets.filled(
        (number, list(cells[:size]))
        for number, cells, size in zip(numbers, rows, sizes, strict=False)
    )


def _sizes(lines: list[str], delimiter: str) -> list[int]:
    """The number of cells in each line, which pandas does not tell."""
    bare = (_QUOTED.sub("q", line) if '"' in line else line for line in lines)
    if delimiter == SPACES:
        return [len(re.findall(r"[^ \t]+", line)) for line in bare]
    return [line.count(delimiter) + 1 for line in bare]


def _is_comment(line: str, delimiter: str) -> bool:
    cells = _pieces(line, delimiter)
    is_marked = line.lstrip('"').startswith("# ")
    return is_marked and (delimiter == SPACES or not any(map(is_value, cells)))


def _header_among_words(lines: list[str]) -> int:
    """Spaces part a title's words too, so the header is the line just above the numbers."""
    rows = [_pieces(_QUOTED.sub("q", line), SPACES) for line in lines]
    numeric = [cells for cells in rows if cells[0] != "#" and any(map(is_value, cells))]
    widths = Counter(map(len, reversed(numeric)))
    for place, cells in enumerate(rows):
        is_data = cells in numeric and len(cells) == widths.most_common(1)[0][0]
        if is_data and not any(map(role_of, cells)):
            if place:
                return place - 1
            break
    raise NoTableError(sheets.NO_HEADER)


def _numeric(header: list[str], rows: list[list[str]]) -> list[int]:
    """The columns that open with numbers, or blanks."""
    return [
        place
        for place, name in enumerate(header)
        if not holds_words(name)
        and all(not cell or is_value(cell) for cells in rows[:5] for cell in cells[place:][:1])
    ]


def _parse(
    lines: list[str], delimiter: str, width: int, numeric: Sequence[int] = (), mark: str = "."
) -> list[Any] | None:
    """Columns of text, and arrays for the `numeric` ones; None if those hold anything unusual."""
    check_cells(width * len(lines))
    words = set(range(width)) - set(numeric)
    failures: Any = dict.fromkeys(numeric, USUAL_FAILURES)
    try:
        frame: pd.DataFrame = pd.read_csv(
            io.BytesIO("\n".join(lines).encode()),
            sep=r"\s+" if delimiter == SPACES else delimiter,
            decimal=mark,
            names=range(width),
            dtype=dict.fromkeys(words, object),
            keep_default_na=False,
            na_values=failures,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            **_EXACT,
        )
    except pd.errors.ParserError as error:
        raise ValueError(f"is a quote left open? ({str(error).strip()})") from None
    if len(frame) != len(lines) or not isinstance(frame.index, pd.RangeIndex):
        raise ValueError("its rows cannot be told apart; is a quote left open?")
    if any(frame.dtypes.iloc[place].kind not in "if" for place in numeric):
        return None
    return [
        [cell.strip() if cell == cell else "" for cell in column.tolist()]
        if place in words
        else column.to_numpy(np.float64)
        for place, column in frame.items()
    ]
