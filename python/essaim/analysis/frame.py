"""The runs of a study as a table, and the rows of it that a selection names."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from essaim.analysis.pairing import function_of
from essaim.study.run import COLUMNS, Run

_NAMES_SHOWN = 20


def frame_of(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each run, with `COLUMNS` and a column for each option of a sweep."""
    columns = {name: [getattr(run, name) for run in runs] for name in COLUMNS}
    columns["function"] = [function_of(run)[0] for run in runs]
    for name in dict.fromkeys(name for run in runs for name in run.options):
        values = [run.options.get(name) for run in runs]
        # Beside None, pandas would turn 5 into 5.0 and None into NaN.
        columns[name] = [*map(str, values)] if None in values else values
    return pd.DataFrame(columns)


def matching(frame: pd.DataFrame, wanted: Mapping[str, Any]) -> list[int]:
    """The rows that have, in each column, one of the values `wanted` there. None allows any."""
    kept = np.ones(len(frame), bool)
    for column, given in wanted.items():
        if given is not None:
            kept &= frame[column].isin(chosen(given, frame[column].dropna().unique(), column))
    if not kept.any():
        raise ValueError("no run matches all that is selected")
    return [*map(int, np.flatnonzero(kept))]


def listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def chosen(given: Any, names: Any, noun: str) -> list[Any]:
    """One name or several, each of which must be among `names`."""
    picked, known = listed(given), set(names)
    for name in picked:
        if name not in known:
            shown = ", ".join(map(str, names[:_NAMES_SHOWN]))
            shown += ", ..." * (len(names) > _NAMES_SHOWN)
            raise ValueError(f"the study has no {noun} {name!r}; it has {shown or 'none'}")
    return picked
