"""Parse delimited text with pandas, once its delimiter and its header have been found."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, islice, repeat, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from essaim.profiles.names import holds_words, role_of
from essaim.readers import sheets
from essaim.readers.files import check_cells
from essaim.readers.numbers import FAILURE_WORDS, USUAL_FAILURES, is_value
from essaim.readers.sheets import SAMPLE, NoTableError, Sheet

SPACES = " "
# So many rows are read as text, to find the header and which columns hold numbers.
_OPENING_ROWS = SAMPLE
_ROWS_JUDGED = 20
_RULED = "-+|: \t"
_WORD = re.compile(r"[^ \t]+")
_QUOTED = re.compile(r'"(?<![^,;\t\n ]")[^"]*(?:""[^"]*)*"')
_MEAN_AND_DEVIATION = re.compile(r"\d ?(±|\+/-) ?\d")
_RESTORED = str.maketrans("\r\uffff", "\n\0")
_NOT_NUMBERS = USUAL_FAILURES + [
    case(word) for word in FAILURE_WORDS for case in (str.lower, str.upper, str.capitalize)
]
# Before 3.1, pandas' default parser can lose digits.
_EXACT: dict[str, Any] = (
    {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}
)


def read(text: str, decimal: str | None) -> Sheet:
    """The table in `text`, parted by tabs, semicolons, bars, commas or else spaces."""
    # From here on a row is a line, and nothing ends a string in C. `_parse` puts both back.
    if '"' in text and "\n" in "".join(_QUOTED.findall(text)):
        text = _QUOTED.sub(lambda cell: cell[0].replace("\n", "\r"), text)
    lines = text.replace("\0", "\uffff").split("\n")
    opening = [line for line in lines[:SAMPLE] if line.strip()]
    fits = {delimiter: _fit(opening, delimiter) for delimiter in "\t;|,"}
    # Decimal commas can make as many numbers as the true delimiter, so the comma loses a tie.
    delimiter = max(fits, key=fits.__getitem__)
    numbers, by_spaces = fits[delimiter][0], _fit(opening, SPACES)[0]
    if not numbers and _MEAN_AND_DEVIATION.search("".join(opening[-2:])):
        raise ValueError("its cells hold a mean ± a deviation; keep one number in each")
    if numbers or not by_spaces:
        try:
            return _sheet(lines, delimiter, decimal)
        except NoTableError:  # commas may be the decimal marks of a table parted by spaces
            if by_spaces <= numbers / 2 or delimiter != ",":
                raise
    return _sheet(lines, SPACES, decimal)


def _pieces(line: str, delimiter: str) -> list[str]:
    """Roughly a line's first cells: enough to judge its delimiter, or whether it is a comment."""
    pieces = line.split(None if delimiter == SPACES else delimiter, SAMPLE)
    return [piece.strip(' \t"') for piece in pieces[:SAMPLE]]


def _fit(lines: list[str], delimiter: str) -> tuple[int, bool]:
    """How many numbers `delimiter` finds in `lines`, and whether it parts any."""
    rows = [cells for line in lines if len(cells := _pieces(line, delimiter)) > 1][:_ROWS_JUDGED]
    return sum(is_value(cell) for cells in rows for cell in cells), bool(rows)


def _sheet(lines: list[str], delimiter: str, decimal: str | None) -> Sheet:
    filler = f'{delimiter} \t"\xa0'
    numbers = [
        number
        for number, line in enumerate(lines, 1)
        if line.strip(filler) and not (line[0] in _RULED and _is_rule(line))
    ]
    kept = [lines[number - 1] for number in numbers]
    if delimiter == SPACES:
        top = _header_among_words(kept[:SAMPLE])
        numbers, kept = numbers[top:], [kept[top].removeprefix("# "), *kept[top + 1 :]]
    opening = _rows(kept[:_OPENING_ROWS], numbers, delimiter)
    top = 0 if delimiter == SPACES else sheets.header_place([cells for _, cells in opening])
    header_number, header = opening[top]
    start = numbers.index(header_number) + 1
    numbers, kept = numbers[start:], kept[start:]
    if any("#" in line for line in kept):
        rows = [not _is_comment(line, delimiter) for line in kept]
        numbers, kept = list(compress(numbers, rows)), list(compress(kept, rows))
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
    bare = [_QUOTED.sub("q", line) if '"' in line else line for line in lines]
    if delimiter == SPACES:
        return [len(_WORD.findall(line)) for line in bare]
    return [count + 1 for count in map(str.count, bare, repeat(delimiter))]


def _is_rule(line: str) -> bool:
    return not line.strip(_RULED) and "---" in line


def _is_comment(line: str, delimiter: str) -> bool:
    is_marked = line.lstrip('" ').startswith("# ")
    return is_marked and (delimiter == SPACES or not any(map(is_value, _pieces(line, delimiter))))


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
        for place, (name, *cells) in enumerate(islice(zip_longest(header, *rows[:5]), len(header)))
        if not holds_words(name) and all(not cell or is_value(cell) for cell in cells)
    ]


def _parse(
    lines: list[str], delimiter: str, width: int, numeric: Sequence[int] = (), mark: str = "."
) -> list[Any] | None:
    """Columns of text, and arrays for the `numeric` ones; None if those hold anything unusual."""
    check_cells(width * len(lines))
    text = "\n".join(lines)
    is_escaped = "\r" in text or "\uffff" in text
    if not (numeric or is_escaped or '"' in text):  # pandas takes 0.1 ms for each column
        rows = [_WORD.findall(it) if delimiter == SPACES else it.split(delimiter) for it in lines]
        return [list(map(str.strip, cells)) for cells in zip_longest(*rows, fillvalue="")]
    words = set(range(width)) - set(numeric)
    failures: Any = dict.fromkeys(numeric, _NOT_NUMBERS)
    try:
        frame: pd.DataFrame = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=r"\s+" if delimiter == SPACES else delimiter,
            decimal=mark,
            names=range(width),
            dtype=dict.fromkeys(words, object),
            keep_default_na=False,
            na_values=failures,
            na_filter=bool(numeric),
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            **_EXACT,
        )
    except pd.errors.ParserError as error:
        raise ValueError(f"is a quote left open? ({str(error).strip()})") from None
    if len(frame) != len(lines) or not isinstance(frame.index, pd.RangeIndex):
        raise ValueError("its rows cannot be told apart; is a quote left open?")
    kinds = [dtype.kind for dtype in frame.dtypes]
    if any(kinds[place] not in "if" for place in numeric):
        return None
    if is_escaped:
        for place in words:
            frame[place] = frame[place].str.translate(_RESTORED)
    return [
        list(map(str.strip, column.tolist())) if place in words else column.to_numpy(np.float64)
        for place, column in frame.items()
    ]
