"""Write a table as CSV, Markdown, LaTeX or plain text, keeping users' words as text.

CSV is for programs and holds every digit. The others are for readers and hold four.
"""

import re
from collections.abc import Callable
from numbers import Integral, Real
from os import PathLike
from pathlib import Path

import pandas as pd

from essaim.export import layout, paper
from essaim.export.latex import escaped

# A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_HEADINGS = {
    "beats_next": "Ahead of the next",
    "dim": "Dimension",
    "effect": "Chance that the first wins",
    "ert": "Evaluations to succeed",
    "errors": "Crashes",
    "gap_to": "Optimum",
    "nfev": "Evaluations",
    "pvalue": "p",
    "pvalue_holm": "p, corrected",
    "q1": "Lower quartile",
    "q3": "Upper quartile",
    "std": "Deviation",
}
_MOST_LABELS = 3
_MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]<>|$~&]|(?<![^\W_])_|_(?![^\W_])")


class Cells:
    """A table as text: its `header`, its `rows`, and which columns are `numeric`.

    `bold` holds the row and column of each best cell of a paper's table.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        is_paper = isinstance(table, paper.PaperTable)
        self.bold = set()
        if isinstance(table, paper.PaperTable):
            self.bold = {(row, column + 1) for row, column in table.best_cells()}
            table = table.with_totals(str)
        flat = _with_index_as_columns(table)
        self.header = [_shown(name) for name in flat.columns]
        self.numeric = [pd.api.types.is_numeric_dtype(dtype) for dtype in flat.dtypes]
        if is_paper:
            self.numeric[1:] = [True] * len(table.columns)
        self.rows = [[_shown(cell) for cell in row] for row in flat.itertuples(False, None)]

    def aligned(self, escape: Callable[[str], str] = str, bold: str = "*{}") -> list[list[str]]:
        """The header and the rows, escaped and padded: numbers to the right, words to the left."""
        lines = [[escape(cell) for cell in line] for line in [self.header, *self.rows]]
        for row, column in self.bold:
            lines[row + 1][column] = bold.format(lines[row + 1][column])
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        return [
            [
                cell.rjust(width) if numeric else cell.ljust(width)
                for cell, width, numeric in zip(line, widths, self.numeric, strict=True)
            ]
            for line in lines
        ]


def export(table: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write `table` in the format that the suffix of `path` names."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"cannot tell the format of {path}: end it in .csv, .md or .tex")
    path.write_text(FORMATS[path.suffix.lower()](table), encoding="utf-8")


def to_csv(table: pd.DataFrame) -> str:
    """Text that looks like a formula follows an apostrophe, a spreadsheet's mark for text."""
    flat = _with_index_as_columns(table).astype(object)
    return flat.map(_inert).rename(columns=_inert).to_csv(index=False, lineterminator="\n")


def to_markdown(table: pd.DataFrame) -> str:
    cells = Cells(table)
    header, *rows = cells.aligned(
        lambda text: _MARKDOWN_MARKUP.sub(_markdown_escape, text), "**{}**"
    )
    rule = [
        "-" * (len(title) - 1) + (":" if numeric else "-")
        for title, numeric in zip(header, cells.numeric, strict=True)
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, rule, *rows])


def to_latex(table: pd.DataFrame) -> str:
    """One `tabular`, or as many as it takes for each to fit the page. It needs no package."""
    if isinstance(table, paper.PaperTable):
        return paper.to_latex(table)
    cells = Cells(table)
    columns = "".join("r" if numeric else "l" for numeric in cells.numeric)
    if not layout.fits_as_it_is([cells.header, *cells.rows]):
        # The index names a row; or, if it only counts them, the first columns of words do.
        labels = len(columns) - len(table.columns)
        labels = labels or min(len(columns) - len(columns.lstrip("l")), _MOST_LABELS)
        longest = layout.LONGEST_LABEL
        texts = [[layout.wrapped(cell, longest) for cell in row] for row in cells.rows]
        return layout.Layout(cells.header, texts, columns, labels).written()
    header, *rows = (" & ".join(line) + r" \\" for line in cells.aligned(escaped))
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def to_text(table: pd.DataFrame) -> str:
    return "\n".join("  ".join(line).rstrip() for line in Cells(table).aligned())


def in_words(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with headings for readers, in place of the names that programs use."""

    def heading(name: object) -> object:
        return (
            _HEADINGS.get(name, name.replace("_", " ").capitalize())
            if isinstance(name, str)
            else name
        )

    return table.rename(columns=heading).rename_axis([*map(heading, table.index.names)])


FORMATS = {".csv": to_csv, ".md": to_markdown, ".tex": to_latex}
"""What `export` writes, by suffix."""


def _with_index_as_columns(table: pd.DataFrame) -> pd.DataFrame:
    numbers_only = table.index.names == [None] and pd.api.types.is_integer_dtype(table.index)
    return table.reset_index(drop=numbers_only, allow_duplicates=True)


def _shown(cell: object) -> str:
    if cell is None or cell is pd.NA or cell != cell:
        return ""
    if isinstance(cell, Real) and not isinstance(cell, Integral):
        number = float(cell)
        return f"{number:.0f}" if 1e4 <= abs(number) < 1e7 else f"{number:.4g}"
    return " ".join(str(cell).splitlines())


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def _markdown_escape(match: re.Match[str]) -> str:
    # Not every dialect lets a backslash escape these, but all read character references.
    character = match[0]
    entities = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "$": "&#36;", "~": "&#126;"}
    return entities.get(character, "\\" + character)
