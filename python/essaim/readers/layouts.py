"""Make sense of a table's columns: wide, with a column for each solver, or long, a run a row."""

from collections import Counter
from itertools import chain
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from essaim.arrays import Floats
from essaim.profiles.table import FACTS
from essaim.readers.files import check_cells
from essaim.readers.grid import Grid, role_of
from essaim.readers.numbers import is_value, parse_all

SAME_FACT = 1e-6
"""How far two statements of a fact may differ, relatively: programs print different last digits."""
# In a long table with several columns of results, the first of these that it has is read.
_VALUE_NAMES = ("value", "fun", "fval", "f", "best", "cost")
_COUNTER_NAMES = ("", "#", "id", "index", "no", "no.")
_SUMMARY_NAMES = ("total", "totals", "mean", "average", "median")


def to_frame(grid: Grid, value: str | None, decimal: str | None) -> pd.DataFrame:
    """A row for each problem, with any of `FACTS` as columns, then one for each solver."""
    roles, results = _assign_columns(grid)
    if "solver" in roles:
        results = [_value_column(grid, results, value)]
    elif value is not None:
        raise ValueError("value chooses a column of a long table, but no column is named solver")
    else:
        _check_wide(grid, roles, results)
    facts = [role for role in FACTS if role in roles]
    numbers = _numbers(grid, [roles[role] for role in facts] + results, decimal)
    about = pd.DataFrame(_labels(grid, roles) | dict(zip(facts, numbers, strict=False)))
    if "n" in about:
        about["n"] = _dimensions(grid, roles["n"], numbers[0])
    if "solver" in roles:
        about, solved = _widen(grid, about, _names(grid, roles["solver"]), numbers[-1])
    else:
        solved = pd.DataFrame(numbers[len(facts) :].T, columns=[grid.names[i] for i in results])
    frame = pd.concat([about, solved], axis=1)
    labels = [role for role in ("problem", "seed") if role in about]
    return frame.set_index(labels) if labels else frame


def _assign_columns(grid: Grid) -> tuple[dict[str, int], list[int]]:
    """The place of each column that describes a run, by its role, and those of the others."""
    roles: dict[str, int] = {}
    results = []
    for place, name in enumerate(grid.names):
        role = role_of(name)
        if role is None:
            results.append(place)
        elif role in roles:
            raise ValueError(f"both {grid.names[roles[role]]!r} and {name!r} give the {role}")
        else:
            roles[role] = place
    if "problem" not in roles and "instance" in roles:
        roles["problem"] = roles.pop("instance")
    if results[:1] == [0]:
        unnamed = grid.names[0].lower() in _COUNTER_NAMES  # such as the index that pandas writes
        cells = grid.columns[0]
        if "problem" not in roles and (unnamed or (any(cells) and not any(map(is_value, cells)))):
            roles["problem"] = results.pop(0)
        elif unnamed:
            results.pop(0)
    if not results:
        raise ValueError(f"there is no column of results, only {', '.join(grid.names)}")
    if "problem" not in roles and ("solver" in roles or "seed" in roles):
        raise ValueError("a table with a column of solvers or seeds needs one named problem")
    return roles, results


def _value_column(grid: Grid, results: list[int], value: str | None) -> int:
    if value is None and len(results) == 1:
        return results[0]
    for wanted in _VALUE_NAMES if value is None else [value.lower()]:
        found = [place for place in results if grid.names[place].lower() == wanted]
        if len(found) == 1:
            return found[0]
    choices = ", ".join(repr(grid.names[place]) for place in results)
    raise ValueError(f"set value to the one column that holds the results, among {choices}")


def _check_wide(grid: Grid, roles: dict[str, int], results: list[int]) -> None:
    name, count = Counter(grid.names[place] for place in results).most_common(1)[0]
    if not all(grid.names[place] for place in results):
        raise ValueError("a column of results has no name in the header")
    if count > 1:
        raise ValueError(f"{count} columns are named {name!r}")
    if (
        "problem" in roles
        and (last := grid.columns[roles["problem"]][-1]).lower() in _SUMMARY_NAMES
    ):
        raise ValueError(
            f"row {grid.row_numbers[-1]}, {last!r}, looks like a summary of the others; "
            "remove it, or rename it if it is a problem"
        )


def _where(grid: Grid, row: int, column: int) -> str:
    return f"row {grid.row_numbers[row]}, column {grid.names[column]!r}"


