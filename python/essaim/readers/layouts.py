"""Make sense of a table's columns: wide, with a column for each solver, or long, a run a row."""

import warnings
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from essaim.arrays import Floats
from essaim.profiles import names
from essaim.profiles.table import FACTS
from essaim.readers.columns import Columns, Options
from essaim.readers.files import check_cells
from essaim.readers.numbers import is_value, parse_all
from essaim.readers.sheets import Sheet

SAME_FACT = 1e-6
"""How far two statements of a fact may differ, relatively: programs print different last digits."""
# Rows that sum up the others are looked for among so many of the last.
_FOOTER_ROWS = 8


def to_frame(sheet: Sheet, options: Options) -> pd.DataFrame:
    """A row for each problem, with any of `FACTS` as columns, then one for each solver."""
    columns = Columns(sheet, options)
    roles, results = columns.roles, columns.results
    _refuse_summaries(sheet, roles)
    _fill_merged_cells(sheet, roles)
    facts = [role for role in FACTS if role in roles]
    numbers = columns.numbers([roles[role] for role in facts] + results)
    found = numbers[len(facts) :]
    marks = parse_all([*filter(is_value, options.failures)], lambda _: "failures", ".")
    found[np.isin(found, marks) | columns.failures()] = np.nan
    about = pd.DataFrame(_labels(sheet, roles) | dict(zip(facts, numbers, strict=False)))
    if "n" in about:
        about["n"] = _dimensions(sheet, roles["n"], numbers[0])
    if "solver" in roles:
        about, solved = _widen(sheet, about, _solvers(sheet, roles), found[0])
    else:
        solved = pd.DataFrame(found.T, columns=[sheet.names[place] for place in results])
    frame = pd.concat([about, solved], axis=1)
    labels = [role for role in ("problem", "seed") if role in about]
    frame = frame.set_index(labels) if labels else frame
    frame.attrs = {"note": columns.note(), **_kind_of_results(columns, options)}
    if columns.guessed:
        warnings.warn(frame.attrs["note"], stacklevel=4)
    return frame


def _kind_of_results(columns: Columns, options: Options) -> dict[Any, Any]:
    """Whether a long table's results are named as `costs`, or were taken unasked as `values`."""
    if "solver" not in columns.roles:
        return {}
    name, *others = (columns.sheet.names[place] for place in columns.results + columns.others)
    if names.COST.fullmatch(names.plain(name)):
        return {"costs": True}
    beside_costs = name.lower() != "cost" and any(
        names.COST.fullmatch(names.plain(n)) for n in others
    )
    is_objective = beside_costs or names.OBJECTIVE.fullmatch(names.plain(name))
    return {"values": name} if is_objective and options.value is None else {}


def _refuse_summaries(sheet: Sheet, roles: dict[str, int]) -> None:
    labels = sheet.columns[roles["problem"]][-_FOOTER_ROWS:] if "problem" in roles else []
    for number, label in zip(sheet.row_numbers[-_FOOTER_ROWS:], labels, strict=False):
        if names.SUMMARY_ROW.fullmatch(names.plain(label)):
            raise ValueError(
                f"row {number}, {label!r}, looks like a summary of the others; "
                "remove it, or rename it if it is a problem"
            )


def _fill_merged_cells(sheet: Sheet, roles: dict[str, int]) -> None:
    """Of a label's merged cells only the first is filled. Those of the last label never merge."""
    labels = [roles[role] for role in ("problem", "instance", "solver", "seed") if role in roles]
    if not labels or not (sheet.is_workbook or "seed" in roles):
        return
    for place in [*labels, roles.get("n", max(labels))]:
        cells = sheet.columns[place]
        if place < max(labels) and isinstance(cells, list) and not all(cells):
            if place == roles.get("n") and not sheet.is_workbook:
                continue
            for row in range(1, len(cells)):
                cells[row] = cells[row] or cells[row - 1]


def _solvers(sheet: Sheet, roles: dict[str, int]) -> list[str]:
    """Each row's solver, with its settings if the table has several."""
    solvers = _names(sheet, roles["solver"])
    settings = sheet.columns[roles["settings"]] if "settings" in roles else []
    if len(set(settings)) < 2:
        return solvers
    return [f"{s} ({more})" if more else s for s, more in zip(solvers, settings, strict=True)]


def _dimensions(sheet: Sheet, place: int, sizes: Floats) -> NDArray[Any]:
    known = ~np.isnan(sizes)
    wrong = known & ~((sizes >= 1) & (sizes < 2**53) & (sizes == np.floor(sizes)))
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(f"{sheet.where(row, place)}: {sizes[row]:g} is not a dimension")
    return sizes.astype(np.int64) if known.all() else sizes


def _names(sheet: Sheet, place: int) -> list[str]:
    cells: list[str] = sheet.columns[place]
    if not all(cells):
        raise ValueError(f"{sheet.where(cells.index(''), place)} is empty")
    return cells


def _labels(sheet: Sheet, roles: dict[str, int]) -> dict[str, Any]:
    labels: dict[str, Any] = {
        role: _names(sheet, roles[role]) for role in ("problem", "seed") if role in roles
    }
    if "instance" in roles:
        pairs = zip(labels["problem"], _names(sheet, roles["instance"]), strict=True)
        labels["problem"] = [f"{problem}-i{instance}" for problem, instance in pairs]
    return labels


def _widen(
    sheet: Sheet, about: pd.DataFrame, solvers: list[str], values: Floats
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
            f"row {sheet.row_numbers[row]} repeats the run of {solvers[row]!r} on "
            f"{runs['problem'].iloc[row]!r}; a column named seed tells repeated runs apart"
        )
    for role in ("problem", "solver"):
        runs = _merge_spellings(runs, role)
    columns, found = runs.pop("solver").factorize()
    clash = [name for name in found if name in ("problem", "seed", *FACTS)]
    if clash:
        raise ValueError(f"a solver cannot be named {clash[0]!r}, which describes a problem")
    rows = runs.groupby(list(runs.columns), sort=False, dropna=False).ngroup().to_numpy()
    problems = runs.iloc[np.unique(rows, return_index=True)[1]].reset_index(drop=True)
    check_cells(len(problems) * len(found))
    table = np.full((len(problems), len(found)), np.nan)
    table[rows, columns] = values
    for fact in about.columns.difference(runs.columns):
        problems[fact] = _common_fact(sheet, about[fact], rows)
    return problems, pd.DataFrame(table, columns=list(found))


def _merge_spellings(runs: pd.DataFrame, role: str) -> pd.DataFrame:
    """Unify names that differ only in case or Unicode form, unless that would merge two runs."""
    spellings: dict[str, str] = {}
    first = {
        name: spellings.setdefault(normalize("NFKC", name).casefold(), name)
        for name in runs[role].unique().tolist()
    }
    if len(spellings) == len(first):
        return runs
    merged = runs.assign(**{role: runs[role].map(first)})
    return runs if merged.duplicated().any() else merged


def _common_fact(sheet: Sheet, fact: "pd.Series[float]", rows: NDArray[Any]) -> NDArray[Any]:
    first = fact.groupby(rows).first().to_numpy()
    differs = fact.notna().to_numpy() & ~np.isclose(fact, first[rows], rtol=SAME_FACT, atol=0)
    if differs.any():
        row = sheet.row_numbers[int(differs.argmax())]
        raise ValueError(
            f"row {row} has another {fact.name} than an earlier run on the same problem; "
            "remove the column, which a strong profile does not need"
        )
    return first
