"""Decide what each column of a table is for: it describes a run, holds results, or is left out."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, takewhile

import numpy as np
from numpy.typing import NDArray

from essaim.arrays import Floats
from essaim.profiles import names
from essaim.profiles.names import plain, role_of
from essaim.readers.numbers import FAILURE_WORDS, is_value, parse_all
from essaim.readers.sheets import Sheet

_YES = ("true", "t", "yes", "y", "1", "1.0", "wahr", "vrai")
_NO = ("false", "f", "no", "n", "0", "0.0", "falsch", "faux", "", "na", "nan")
_SUCCEEDED = re.compile(
    r"true|yes|ok|c|done|succe.*|(locally|solve)?(solved|succeeded)|converged|optimal|firstorder"
)
_FAILED = re.compile(
    r"|false|no|d|na|nan|dnf|(not|un|max).*"
    r"|.*(fail|time|limit|infeas|error|exception|diverg|crash|stall|abort|kill|memory).*"
)
# A printed optimum may be rounded up by this share.
_ROUNDED = 1e-3
_ROLE_WORDS = {"n": "dimension", "f0": "start value", "reference": "optimum"}


@dataclass(frozen=True)
class Options:
    """What the caller of `read_table` said of the table. Words are in lower case."""

    value: str | None = None
    decimal: str | None = None
    failures: tuple[str, ...] = ()
    success: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()


class Columns:
    """The place of each column that has one of the `roles`, and those of the `results`.

    `failed` has, for each column of statuses, the rows that it calls failures. `guessed` are the
    columns that were left out though they may matter.
    """

    def __init__(self, sheet: Sheet, options: Options) -> None:
        self.sheet, self._options = sheet, options
        self.roles: dict[str, int] = {}
        self.results: list[int] = []
        self.guessed: list[int] = []
        self.failed: dict[int, NDArray[np.bool_]] = {}
        self._plain = list(map(plain, sheet.names))
        self._read_roles()
        self._find_problems()
        self._read_statuses()
        self._check_violations()
        if "solver" not in self.roles:
            self._leave_out_others()
        self._find_facts()
        if not self.results:
            raise ValueError(f"there is no column of results, only {', '.join(sheet.names)}")
        if "problem" not in self.roles and self.roles.keys() & {"solver", "seed"}:
            raise ValueError(
                "a table with a column of solvers or seeds needs one named problem; "
                "if each problem is a column, transpose it"
            )
        self.others: list[int] = []
        """The columns of a long table that might have held the results."""
        if "solver" in self.roles:
            chosen = self._value_column()
            self.others, self.results = [p for p in self.results if p != chosen], [chosen]
        else:
            self._check_wide()

    def numbers(self, places: list[int]) -> Floats:
        """The chosen columns as the rows of a matrix."""
        sheet, height = self.sheet, len(self.sheet.row_numbers)
        texts = [place for place in places if isinstance(sheet.columns[place], list)]
        cells = list(chain.from_iterable(sheet.columns[place] for place in texts))
        numbers = parse_all(
            cells,
            lambda cell: sheet.where(cell % height, texts[cell // height]),
            self._options.decimal,
            sheet.likely_decimal,
            self._options.failures,
        )
        parsed = dict(zip(texts, numbers.reshape(-1, height), strict=True))
        return np.array([parsed.get(place, sheet.columns[place]) for place in places])

    def failures(self) -> NDArray[np.bool_]:
        """Which of the results are of failed runs. A status such as `PSO found` is PSO's alone."""
        failures = np.zeros((len(self.results), len(self.sheet.row_numbers)), bool)
        solvers = [self._plain[place] for place in self.results]
        for place, failed in self.failed.items():
            owners = [name for name in solvers if self._plain[place].startswith(name)]
            is_shared = "solver" in self.roles or not owners
            failures[... if is_shared else solvers.index(max(owners, key=len))] |= failed
        return failures

    def note(self) -> str:
        """Which columns were used for what, and which were left out."""
        shown = [repr(name) for name in self.sheet.names]
        used = [
            f"{shown[place]} as the {_ROLE_WORDS.get(role, role)}"
            for role, place in self.roles.items()
        ]
        if "solver" in self.roles:
            used.append(f"{shown[self.results[0]]} as the results")
        else:
            used.append(f"{', '.join(shown[place] for place in self.results)} as solvers")
        used += [f"{shown[place]} to tell the failures" for place in self.failed]
        taken = {*self.roles.values(), *self.results, *self.failed}
        left = [name for place, name in enumerate(shown) if place not in taken and name != "''"]
        return f"Read {', '.join(used)}." + (f" Left out {', '.join(left)}." if left else "")

    def _read_roles(self) -> None:
        given = {place: role_of(name) for place, name in enumerate(self.sheet.names)}
        for place, role in given.items():
            name = self.sheet.names[place]
            if name.lower() in self._options.ignore:
                continue
            if role is None or name.lower() == (self._options.value or "").lower():
                self.results.append(place)
            elif self._plain[place] == "function" and "problem" in self._plain:
                continue  # as in the runs of a study, whose problems' names say as much
            elif role in self.roles:
                first = self.sheet.names[self.roles[role]]
                raise ValueError(f"both {first!r} and {name!r} give the {role}; ignore one")
            else:
                self.roles[role] = place
        if "problem" not in self.roles and "instance" in self.roles:
            self.roles["problem"] = self.roles.pop("instance")
        if "solver" not in self.roles and "settings" in self.roles:
            self.results = sorted([*self.results, self.roles.pop("settings")])

    def _find_problems(self) -> None:
        """Drop the leading counters. With no problem named, a first column of text holds them."""
        leading = [place for count, place in enumerate(self.results) if count == place]
        counters = list(takewhile(lambda p: names.COUNTER.fullmatch(self._plain[p]), leading))
        if "problem" not in self.roles:
            texts = [place for place in leading[: len(counters) + 1] if self._is_text(place)]
            for place in (texts or counters)[:1]:
                self.roles["problem"] = place
        taken = {*counters, self.roles.get("problem")}
        self.results = [place for place in self.results if place not in taken]

    def _read_statuses(self) -> None:
        """Flags go first: beside one, SciPy's numeric status need not be understood."""
        chosen = (self._options.value or "").lower()
        for place in sorted(self.results, key=lambda place: not self._is_flag(place)):
            cells = self.sheet.columns[place]
            is_result = self.sheet.names[place].lower() == chosen or len(self.results) == 1
            if is_result or not isinstance(cells, list):
                continue
            failed = self._failures_in(place)
            if failed is not None:
                self.failed[place] = failed
            if failed is not None or names.SAYS_STATUS.fullmatch(self._plain[place]):
                self.results.remove(place)

    def _check_violations(self) -> None:
        """How much is too much is the author's to say. An outcome in words or a flag says it."""
        for place in list(self.results):
            is_chosen = self.sheet.names[place].lower() == (self._options.value or "").lower()
            is_result = is_chosen or len(self.results) == 1 or self._is_text(place)
            if is_result or not names.VIOLATION.fullmatch(self._plain[place]):
                continue
            if not self.failed and (self.numbers([place]) > names.NEGLIGIBLE_VIOLATION).any():
                raise ValueError(names.violation_message(self.sheet.names[place]))
            self.results.remove(place)

    def _is_flag(self, place: int) -> bool:
        name = self._plain[place]
        return bool(names.SAYS_SUCCESS.fullmatch(name) or names.SAYS_FAILURE.fullmatch(name))

    def _failures_in(self, place: int) -> NDArray[np.bool_] | None:
        """Which rows the column calls failures; None if it does not speak of that."""
        name, cells = self._plain[place], self.sheet.columns[place]
        is_status = names.SAYS_STATUS.fullmatch(name)
        if not (
            is_status or self._is_flag(place) or ("solver" in self.roles and cells[0][:1].isalpha())
        ):
            return None
        cells = [cell.lower() for cell in cells]
        words = set(cells)
        if words <= {*_YES, *_NO} and not is_status:
            if not self._is_flag(place):  # True or False, but of what?
                self.guessed += [place] * (len(words) > 1)
                return None
            return np.isin(cells, _YES, invert=not names.SAYS_FAILURE.fullmatch(name))
        if self._options.success and (is_status or words & set(self._options.success)):
            return ~np.isin(cells, self._options.success)
        good = {word for word in words if _SUCCEEDED.fullmatch(plain(word))}
        unknown = sorted(word for word in words - good if not _FAILED.fullmatch(plain(word)))
        if not unknown and (good or is_status):
            return ~np.isin(cells, list(good))
        if not is_status or self.failed or len(words) == 1:
            return None
        raise ValueError(
            f"the column {self.sheet.names[place]!r} may say which runs failed, but has "
            f"{', '.join(map(repr, unknown[:5]))}; set success to those of its entries that mean "
            "success, or ignore the column"
        )

    def _leave_out_others(self) -> None:
        for place in self.results:
            cells = self.sheet.columns[place]
            if self._is_text(place) and all(names.STATISTIC.fullmatch(plain(c)) for c in cells):
                raise ValueError(
                    f"the column {self.sheet.names[place]!r} gives each problem a row for each of "
                    f"{', '.join(sorted(set(cells)))}; keep the rows of one, and remove the column"
                )
        solvers = {self._plain[place] for place in self.results}
        others = [
            place
            for place in self.results
            if self._is_text(place)
            or (names.NO_SOLVER.fullmatch(self._plain[place]) and not self._is_lettered(place))
            or self._is_cost_of_another(place, solvers)
        ]
        if len(others) < len(self.results):
            self.guessed += others
            self.results = [place for place in self.results if place not in others]

    def _find_facts(self) -> None:
        """Take a loosely named column for the dimension or the optimum, if its cells fit."""
        for place in list(self.results):
            name = self._plain[place]
            if not (names.MAY_BE_DIMENSION.fullmatch(name) or names.MAY_BE_OPTIMUM.fullmatch(name)):
                continue
            rest = [other for other in self.results if other != place]
            if not rest or self.sheet.names[place].lower() == (self._options.value or "").lower():
                continue
            if names.MAY_BE_DIMENSION.fullmatch(name) and "n" not in self.roles:
                if self._is_lettered(place) or not self._is_whole(place):
                    continue
                self.roles["n"] = place
            elif names.MAY_BE_OPTIMUM.fullmatch(name) and "reference" not in self.roles:
                if not self._is_optimum(place, rest):
                    continue
                self.roles["reference"] = place
            else:
                continue
            self.results = rest

    def _is_text(self, place: int) -> bool:
        """Whether it holds words, and nothing meant as a number, a failure or a formula."""
        cells = self.sheet.columns[place]
        marks = (*FAILURE_WORDS, *self._options.failures)
        return (
            isinstance(cells, list)
            and not any(is_value(cell) or cell.lower() in marks for cell in cells)
            and any(cell and cell[0] not in "=#+-.0123456789" for cell in cells)
        )

    def _is_lettered(self, place: int) -> bool:
        """Whether it is one of solvers named A, B, C, D."""
        name = self._plain[place]
        return len(name) == 1 and chr(ord(name) - 1) in self._plain

    def _is_cost_of_another(self, place: int, solvers: set[str]) -> bool:
        """Whether it is named like `PSO time`, beside `PSO`."""
        stem, has_suffix = names.COST_SUFFIX.subn("", self._plain[place])
        return bool(has_suffix) and stem in solvers

    def _is_whole(self, place: int) -> bool:
        with suppress(ValueError):
            sizes = self.numbers([place])[0]
            return bool(np.isfinite(sizes).all() and ((sizes >= 1) & (sizes % 1 == 0)).all())
        return False

    def _is_optimum(self, place: int, rest: list[int]) -> bool:
        if self._is_text(place):
            return False
        if "solver" in self.roles:  # it is one if the runs on each problem agree on it
            keys = [self.roles[role] for role in ("problem", "instance", "n") if role in self.roles]
            problems = list(zip(*(self.sheet.columns[key] for key in keys), strict=True))
            stated = np.nan_to_num(self.numbers([place])[0]).tolist()
            pairs = set(zip(problems, stated, strict=False))
            return len(pairs) == len(set(problems)) < len(problems)
        if any(self._plain[other].startswith(self._plain[place]) for other in rest):
            return False  # such as fmin beside fmin_powell
        stated, *found = self.numbers([place, *rest])
        with np.errstate(invalid="ignore"):
            above = stated - _ROUNDED * abs(stated) > np.fmin.reduce(found)
        if above.any():
            raise ValueError(
                f"{self.sheet.where(int(above.argmax()), place)} is named like the optimum, but a "
                "solver is below it; rename the column reference, rename it if it is a solver, or "
                "ignore it"
            )
        return True

    def _value_column(self) -> int:
        value = self._options.value
        numeric = [place for place in self.results if not self._is_text(place)] or self.results
        if value is None and len(numeric) == 1:
            if names.GAIN.fullmatch(self._plain[numeric[0]]):
                raise ValueError(
                    f"the least result wins, but more {self.sheet.names[numeric[0]]!r} is usually "
                    "better; negate the column, or set value to it if less is better"
                )
            return numeric[0]
        for wanted in names.VALUES if value is None else [value.lower()]:
            found = [place for place in self.results if self.sheet.names[place].lower() == wanted]
            if len(found) == 1:
                return found[0]
        choices = ", ".join(repr(self.sheet.names[place]) for place in numeric)
        raise ValueError(f"set value to the one column that holds the results, among {choices}")

    def _check_wide(self) -> None:
        sheet = self.sheet
        if self._options.value is not None:
            raise ValueError(
                "value chooses a column of a long table, but no column is named solver"
            )
        if not all(sheet.names[place] for place in self.results):
            raise ValueError("a column of results has no name in the header")
        name, count = Counter(sheet.names[place] for place in self.results).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} columns are named {name!r}")
