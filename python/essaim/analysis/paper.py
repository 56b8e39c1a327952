"""The table of results that papers print: problems by solvers, each cell mean ± deviation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from essaim.analysis import statistics
from essaim.arrays import Floats
from essaim.export.paper import BETTER, SIMILAR, WORSE, Entry, PaperTable

_FEWEST_DECIMALS, _MOST_DECIMALS = 2, 8


def paper_table(
    samples: statistics.Samples, solvers: Sequence[str], baseline: str | None, alpha: float
) -> PaperTable:
    marks = {}
    if baseline is not None:
        tests = statistics.rank_tests(samples, solvers, alpha, against=baseline)
        for problem, solver, winner in tests[["problem", "first", "winner"]].to_numpy().tolist():
            marks[problem, solver] = {solver: BETTER, baseline: WORSE}.get(winner, SIMILAR)
    cells = np.full((len(samples), len(solvers)), Entry.of(""), object)
    for row, (problem, found) in zip(cells, samples.items(), strict=True):
        means = {name: gaps.mean() for name, gaps in found.items() if np.isfinite(gaps).all()}
        decimals, least = _decimals(set(means.values())), min(means.values(), default=np.nan)
        for column, name in enumerate(solvers):
            if name in found:
                # What reads the same as the best is as good as it.
                best = name in means and f"{means[name]:.{decimals}e}" == f"{least:.{decimals}e}"
                text = _described(found[name], decimals)
                row[column] = Entry.of(text, best, marks.get((problem, name), ""))
    index, columns = pd.Index(list(samples), name="problem"), pd.Index(solvers, name="solver")
    return PaperTable(cells, index, columns, object)


def _decimals(means: set[float]) -> int:
    """Enough to tell the best mean from the next, which may share a large offset."""
    leading = sorted(means)[:2]
    for decimals in range(_FEWEST_DECIMALS, _MOST_DECIMALS + 1):
        if len({f"{mean:.{decimals}e}" for mean in leading}) == len(leading):
            return decimals
    return _FEWEST_DECIMALS


def _described(gaps: Floats, decimals: int) -> str:
    if failed := int((~np.isfinite(gaps)).sum()):
        return f"{failed} of {len(gaps)} failed"
    mean = f"{gaps.mean():.{decimals}e}" if gaps.any() else "0"
    if len(gaps) == 1:
        return mean
    with np.errstate(over="ignore"):
        return f"{mean} ± {gaps.std(ddof=1):.1e}" if np.ptp(gaps) else f"{mean} ± 0"
