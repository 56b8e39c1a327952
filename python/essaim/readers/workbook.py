"""Read an xlsx workbook's cells as the text that a CSV file would hold."""

import io
import warnings
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from essaim._extra import require_analysis
from essaim.readers.files import MAX_TABLE_BYTES, check_cells, check_size
from essaim.readers.sheets import Row


def sheets(path: Path, name: str | None, decimal: str) -> Iterator[list[Row]]:
    """The rows of the sheet so named, or of each visible sheet in turn."""
    require_analysis("openpyxl")
    check_size(path.stat().st_size, MAX_TABLE_BYTES)
    content = path.read_bytes()
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            check_size(sum(part.file_size for part in archive.infolist()), MAX_TABLE_BYTES)
        book = _load(content, results=False)
        if name is not None and name not in book.sheetnames:
            raise ValueError(f"it has no sheet {name!r}, only {', '.join(book.sheetnames)}")
        for sheet in book.worksheets:
            if sheet.title == name or (name is None and sheet.sheet_state == "visible"):
                yield _rows(content, sheet, decimal)
    except ValueError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part makes it raise
        raise ValueError(f"it is not a readable xlsx workbook ({error})") from error


def _rows(content: bytes, sheet: Any, decimal: str) -> list[Row]:
    rows = _values(sheet)
    results: Any = repeat(None)
    if any(_is_formula(value) for row in rows for value in row):
        results = _values(_load(content, results=True)[sheet.title])
    texts = []
    for number, (row, computed) in enumerate(zip(rows, results, strict=False), start=1):
        cells = row if computed is None else map(_result, row, computed)
        texts.append((number, [_text(value, decimal) for value in cells]))
    return texts


def _load(content: bytes, results: bool) -> Any:
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        return load_workbook(io.BytesIO(content), read_only=True, data_only=results)


def _values(sheet: Any) -> list[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs store wrong ones, which would cut the table short
    rows = []
    count = 0
    with warnings.catch_warnings(action="ignore"):
        for row in sheet.values:
            count += len(row) or 1
            check_cells(count)
            rows.append(row)
    return rows


def _is_formula(value: object) -> bool:
    return value.startswith("=") if isinstance(value, str) else hasattr(value, "ref")


def _result(written: object, computed: object) -> object:
    """A formula that was never calculated stays as it is, rather than pass for a failure."""
    return written if computed is None else computed


def _text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    return "" if value is None else str(value)
