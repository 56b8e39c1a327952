"""The table of results that papers print: problems by solvers, each cell mean ± deviation."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from essaim.analysis import statistics
from essaim.arrays import Floats
from essaim.export.paper import BETTER, SIMILAR, WORSE, Entry, PaperTable

_FEWEST_DECIMALS, _MOST_DECIMALS = 2, 8
# Means that are nearer than this share of their size might read the same at the most decimals.
_TIED = 10.0**-_MOST_DECIMALS


def paper_table(
    samples: statistics.Samples, solvers: Sequence[str], baseline: str | None, alpha: float
) -> PaperTable:
    marks, beaten = {}, set()
    if baseline is not None:
        tests = statistics.rank_tests(samples, solvers, alpha, against=baseline)
        for problem, solver, winner in tests[["problem", "first", "winner"]].to_numpy().tolist():
            marks[problem, solver] = {solver: BETTER, baseline: WORSE}.get(winner, SIMILAR)
            if winner in (solver, baseline):
                beaten.add((problem, baseline if winner == solver else solver))
    cells = np.full((len(samples), len(solvers)), Entry.of(""), object)
    for row, (problem, found) in zip(cells, samples.items(), strict=True):
        means = {name: gaps.mean() for name, gaps in found.items() if np.isfinite(gaps).all()}
        least = min(means.values(), default=np.nan)
        behind = {n: m for n, m in means.items() if not math.isclose(m, least, rel_tol=_TIED)}
        decimals = _decimals(least, min(behind.values(), default=np.inf))
        for column, name in enumerate(solvers):
            if name in found:
                # One far run can give the least mean to a solver that is worse in most.
                best = name in means and name not in behind and (problem, name) not in beaten
                text = _described(found[name], decimals)
                row[column] = Entry.of(text, best, marks.get((problem, name), ""))
    index, columns = pd.Index(list(samples), name="problem"), pd.Index(solvers, name="solver")
    return PaperTable(cells, index, columns, object)


def _decimals(least: float, second: float) -> int:
    """Enough to tell the best mean from the next, which may share a large offset."""
    counts = range(_FEWEST_DECIMALS, _MOST_DECIMALS)
    return next((n for n in counts if f"{least:.{n}e}" != f"{second:.{n}e}"), _MOST_DECIMALS)


def _described(gaps: Floats, decimals: int) -> str:
    if failed := int((~np.isfinite(gaps)).sum()):
        return f"{failed} of {len(gaps)} failed"
    mean = f"{gaps.mean():.{decimals}e}" if gaps.any() else "0"
    if len(gaps) == 1:
        return mean
    with np.errstate(over="ignore"):
        return f"{mean} ± {gaps.std(ddof=1):.1e}" if np.ptp(gaps) else f"{mean} ± 0"
