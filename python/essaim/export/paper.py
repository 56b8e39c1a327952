"""A table of problems by solvers whose best cells are bold, and its LaTeX, which fits a page."""

import html
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from essaim.export.latex import escaped
from essaim.export.layout import LONGEST_LABEL, Layout, wrapped

BETTER, SIMILAR, WORSE = MARKS = "+", "=", "\N{MINUS SIGN}"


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
        if hasattr(buf, "write"):
            buf.write(to_latex(self))
        else:
            Path(buf).expanduser().write_text(to_latex(self), encoding="utf-8")
        return None


def to_latex(table: PaperTable) -> str:
    """One `tabular`, or as many as it takes for each to fit the page. It needs no package."""
    plain = table.with_totals(str)
    header = [str(plain.index.name or ""), *plain.columns]
    sides = "l" + "r" * len(plain.columns)
    bold = {(row, column + 1) for row, column in table.best_cells()}

    def layout(lines_of: Callable[[str], list[str]]) -> Layout:
        rows = [
            [wrapped(label, LONGEST_LABEL), *map(lines_of, cells)]
            for label, *cells in plain.itertuples(name=None)
        ]
        return Layout(header, rows, sides, labels=1, bold=bold)

    chosen = layout(lambda cell: [cell])
    if len(chosen.column_blocks()) > 1:  # each deviation then goes under its mean
        chosen = layout(_in_two_lines)
    return chosen.written(_numbers, rule_above=len(table))


def _in_two_lines(cell: str) -> list[str]:
    mean, _, rest = cell.partition(" ± ")
    deviation, _, mark = rest.partition(" ")
    return [f"{mean} {mark}".rstrip(), f"± {deviation}"] if deviation else [cell]


def _numbers(cell: str) -> str:
    """A plus and an equals sign are set as mathematics, as wide as the minus."""
    return re.sub(r" ([+=])$", r" $\1$", escaped(cell)).replace(r"$\pm$ ", r"$\pm$\,")
