"""Turn a table of final values into runs, so that it gets the statistics of any study."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from essaim.profiles import names
from essaim.profiles.table import FACTS, INSTANCE
from essaim.study.run import Run

_OTHER_NAMES = {"dim": "n", "optimum": "reference", "fun": "value"}
_KNOWN = (
    "problem", "solver", "seed", "value", "instance", "function", "group", *FACTS, *_OTHER_NAMES,
)  # fmt: skip
_ONE_STEP = np.ones(1, np.int64)


def runs_of_table(frame: pd.DataFrame) -> list[Run]:
    """A run for each value of a long table, or of a wide one as `read_table` returns it."""
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(
            f"from_table takes a DataFrame, not a {type(frame).__name__}; "
            "essaim.profiles.read_table reads one from a file"
        )
    table = _long(frame)
    for name in ("problem", "solver"):
        if table[name].isna().any():
            raise ValueError(f"the column {name} has an empty cell")
        table[name] = table[name].astype(str)
    for name in ("value", *FACTS):
        try:
            table[name] = pd.to_numeric(table.get(name, np.nan))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must hold numbers, with NaN for a failure: {error}") from None
    table = table.astype(dict.fromkeys(("value", *FACTS), float))
    table.loc[_failures(table), "value"] = np.nan
    _name_problems(table)
    seeds = table.get("seed", table.groupby(["problem", "solver"]).cumcount())
    whole = pd.to_numeric(seeds, errors="coerce")
    table["seed"] = whole.astype(int) if (whole % 1 == 0).all() else seeds.factorize()[0]
    table["reference"] = table.groupby("problem")["reference"].transform("first")
    if "group" not in table:
        table["group"] = None
    return [_run(row) for row in table.itertuples(index=False)]


def _long(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.rename(columns=_usual).rename_axis([*map(_usual, frame.index.names)])
    frame = _with_usual_roles(frame)
    given = {*frame.columns, *frame.index.names}
    is_long = "solver" in given
    if not given & {"solver", "problem", "function"}:
        frame = frame.rename_axis("problem") if frame.index.nlevels == 1 else frame
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    table = frame.reset_index(named) if named else frame.copy()
    if not is_long:
        if "value" in table:
            raise ValueError("a table with a column value needs one named solver")
        for name in table.select_dtypes(bool):
            raise ValueError(f"the column {name!r} is no solver's values; mark failures by NaN")
        about = [name for name in table if name in _KNOWN]
        table = table.melt(about, var_name="solver", value_name="value")
    table = table.reset_index(drop=True)
    table = table.rename(
        columns={old: new for old, new in _OTHER_NAMES.items() if new not in table}
    )
    if "problem" not in table and "function" in table:
        table["problem"] = table["function"]
    missing = [name for name in ("problem", "solver", "value") if name not in table]
    if missing or table.empty:
        raise ValueError(
            "the table needs rows, and the columns problem, solver, value and, for repeated runs, "
            f"seed; it has {', '.join(map(str, frame.columns))}"
        )
    return table


def _usual(name: object) -> object:
    return name.lower() if isinstance(name, str) and name.lower() in _KNOWN else name


def _with_usual_roles(frame: pd.DataFrame) -> pd.DataFrame:
    """A long table may name its columns as `read_table` allows, such as Algorithm and Run."""
    given = {_OTHER_NAMES.get(name, name) for name in map(str, [*frame, *frame.index.names])}
    others = [name for name in frame if isinstance(name, str) and name not in _KNOWN]
    roles = {names.role_of(name): name for name in reversed(others)}
    if "solver" not in given and "solver" not in roles:
        return frame
    for name in others:
        if name.lower() in names.VALUES:
            roles.setdefault("value", name)
    if "function" in given:
        given.add("problem")
    return frame.rename(columns={roles[role]: role for role in roles.keys() & {*_KNOWN} - given})


def _failures(table: pd.DataFrame) -> NDArray[np.bool_]:
    """The rows that a flag such as `success` calls failures. A code cannot be understood."""
    flags, doubts = [], []
    for name, cells in table.items():
        plain = names.plain(str(name))
        says_success = names.SAYS_SUCCESS.fullmatch(plain)
        is_status = names.SAYS_STATUS.fullmatch(plain) or (says_success and cells.dtype.kind == "O")
        is_binary = cells.notna().any() and cells.dropna().isin([True, False, 0, 1]).all()
        if is_binary and names.SAYS_FAILURE.fullmatch(plain):
            flags.append(cells.isin([True, 1]))
        elif is_binary and says_success:
            flags.append(~cells.isin([True, 1]))
        elif names.VIOLATION.fullmatch(plain):
            if (pd.to_numeric(cells, errors="coerce") > names.NEGLIGIBLE_VIOLATION).any():
                doubts.append(names.violation_message(name))
        elif is_status and cells.nunique() > 1:
            doubts.append(
                f"the column {name!r} may say which runs failed; add a column success of "
                "True and False, or leave this one out"
            )
    if doubts and not flags:
        raise ValueError(doubts[0])
    return np.any(flags, axis=0) if flags else np.zeros(len(table), bool)


def _name_problems(table: pd.DataFrame) -> None:
    """Give each problem a function, and a name of its own in each dimension and instance."""
    if "function" not in table:
        table["function"] = table["problem"].str.replace(INSTANCE, "", regex=True)
    # A failed run may not have reported its size.
    sizes = table.groupby("problem")["n"]
    table["n"] = table["n"].fillna(sizes.transform("first")).fillna(0).astype(int)
    if (sizes.nunique() > 1).any():
        table["problem"] += "-" + table["n"].astype(str) + "d"
    if "instance" in table:
        table["problem"] += "-i" + table["instance"].astype(str)


def _run(row: Any) -> Run:
    found = int(np.isfinite(row.value))
    return Run(
        solver=row.solver,
        problem=row.problem,
        dim=row.n,
        seed=row.seed,
        f0=row.f0,
        nfev=0,
        history_nfev=_ONE_STEP[:found],
        history_fun=np.array([row.value])[:found],
        optimum=None if pd.isna(row.reference) else row.reference,
        function=None if pd.isna(row.function) else str(row.function),
        group=None if pd.isna(row.group) else str(row.group),
    )
