"""Lay a table out in LaTeX so that it fits the page: in small type, and cut into blocks."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence

from essaim.export.latex import escaped

# In points, for \footnotesize in the article class, whose text is narrower than most journals'.
_TEXT_WIDTH, _CHARACTER_WIDTH, _CAPITAL_WIDTH, _COLUMN_GAP = 345, 4.3, 6.8, 6
_WIDTHS = (
    dict.fromkeys(" .,-il", 2.9)
    | dict.fromkeys("mwMW%&", 8.8)
    | dict.fromkeys("+=±\N{MINUS SIGN}", 6.7)
)
_BOLD = 1.16
_LINES_A_PAGE = 49
_LONGEST_NAME, LONGEST_LABEL = 12, 22
# The same for the normal size, in which a table that fits is left.
_NORMAL_SCALE, _NORMAL_GAP, _NORMAL_LINES = 1.2, 12, 43
_INDENT = 15


class Layout:
    """`rows` of cells, each a list of lines, aligned to the `sides` "l" and "r".

    The first `labels` columns stand in every block. `bold` holds rows and columns.
    """

    def __init__(
        self,
        header: list[str],
        rows: list[list[list[str]]],
        sides: str,
        labels: int,
        bold: Collection[tuple[int, int]] = (),
    ) -> None:
        self._header = [
            wrapped(name, LONGEST_LABEL if column < labels else _LONGEST_NAME)
            for column, name in enumerate(header)
        ]
        self._rows, self._sides, self._labels, self._bold = rows, sides, labels, bold

    def column_blocks(self) -> list[list[int]]:
        """The columns of each block."""
        widths = [max(map(_width, name)) for name in self._header]
        for row, cells in enumerate(self._rows):
            for column, lines in enumerate(cells):
                width = max(map(_width, lines)) * (_BOLD if (row, column) in self._bold else 1)
                widths[column] = max(widths[column], width)
        widths, labels = [width + _COLUMN_GAP for width in widths], self._labels
        runs = _runs_that_fit(widths[labels:], _TEXT_WIDTH - sum(widths[:labels]))
        return [[*range(labels), *(labels + place for place in run)] for run in runs]

    def written(self, write: Callable[[str], str] = escaped, rule_above: int | None = None) -> str:
        """The LaTeX, with each line of a cell but the labels as `write` gives it."""
        heights = [max(map(len, cells)) for cells in self._rows]

        def cell(row: int, column: int) -> str:
            lines, side = self._rows[row][column], self._sides[column]
            text = _stacked(lines, side, heights[row], escaped if column < self._labels else write)
            return rf"{{\boldmath\textbf{{{text}}}}}" if (row, column) in self._bold else text

        lines = [rf"\par\begingroup\footnotesize\setlength{{\tabcolsep}}{{{_COLUMN_GAP / 2:g}pt}}"]
        for columns in self.column_blocks():
            header = " & ".join(_stacked(self._header[c], self._sides[c]) for c in columns)
            sides = "".join(self._sides[column] for column in columns)
            for rows in _runs_that_fit(heights, _LINES_A_PAGE):
                lines += [rf"\noindent\begin{{tabular}}{{{sides}}}", r"\hline"]
                lines += [header + r" \\", r"\hline"]
                for row in rows:
                    end = r" \\" if heights[row] == 1 else r" \\[1pt]"
                    lines += [r"\hline"] * (row == rule_above)
                    lines.append(" & ".join(cell(row, column) for column in columns) + end)
                lines += [r"\hline", r"\end{tabular}\par\medskip"]
        return "\n".join([*lines, r"\endgroup", ""])


def fits_as_it_is(lines: list[list[str]]) -> bool:
    """Whether one `tabular` of these cells fits the page at the normal size, even indented."""
    if len(lines) > _NORMAL_LINES:
        return False
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    return _INDENT + _NORMAL_SCALE * sum(widths) + _NORMAL_GAP * len(widths) <= _TEXT_WIDTH


def _width(text: str) -> float:
    return sum(_WIDTHS.get(c, _CAPITAL_WIDTH if c.isupper() else _CHARACTER_WIDTH) for c in text)


def wrapped(text: str, width: int) -> list[str]:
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