def _numbers(grid: Grid, places: list[int], decimal: str | None) -> Floats:
    """The chosen columns as the rows of a matrix."""
    height = len(grid.row_numbers)
    texts = [place for place in places if isinstance(grid.columns[place], list)]
    cells = list(chain.from_iterable(grid.columns[place] for place in texts))

    def where(cell: int) -> str:
        return _where(grid, cell % height, texts[cell // height])

    numbers = parse_all(cells, where, decimal, grid.likely_decimal).reshape(-1, height)
    parsed = dict(zip(texts, numbers, strict=True))
    return np.array([parsed.get(place, grid.columns[place]) for place in places])


def _dimensions(grid: Grid, place: int, sizes: Floats) -> NDArray[Any]:
    known = ~np.isnan(sizes)
    wrong = known & ~((sizes >= 1) & (sizes < 2**53) & (sizes == np.floor(sizes)))
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(f"{_where(grid, row, place)}: {sizes[row]:g} is not a dimension")
    return sizes.astype(np.int64) if known.all() else sizes


def _names(grid: Grid, place: int) -> list[str]:
    cells: list[str] = grid.columns[place]
    if not all(cells):
        raise ValueError(f"{_where(grid, cells.index(''), place)} is empty")
    return cells


def _labels(grid: Grid, roles: dict[str, int]) -> dict[str, Any]:
    labels: dict[str, Any] = {
        role: _names(grid, roles[role]) for role in ("problem", "seed") if role in roles
    }
    if "instance" in roles:
        pairs = zip(labels["problem"], _names(grid, roles["instance"]), strict=True)
        labels["problem"] = [f"{problem}-i{instance}" for problem, instance in pairs]
    return labels


def _widen(
    grid: Grid, about: pd.DataFrame, solvers: list[str], values: Floats
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Gather the runs of a long table: what it says of each problem, and the solvers' results."""
    runs = about.drop(columns=["f0", "reference"], errors="ignore").assign(solver=solvers)
    if "n" in runs and runs["n"].isna().any():  # a failed run may not have reported its size
        sizes = runs.groupby("problem")["n"]
        runs["n"] = runs["n"].fillna(
            sizes.transform("first").where(sizes.transform("nunique") == 1)
        )
    repeated = runs.duplicated().to_numpy()
    if repeated.any():
        row = int(repeated.argmax())
        raise ValueError(
            f"row {grid.row_numbers[row]} repeats the run of {solvers[row]!r} on "
            f"{runs['problem'].iloc[row]!r}; a column named seed tells repeated runs apart"
        )
    for role in ("problem", "solver"):
        runs = _merge_spellings(runs, role)
    columns, names = runs.pop("solver").factorize()
    clash = [name for name in names if name in ("problem", "seed", *FACTS)]
    if clash:
        raise ValueError(f"a solver cannot be named {clash[0]!r}, which describes a problem")
    rows = runs.groupby(list(runs.columns), sort=False, dropna=False).ngroup().to_numpy()
    problems = runs.iloc[np.unique(rows, return_index=True)[1]].reset_index(drop=True)
    check_cells(len(problems) * len(names))
    table = np.full((len(problems), len(names)), np.nan)
    table[rows, columns] = values
    for fact in about.columns.difference(runs.columns):
        problems[fact] = _common_fact(grid, about[fact], rows)
    return problems, pd.DataFrame(table, columns=list(names))


def _merge_spellings(runs: pd.DataFrame, role: str) -> pd.DataFrame:
    """Unify names that differ only in case or Unicode form, unless that would merge two runs."""
    spellings: dict[str, str] = {}
    first = {
        name: spellings.setdefault(normalize("NFKC", name).casefold(), name)
        for name in runs[role].unique()
    }
    if len(spellings) == len(first):
        return runs
    merged = runs.assign(**{role: runs[role].map(first)})
    return runs if merged.duplicated().any() else merged


def _common_fact(grid: Grid, fact: "pd.Series[float]", rows: NDArray[Any]) -> NDArray[Any]:
    first = fact.groupby(rows).first().to_numpy()
    differs = fact.notna().to_numpy() & ~np.isclose(fact, first[rows], rtol=SAME_FACT, atol=0)
    if differs.any():
        row = grid.row_numbers[int(differs.argmax())]
        raise ValueError(
            f"row {row} has another {fact.name} than an earlier run on the same problem; "
            "remove the column, which a strong profile does not need"
        )
    return first
