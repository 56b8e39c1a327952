"""Turn what a user passes to a profile into a checked matrix, problems by solvers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from essaim.arrays import Counts, Floats, unmasked

Values = ArrayLike | pd.DataFrame

FACTS = ("n", "f0", "reference")
"""The columns of numbers that describe a problem rather than a solver."""
INSTANCE = r"(-\d+d)?-i\d+$"
"""Ends the name of an instance, as in `rastrigin-10d-i3`."""
_MOST_ROWS_NAMED = 10


@dataclass(frozen=True)
class Table:
    """`values` is a copy with a row for each solver, whose numbers so lie together in memory."""

    values: Floats
    solvers: tuple[str, ...]
    about: pd.DataFrame | None
    """A DataFrame's index, with those of its columns that describe the problems."""

    @classmethod
    def of(cls, given: Values, what: str, solvers: Iterable[object] | None) -> "Table":
        """Check `given`, problems by solvers; errors call it `what`."""
        about = None
        results = pd.DataFrame(given) if isinstance(given, dict) else given
        if isinstance(results, pd.DataFrame):
            if solvers is not None:
                raise ValueError("solvers= names the columns of an array; a DataFrame has its own")
            describes = _describes_problems(results.columns)
            about, results = results.loc[:, describes], results.loc[:, ~describes]
            solvers = results.columns
        values = _floats(results, what)
        if values.ndim != 2 or values.size == 0:
            raise ValueError(
                f"{what} must have a row for each problem and a column for each solver, "
                f"and at least one of each; its shape is {values.shape}"
            )
        count = values.shape[1]
        if solvers is None:
            solvers = (f"solver {place + 1}" for place in range(count))
        names = tuple(map(str, solvers))
        if len(names) != count:
            raise ValueError(f"solvers has {len(names)} names for {count} columns")
        return cls(values.T.copy(), names, about)

    def column(self, name: str) -> "pd.Series[Any] | None":
        """The column that describes the problems under this name, if there is one."""
        return None if self.about is None else self.about.get(name)

    def problem_numbers(self) -> Counts:
        """Number the problems from 0: a row each, unless the index has `problem` and `seed`."""
        if self.about is None or not {"problem", "seed"} <= set(self.about.index.names):
            return np.arange(self.values.shape[1])
        keys = ["problem", "n"] if "n" in self.about else ["problem"]
        return np.asarray(self.about.groupby(keys, sort=False, dropna=False).ngroup())

    def function_numbers(self, problems: Counts) -> Counts:
        """Number the functions from 0. Problems named `f-i1` and `f-i2` are instances of one."""
        if self.about is None or "problem" not in (*self.about.index.names, *self.about):
            return problems
        about = self.about
        names = about["problem"] if "problem" in about else about.index.get_level_values("problem")
        labels = np.asarray(names).tolist()
        if pd.api.types.infer_dtype(labels, skipna=False) != "string" or "-i" not in "".join(
            labels
        ):
            return problems
        functions = [re.sub(r"-i\d+$", "", label) for label in labels]
        sizes = about["n"] if "n" in about else np.zeros(len(about))
        return np.asarray(pd.MultiIndex.from_arrays([functions, sizes]).factorize()[0])

    def weights(self, given: ArrayLike | None) -> Floats | None:
        """A weight for each of `values`, from one for each problem or for each value."""
        if given is None:
            return None
        weights = _floats(self.aligned(given, "weights"), "weights").T
        if weights.shape not in (self.values.shape, self.values.shape[1:]):
            raise ValueError("weights must have an entry for each problem, or for each value")
        if not ((weights >= 0).all() and np.isfinite(weights).all() and weights.any(axis=-1).all()):
            raise ValueError("weights must be finite, not negative, and not all zero")
        return np.broadcast_to(weights, self.values.shape)

    def numbers(self, given: ArrayLike, what: str) -> Floats:
        """One number for each problem, from as many or from one for all."""
        numbers = _floats(self.aligned(given, what), what)
        if numbers.ndim == 0:
            return np.full(self.values.shape[1], numbers)
        self.check_length(numbers.shape, what)
        return numbers

    def aligned(self, given: Any, what: str) -> Any:
        """A Series in the order of the table's rows, if both are labelled; else `given` itself."""
        if self.about is None or not isinstance(given, pd.Series):
            return given
        rows = self.about.index
        if given.index.equals(rows):
            return given
        if given.index.is_unique and rows.isin(given.index).all():
            return given.reindex(rows)
        if any(labels.equals(pd.RangeIndex(len(labels))) for labels in (rows, given.index)):
            return given
        raise ValueError(f"the index of {what} does not match the problems of the table")

    def check_length(self, shape: Sequence[int], what: str) -> None:
        """Refuse anything but one entry for each problem."""
        problems = self.values.shape[1]
        if tuple(shape) != (problems,):
            raise ValueError(
                f"{what} must have one entry for each of the {problems} problems; "
                f"its shape is {shape}"
            )

    def name_rows(self, chosen: NDArray[np.bool_]) -> str:
        """The chosen rows for a message, by label or by position from 0."""
        places = np.flatnonzero(chosen)
        shown = places[:_MOST_ROWS_NAMED]
        names: Any = shown
        if self.about is not None:
            problems = self.column("problem")
            names = self.about.index[shown] if problems is None else problems.iloc[shown]
        more = f" and {len(places) - len(shown)} more" if len(places) > len(shown) else ""
        return f"row{'s' * (len(places) > 1)} {', '.join(map(str, names))}{more}"


def _describes_problems(columns: "pd.Index[Any]") -> NDArray[np.bool_]:
    """`problem` and `f0` always do. After a solver's column, `n` or `reference` is another."""
    leading = np.logical_and.accumulate(columns.isin(["problem", *FACTS]))
    return np.asarray(leading | columns.isin(["problem", "f0"]))


def _floats(given: Any, what: str) -> Floats:
    try:
        if isinstance(given, pd.DataFrame | pd.Series):
            return given.to_numpy(dtype=np.float64, na_value=np.nan)
        if np.ma.isMaskedArray(given):
            return unmasked(given)
        return np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{what} must hold only numbers, with NaN for a failure: {error}"
        ) from None
