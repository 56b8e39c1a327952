"""A fit as people read it: a table for a terminal, or for a notebook."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from essaim.fitting.rivals import level_starts, rival
from essaim.fitting.uncertainty import FIXED, INTEGER, NEAR_ZERO, Uncertainty
from essaim.solve.result import Result

_HEADER = ("parameter", "value", "error", "relative", "")
_STRONG_CORRELATION = 0.95
_CORRELATIONS_SHOWN = 5
_ROWS_SHOWN = 60
_VALUES_SHOWN = 8


@dataclass(eq=False)
class ParameterTable:
    result: Result
    names: Sequence[str]
    uncertainty: Uncertainty
    loss: str
    residual_count: int
    missing_count: int

    def all_warnings(self) -> list[str]:
        notes = zip(self.names, self.uncertainty.notes, strict=True)
        of_parameters = [
            f"{name} is {note}."
            for name, note in notes
            if note not in ("", FIXED, INTEGER, NEAR_ZERO)
        ]
        return of_parameters + self._warnings()

    def as_text(self) -> str:
        rows = [_HEADER, *self._rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), note]).rstrip()
            for name, *numbers, note in rows
        ]
        facts = [f"{label:>12}: {fact}" for label, fact in self._facts()]
        return "\n".join([*lines, "", *facts])

    def as_html(self) -> str:
        def row(cells: Sequence[str], tag: str, aligns: Sequence[str]) -> str:
            styled = (
                f'<{tag} style="text-align: {align}">{html.escape(cell)}</{tag}>'
                for cell, align in zip(cells, aligns, strict=True)
            )
            return f"<tr>{''.join(styled)}</tr>"

        aligns = ("left", "right", "right", "right", "left")
        body = "".join(row(cells, "td", aligns) for cells in self._rows())
        facts = "".join(row(cells, "td", ("right", "left")) for cells in self._facts())
        # The classes keep MathJax from reading a name with dollar signs as TeX.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<table><thead>{row(_HEADER, 'th', aligns)}</thead><tbody>{body}</tbody></table>"
            f"<table><tbody>{facts}</tbody></table></div>"
        )

    def _rows(self) -> list[tuple[str, ...]]:
        errors = np.sqrt(self.uncertainty.covariance.diagonal()).tolist()
        columns = self.names, self.result.x.tolist(), errors, self.uncertainty.notes
        rows = [_row(*cells) for cells in zip(*columns, strict=True)]
        if len(rows) > _ROWS_SHOWN:
            rows[_ROWS_SHOWN:] = [(f"{len(rows) - _ROWS_SHOWN} more", "", "", "", "")]
        return rows

    def _facts(self) -> list[tuple[str, str]]:
        result, dof = self.result, self.uncertainty.dof
        cost = "the sum of squares" if self.loss == "linear" else f"the {self.loss} loss"
        facts = [("fun", f"{result.fun:.8g}, {cost} of {self.residual_count} residuals")]
        if dof > 0:
            facts.append(("fun / dof", f"{result.fun / dof:.4g}, with {dof} degrees of freedom"))
        facts += [("correlated", pair) for pair in self._correlations()]
        level = level_starts(result.minima)
        facts += [
            ("minima", result.describe_minima() + f", and {level} more on its value" * (level > 0)),
            ("success", str(result.success)),
            ("message", result.message),
        ]
        if result.maxcv:
            facts.append(("maxcv", f"{result.maxcv:.3g}"))
        facts += [("nfev", str(result.nfev)), ("seed", str(result.seed))]
        return facts + [("warning", warning) for warning in self._warnings()]

    def _correlations(self) -> list[str]:
        covariance = self.uncertainty.covariance
        with np.errstate(all="ignore"):
            errors = np.sqrt(covariance.diagonal())
            upper = np.triu(np.nan_to_num(covariance / errors / errors[:, np.newaxis]), 1)
        pairs = sorted(
            np.argwhere(abs(upper) >= _STRONG_CORRELATION).tolist(),
            key=lambda pair: -abs(upper[*pair]),
        )
        return [
            f"{self.names[i]} and {self.names[j]}, {upper[i, j]:+.4f}"
            for i, j in pairs[:_CORRELATIONS_SHOWN]
        ]

    def _warnings(self) -> list[str]:
        warnings = list(self.uncertainty.warnings)
        if values := rival(self.result.minima, self.uncertainty):
            shown = [f"{self.names[j]} = {value:.6g}" for j, value in values.items()]
            shown[_VALUES_SHOWN:] = ["..."] * (len(shown) > _VALUES_SHOWN)
            warnings.append(
                f"Another minimum fits about as well, with {', '.join(shown)}. "
                "The errors do not cover it."
            )
        if count := self.missing_count:
            warnings.append(f"Left out as NaN or masked: {count} of the data.")
        return warnings


def _row(name: str, value: float, error: float, note: str) -> tuple[str, ...]:
    if note == INTEGER and value.is_integer():
        return name, str(int(value)), "", "", note
    if not 0 < error < math.inf:
        return name, f"{value:.8g}", "" if note == FIXED else f"{error:g}", "", note
    # The value is shown down to the error's second digit.
    digits = math.floor(math.log10(abs(value) or error)) - math.floor(math.log10(error)) + 2
    share = 100 * error / abs(value) if value else math.inf
    relative = f"{share:.0f}%" if 10 <= share < 1e5 else f"{share:.2g}%"
    return name, _rounded(value, min(max(digits, 3), 15)), f"± {_rounded(error, 2)}", relative, note


def _rounded(number: float, digits: int) -> str:
    """With its trailing zeros, and with no exponent in the everyday range."""
    text = f"{number:#.{digits}g}"
    return f"{float(text):.0f}" if "e+" in text and abs(number) < 1e7 else text.removesuffix(".")
