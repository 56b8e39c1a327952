"""A table of problems by solvers whose best cells are bold, and its LaTeX, which fits a page."""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from essaim.export.latex import escaped

BETTER, SIMILAR, WORSE = MARKS = "+", "=", "\N{MINUS SIGN}"

# In points, for \footnotesize in the article class, whose text is narrower than most journals'.
_TEXT_WIDTH, _CHARACTER_WIDTH, _CAPITAL_WIDTH, _COLUMN_GAP = 345, 4.3, 6.8, 6
_WIDTHS = (
    dict.fromkeys(" .,-il", 2.9) | dict.fromkeys("mwMW%&", 8.8) | dict.fromkeys([*MARKS, "±"], 6.7)
)
_BOLD = 1.16
_LINES_A_PAGE = 49
_LONGEST_NAME, _LONGEST_LABEL = 12, 22


class Entry(str):
    """The text of a cell, which knows if it is the `best` of its row, and its `mark`, if any."""

    best = False
    mark = ""

    @classmethod
    def of(cls, numbers: str, best: bool = False, mark: str = "") -> Self:
        entry = cls(f"{numbers} {mark}".rstrip())
        entry.best, entry.mark = best, mark
        return entry


class PaperTable(pd.DataFrame):
    """A `DataFrame` of text, as `Study.table` returns it.

    Wherever it is shown, the best of each row is bold, or starred in plain text, and a last row
    counts the marks.
    """

    @property
    def _constructor(self) -> type[Self]:
        return type(self)

    def best_cells(self) -> set[tuple[int, int]]:
        """The row and the column of each."""
        cells = np.ndenumerate(self.to_numpy(object))
        return {(row, column) for (row, column), cell in cells if getattr(cell, "best", False)}

    def with_totals(self, bold: Callable[[str], str], escape: Callable[[str], str] = str) -> Any:
        """A plain `DataFrame` of the cells, as `escape` and `bold` write them, and the counts."""

        def written(cell: object) -> str:
            text = escape(str(cell))
            return bold(text) if getattr(cell, "best", False) else text

        rows = [list(map(written, row)) for row in self.to_numpy(object)]
        labels = [escape(str(label)) for label in self.index]
        counts = [Counter(getattr(c, "mark", "") for c in cells) for cells in self.to_numpy().T]
        if any(count[mark] for count in counts for mark in MARKS):
            totals = ("/".join(str(count[mark]) for mark in MARKS) for count in counts)
            rows.append(["" if total == "0/0/0" else total for total in totals])
            labels.append(escape("/".join(MARKS)))
        index = pd.Index(labels, name=self.index.name)
        return pd.DataFrame(rows, index, [escape(str(name)) for name in self.columns], object)

    def __repr__(self) -> str:
        return str(self.with_totals("*{}".format).to_string())

    def _repr_html_(self) -> str:
        return str(self.with_totals("<b>{}</b>".format, html.escape).to_html(escape=False))

    def to_latex(self, buf: Any = None, **options: Any) -> Any:
        """As `Study.export` writes it. With any of pandas' options, it is pandas' own."""
        if options:
            return super().to_latex(buf, **options)
        if buf is None:
            return to_latex(self)
        Path(buf).write_text(to_latex(self), encoding="utf-8")
        return None


def to_latex(table: PaperTable) -> str:
    """One `tabular`, or as many as it takes for each to fit the page. It needs no package."""
    plain = table.with_totals(str)
    labels = [_wrapped(label, _LONGEST_LABEL) for label in [plain.index.name or "", *plain.index]]
    names = [_wrapped(name, _LONGEST_NAME) for name in plain.columns]
    room = _TEXT_WIDTH - _COLUMN_GAP - max(_width(line) for label in labels for line in label)
    best = table.best_cells()
    cells = [[[text] for text in row] for row in plain.to_numpy()]
    if sum(_widths(names, cells, best)) > room:  # each deviation then goes under its mean
        cells = [[_in_two_lines(text) for text in row] for row in plain.to_numpy()]
    heights = [max(map(len, [label, *row])) for label, row in zip(labels[1:], cells, strict=True)]

    def line(row: int, columns: list[int]) -> str:
        written = [_stacked(labels[row + 1], "l", heights[row])]
        for column in columns:
            cell = _stacked(cells[row][column], "r", heights[row], _numbers)
            written.append(rf"{{\boldmath\textbf{{{cell}}}}}" if (row, column) in best else cell)
        end = r" \\" if heights[row] == 1 else r" \\[1pt]"
        return "\\hline\n" * (row == len(table)) + " & ".join(written) + end

    lines = [rf"\par\begingroup\footnotesize\setlength{{\tabcolsep}}{{{_COLUMN_GAP / 2:g}pt}}"]
    for columns in _runs_that_fit(_widths(names, cells, best), room):
        header = [_stacked(labels[0], "l"), *(_stacked(names[c], "r") for c in columns)]
        for rows in _runs_that_fit(heights, _LINES_A_PAGE):
            lines += [rf"\noindent\begin{{tabular}}{{l{'r' * len(columns)}}}", r"\hline"]
            lines += [" & ".join(header) + r" \\", r"\hline", *(line(row, columns) for row in rows)]
            lines += [r"\hline", r"\end{tabular}\par\medskip"]
    return "\n".join([*lines, r"\endgroup", ""])


def _in_two_lines(cell: str) -> list[str]:
    mean, _, rest = cell.partition(" ± ")
    deviation, _, mark = rest.partition(" ")
    return [f"{mean} {mark}".rstrip(), f"± {deviation}"] if deviation else [cell]


def _numbers(cell: str) -> str:
    """A plus and an equals sign are set as mathematics, as wide as the minus."""
    return re.sub(r" ([+=])$", r" $\1$", escaped(cell)).replace(r"$\pm$ ", r"$\pm$\,")


def _widths(
    names: list[list[str]], cells: list[list[list[str]]], best: set[tuple[int, int]]
) -> list[float]:
    widths = [max(map(_width, name)) for name in names]
    for row, entries in enumerate(cells):
        for column, lines in enumerate(entries):
            width = max(map(_width, lines)) * (_BOLD if (row, column) in best else 1)
            widths[column] = max(widths[column], width)
    return [width + _COLUMN_GAP for width in widths]


def _width(text: str) -> float:
    return sum(_WIDTHS.get(c, _CAPITAL_WIDTH if c.isupper() else _CHARACTER_WIDTH) for c in text)


def _wrapped(text: str, width: int) -> list[str]:
    """In lines, broken if possible after a space, a hyphen, an underscore or an equals sign."""
    lines = [""]
    for word in re.findall(rf"[^ _=-]{{0,{2 * width}}}[ _=-]?", text):
        if lines[-1] and len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return [line.strip() for line in lines if line.strip()] or [""]


def _stacked(
    lines: list[str], side: str, height: int = 1, written: Callable[[str], str] = escaped
) -> str:
    """The lines one under another, at the top of a box of `height` lines."""
    lines = [*map(written, lines), *[""] * (height - len(lines))]
    if len(lines) == 1:
        return lines[0]
    text = r"\\[-3pt]".join(rf"\strut {line}" for line in lines)
    return rf"\shortstack[{side}]{{{text}}}"


def _runs_that_fit(sizes: Sequence[float], room: float) -> Iterator[list[int]]:
    """The places of `sizes`, in order, in runs whose sum is within `room`."""
    run: list[int] = []
    used = 0.0
    for place, size in enumerate(sizes):
        if run and used + size > room:
            yield run
            run, used = [], 0.0
        run.append(place)
        used += size
    yield run
