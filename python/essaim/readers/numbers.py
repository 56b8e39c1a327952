"""Read the numbers in a table's cells, as spreadsheets and Fortran programs write them.

Most cells can be read only one way. One such as 1,234 takes its decimal mark from the others, and
where they do not settle it, the reader asks rather than guesses.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from essaim.arrays import Floats

_FAILURES = ("", "na", "n/a", "#n/a", "<na>", "null", "nan", "+nan", "-nan")
USUAL_FAILURES = [*_FAILURES, *map(str.upper, _FAILURES), "NaN"]
FAILURE_WORDS = ("fail", "failed", "failure", "timeout", "time out", "timed out", "dnf")
"""Failures too, but only under the header, where they cannot be the names of columns."""
_AS_NAN = dict.fromkeys(USUAL_FAILURES, "nan")
_INFINITY = re.compile(r"[+-]?inf(inity)?")
# Fortran writes D for double precision, and drops the letter before a three-digit exponent.
_NUMBER = r"([+-]?)({whole}|(?=\{mark}\d))(?:\{mark}(\d*))?(?:[ed]([+-]?\d+)|(?<=\d)([+-]\d{{3}}))?"
_WHOLE = r"\d+|[1-9]\d{{0,2}}(?:[{group} '\u2019\xa0\u202f]\d{{3}})+"
_NUMBER_WITH = {
    mark: re.compile(_NUMBER.format(whole=_WHOLE.format(group=group), mark=mark), re.ASCII)
    for mark, group in (".,", ",.")
}
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# Cells of these characters alone mean to `float` what they mean here, if it accepts them.
_PLAIN = str.maketrans("", "", "0123456789+-.eEnNaAiIfF")


def _parse(cell: str, mark: str) -> float | None:
    """The number in `cell`, given its decimal mark: NaN for a failure, None if it is neither."""
    text = cell.lower().replace("\N{MINUS SIGN}", "-")
    match = _NUMBER_WITH[mark].fullmatch(text)
    if match is None:
        return np.nan if text in _FAILURES else float(text) if _INFINITY.fullmatch(text) else None
    sign, whole, fraction, exponent, bare_exponent = match.groups()
    if bare_exponent and fraction is None:  # such as the range 100-200
        return None
    digits = whole if whole.isdigit() else re.sub(r"\D", "", whole)
    return float(f"{sign}{digits}.{fraction or 0}e{exponent or bare_exponent or 0}")


def is_value(cell: str) -> bool:
    """Whether `cell` is a number, with either decimal mark, or spells out a failure."""
    return bool(cell) and (_parse(cell, ".") is not None or _parse(cell, ",") is not None)


def parse_all(
    cells: Sequence[str],
    where: Callable[[int], str],
    decimal: str | None,
    likely: str | None = None,
    failures: Sequence[str] = (),
) -> Floats:
    """The numbers in all of a table's `cells`; `where` describes a cell's place for an error.

    `decimal` is the mark that the user named, and `likely` one that the file's format suggests.
    `failures` are the user's own marks for a failure, in lower case.
    """
    marks = {*FAILURE_WORDS, *failures}
    cells = ["" if cell.lower() in marks else cell for cell in cells]
    joined = "\n".join(cells)
    mark = decimal or ("." if "," not in joined else None)
    if mark is None and "." not in joined:
        mark = likely or next(("," for cell in cells if _only_mark(cell) == ","), None)
    if mark == "," and "." not in joined:
        numbers = _parse_plain(joined.replace(",", ".").split("\n"))
    else:
        numbers = _parse_plain(cells) if mark == "." else None
    if numbers is not None and len(numbers) == len(cells):
        return numbers
    # Without a comma in the table, 1.234 is a decimal. With one, it could be thousands.
    sure = mark or ("." if set(map(_only_mark, cells)) - {None} == {"."} else None)
    numbers = np.empty(len(cells))
    for place, cell in enumerate(cells):
        if sure is None and _EITHER_WAY.fullmatch(cell):
            raise ValueError(
                f"{where(place)}: {cell!r} may have a decimal mark or a thousands separator; "
                "set decimal to ',' or '.'"
            )
        number = _parse(cell, sure or _only_mark(cell) or ".")
        if number is None:
            raise ValueError(f"{where(place)}: {_why_not(cell, sure)}")
        numbers[place] = number
    return numbers


def _parse_plain(cells: Sequence[str]) -> Floats | None:
    """The quick way, for the usual table; None if any cell needs more than `float`."""
    cells = list(map(_AS_NAN.get, cells, cells))
    if not "".join(cells).translate(_PLAIN):
        with suppress(ValueError):
            return np.array(cells, dtype=np.float64)
    return None


def _only_mark(cell: str) -> str | None:
    """The decimal mark with which `cell` is a number, if there is just one."""
    marks = [mark for mark in ".," if _parse(cell, mark) is not None]
    return marks[0] if len(marks) == 1 else None


def _why_not(cell: str, mark: str | None) -> str:
    if is_value(cell):
        return f"{cell!r} is not a number in a table whose decimal mark is {mark!r}"
    shown = cell if len(cell) <= 40 else cell[:40] + "..."
    return f"{shown!r} is not a number; if it marks a failure, add it to failures"
