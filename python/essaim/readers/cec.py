"""The results of a CEC competition: a file `SOLVER_FUNCTION_DIMENSION.txt` for each pairing.

It has no header. Each column is a run, and each row its gap to the optimum at one budget. The
number of rows tells which year's budgets they are.
"""

import re
from pathlib import Path

import numpy as np

from essaim.arrays import Floats
from essaim.readers.files import MAX_TABLE_BYTES, read_text
from essaim.readers.numbers import is_value, parse_all
from essaim.readers.traces import LoggedRun

_NAME = re.compile(r"(.+?)_f?(\d+)_d?(\d+)d?\.(txt|dat|csv)", re.IGNORECASE)
_SEPARATORS = re.compile(r"[\s,;]+")
_TENTHS = np.arange(1, 11) / 10
# By the number of rows, shares of 10,000 evaluations a variable: 2013, and 2014 to 2018.
_SHARES = {11: np.array([0.01, *_TENTHS]), 14: np.array([0.01, 0.02, 0.03, 0.05, *_TENTHS])}
# By the number of rows, the whole budget in each dimension: 2020, and 2022, whose last row is the
# evaluation at which the run ended.
_BUDGETS = {16: {5: 5e4, 10: 1e6, 15: 3e6, 20: 1e7}, 17: {2: 1e4, 10: 2e5, 20: 1e6}}


def is_results(path: Path) -> bool:
    """Whether it is named as such a file is, and opens with nothing but numbers."""
    if not _NAME.fullmatch(path.name) or not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        cells = _SEPARATORS.split(file.read(200).strip())[:-1]
    return bool(cells) and all(map(is_value, cells))


def read(path: Path) -> list[LoggedRun]:
    """The runs of one solver on one function."""
    name = _NAME.fullmatch(path.name)
    assert name is not None
    solver, number, dim = name[1], int(name[2]), int(name[3])
    gaps = _matrix(read_text(path, MAX_TABLE_BYTES))
    # Some entrants wrote a run a row. Along a run, the gap does not rise.
    rises_down, rises_across = ((np.diff(gaps[:16, :16], axis=a) > 0).sum() for a in (0, 1))
    known = {*_SHARES, *_BUDGETS}
    if gaps.shape[1] in known and (len(gaps) not in known or rises_across < rises_down):
        gaps = gaps.T
    budgets = _budgets(len(gaps), dim)
    ends = gaps[-1] if len(gaps) > len(budgets) else np.full(gaps.shape[1], budgets[-1])
    if not ((ends >= 1) & (ends <= 2 * budgets[-1])).all():
        raise ValueError("the last of its 17 rows must hold the evaluation at which each run ended")
    return [
        LoggedRun(
            solver=solver,
            function=f"cec_f{number}",
            dim=dim,
            instance=1,
            nfev=int(end),
            optimum=0.0,
            trace=np.column_stack([np.minimum(budgets, end), run[: len(budgets)]]),
        )
        for run, end in zip(gaps.T, ends, strict=True)
    ]


def _matrix(text: str) -> Floats:
    lines = (line.strip(" \t,;") for line in text.split("\n"))
    rows = [_SEPARATORS.split(line) for line in lines if line]
    width = len(rows[0])
    for number, cells in enumerate(rows, 1):
        if len(cells) != width:
            raise ValueError(f"row {number} has {len(cells)} numbers, and the first has {width}")
    cells = [cell for row in rows for cell in row]
    numbers = parse_all(cells, lambda cell: f"row {cell // width + 1}", ".")
    return numbers.reshape(-1, width)


def _budgets(rows: int, dim: int) -> Floats:
    if rows in _SHARES:
        return np.asarray((_SHARES[rows] * 10_000 * dim).round())
    if dim not in _BUDGETS.get(rows, {}):
        raise ValueError(
            f"no CEC competition that is known here has {rows} rows with {dim} variables: 2013 has "
            "11, 2014 to 2018 have 14, 2020 has 16 and 2022 has 17"
        )
    return np.asarray(np.floor(float(dim) ** (np.arange(16) / 5 - 3) * _BUDGETS[rows][dim] + 1e-6))
