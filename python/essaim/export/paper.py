"""A table of problems by solvers whose best cells are bold, and its LaTeX, which fits a page."""

import html
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import pandas as pd

from essaim.export.latex import escaped

BETTER, SIMILAR, WORSE = MARKS = "+", "=", "\N{MINUS SIGN}"

# In points, for \footnotesize in the article class, whose text is narrower than most journals'.
_TEXT_WIDTH, _CHARACTER_WIDTH, _CAPITAL_WIDTH, _COLUMN_GAP = 345, 4.4, 6.8, 8
_LINES_A_PAGE = 44
_LONGEST_NAME, _LONGEST_LABEL = 16, 24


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
    cells = table.with_totals(r"{{\boldmath\textbf{{{}}}}}".format, _numbers).to_numpy()
    labels = [_wrapped(label, _LONGEST_LABEL) for label in [plain.index.name or "", *plain.index]]
    names = [_wrapped(name, _LONGEST_NAME) for name in plain.columns]
    widths = [
        max(map(_width, [*name, *column])) + _COLUMN_GAP
        for name, column in zip(names, plain.to_numpy().T, strict=True)
    ]
    room = _TEXT_WIDTH - _COLUMN_GAP - max(_width(line) for label in labels for line in label)
    lines = [r"\begingroup\footnotesize\setlength{\tabcolsep}{4pt}"]
    for columns in _runs_that_fit(widths, room):
        header = [_stacked(labels[0], "l"), *(_stacked(names[c], "r") for c in columns)]
        for rows in _runs_that_fit([len(label) for label in labels[1:]], _LINES_A_PAGE):
            lines += [rf"\noindent\begin{{tabular}}{{l{'r' * len(columns)}}}", r"\hline"]
            lines += [" & ".join(header) + r" \\", r"\hline"]
            for row in rows:
                lines += [r"\hline"] * (row == len(table))  # above the counts
                lines.append(" & ".join([_stacked(labels[row + 1], "l"), *cells[row, columns]]))
                lines[-1] += r" \\"
            lines += [r"\hline", r"\end{tabular}\par\medskip"]
    return "\n".join([*lines, r"\endgroup", ""])


def _numbers(cell: str) -> str:
    """Marks all take the width of a plus, so that the numbers line up."""
    text = escaped(cell).replace(r" $\pm$ ", r"\,$\pm$\,")
    for mark in (BETTER, SIMILAR):
        text = text.removesuffix(mark) + f"${mark}$" if text.endswith(f" {mark}") else text
    return text


def _width(text: str) -> float:
    return sum(_CAPITAL_WIDTH if c.isupper() or c in "mw+=" else _CHARACTER_WIDTH for c in text)


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width) or [""]


def _stacked(lines: list[str], side: str) -> str:
    text = r" \\ ".join(map(escaped, lines))
    return text if len(lines) == 1 else rf"\shortstack[{side}]{{{text}}}"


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
