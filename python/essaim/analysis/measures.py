"""What a matrix of runs yields: summaries, samples for the tests, profiles and convergence."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from essaim import profiles
from essaim.analysis import statistics
from essaim.analysis.matrix import Budget, RunMatrix
from essaim.analysis.pairing import Function, function_of
from essaim.arrays import Floats

SOLVED_WITHIN = 1e-8
# The 51 targets of COCO's runtime distributions (Hansen et al. 2021).
_TARGET_GAPS = np.logspace(2, -8, 51)


def precisions(matrix: RunMatrix, within: float | None) -> Floats:
    """For each row, how near its reference a run must come to succeed."""
    if within is None:
        return SOLVED_WITHIN * matrix.units()
    if not 0 <= within < np.inf:
        raise ValueError(f"within must be a finite number from 0 up, not {within!r}")
    return np.full(len(matrix.f0), float(within))


def summary(
    matrix: RunMatrix,
    runs: pd.DataFrame,
    keys: list[str],
    budget: Budget,
    within: float | None,
    gaps: bool,
) -> pd.DataFrame:
    """`runs` is the matrix's runs as a table, and is overwritten."""
    references = matrix.references()
    runs["fun"] = matrix.of_runs(matrix.values(budget))
    enough = references + precisions(matrix, within)
    if within is None:
        enough = np.where(np.isnan(matrix.targets), enough, matrix.targets)
    runs["cost"] = matrix.of_runs(matrix.costs(enough))
    if within is None:  # Of a noisy run's estimates, only the last is sure enough for a success.
        lasts = [run.history_nfev[-1] if run.draws else 0 for run in matrix.runs]
        runs["cost"] = np.maximum(runs["cost"], lasts)
    if budget is not None:
        budgets = matrix.budgets(budget)
        runs["cost"] = runs["cost"].where(runs["cost"] <= budgets, np.inf)
        runs["seconds"] = runs["seconds"].where(runs["nfev"] <= budgets)
        runs["nfev"] = np.minimum(runs["nfev"], budgets)
    if within is None:  # An estimate passes the optimum by chance, and proves no such precision.
        runs.loc[[run.draws > 0 and run.target is None for run in matrix.runs], "cost"] = np.nan
    if gaps:
        runs["fun"] -= np.nan_to_num(references)[matrix.rows]
    order = np.lexsort([runs[key].factorize()[0] for key in reversed(keys)])
    return statistics.summarise(runs.iloc[order], keys)


def samples(
    matrix: RunMatrix,
    labels: Mapping[Function, str],
    budget: Budget,
    within: float | None,
) -> statistics.Samples:
    """Each solver's gaps on each function, over its instances and seeds; 0 where it succeeded.

    Without a known optimum they are the values themselves, or for a function of several
    instances, the gaps to the best value found on each. Below an optimum that was beaten they
    are negative.
    """
    firsts = np.unique(matrix.problems, return_index=True)[1]
    several = (np.bincount(matrix.functions[firsts]) > 1)[matrix.functions]
    known = ~np.isnan(matrix.optima)
    offsets = np.where(known | several, np.nan_to_num(matrix.references()), 0)
    values = matrix.tied(matrix.values(budget))
    floors = matrix.floors()[:, None]
    solved = values <= _rounded_up(floors + precisions(matrix, within)[:, None])
    gaps = matrix.of_runs(np.where(solved, floors, values) - offsets[:, None])
    cells = matrix.functions[matrix.rows] * values.shape[1] + matrix.columns
    order = np.argsort(cells, kind="stable")
    found: statistics.Samples = {}
    for places in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1):
        run = matrix.runs[places[0]]
        found.setdefault(labels[function_of(run)], {})[run.solver] = gaps[places]
    return found


def quality_profile(
    matrix: RunMatrix, solvers: Sequence[str], budget: Budget, strong: bool, reference: str
) -> profiles.QualityProfile:
    values = matrix.tied(matrix.values(budget))
    return profiles.quality(
        values,
        matrix.tied(matrix.f0),
        strong,
        _reference(matrix, values, reference, strong),
        groups=matrix.functions,
        weights=matrix.weights,
        solvers=solvers,
    )


def costs(matrix: RunMatrix, tolerance: float, reference: str) -> Floats:
    """The evaluations to leave `tolerance` of the starting gap."""
    if not 0 <= tolerance <= 1:
        raise ValueError(f"tolerance must lie between 0 and 1, not {tolerance!r}")
    least = _reference(matrix, matrix.tied(matrix.values()), reference)
    with np.errstate(all="ignore"):
        enough = np.minimum(least + tolerance * (matrix.f0 - least), matrix.f0)
    return matrix.costs(matrix.tied(enough))


def target_profile(
    matrix: RunMatrix, solvers: Sequence[str], gaps: ArrayLike | None
) -> profiles.CostProfile:
    above = np.outer(matrix.units(), _TARGET_GAPS) if gaps is None else np.ravel(gaps)
    levels = matrix.references()[:, None] + above
    levels[_rounded_up(levels) < matrix.targets[:, None]] = -np.inf  # Runs stop before these.
    paid = matrix.costs(levels)
    # A data profile, made in place: with a cost for each target, copies would take much memory.
    paid /= matrix.dims[:, None, None] + 1
    weights = None if matrix.weights is None else matrix.weights.T.repeat(paid.shape[2], axis=1)
    paid = paid.transpose(1, 0, 2).reshape(len(solvers), -1)
    return profiles.CostProfile(paid, tuple(solvers), "kappa", 0, weights)


def convergence(
    matrix: RunMatrix, solvers: Sequence[str], evaluations: ArrayLike | None, shares: bool
) -> pd.DataFrame:
    """Quartiles of the best value so far, or of the `shares` of the starting gap that it leaves."""
    if evaluations is None:
        longest = max(1, *(run.nfev for run in matrix.runs))
        evaluations = np.unique(np.geomspace(1, longest, 200).round())
    budgets, references = np.ravel(evaluations), matrix.references()
    quartiles = []
    for column in range(len(solvers)):
        places = np.flatnonzero(matrix.columns == column)
        best = np.empty((len(places), len(budgets)))
        for row, place in zip(best, places.tolist(), strict=True):
            row[:] = matrix.runs[place].best_after(budgets)
        if shares:
            least, start = (row[matrix.rows[places], None] for row in (references, matrix.f0))
            reached = best <= least
            with np.errstate(all="ignore"):
                best -= least
                best /= np.maximum(start - least, 0)
            best[np.isnan(best)], best[reached] = np.inf, 0
        quartiles.append(statistics.quartiles(best))
    index = pd.MultiIndex.from_product([solvers, budgets], names=["solver", "nfev"])
    return pd.DataFrame(np.hstack(quartiles).T, index, ["q1", "median", "q3"])


def _rounded_up(levels: Floats) -> Floats:
    """So that a level counts as a problem's target if the two differ only by rounding."""
    return np.where(np.isfinite(levels), levels + 4 * np.abs(np.spacing(levels)), levels)


def _reference(matrix: RunMatrix, values: Floats, reference: str, strong: bool = False) -> Floats:
    if reference not in ("best", "optimum"):
        raise ValueError(f'reference must be "best" or "optimum", not {reference!r}')
    least = matrix.least(values)
    if reference == "optimum":
        least = np.where(np.isnan(matrix.optima), least, matrix.optima)
    # A start may be better than all that was found, if no solver evaluated it.
    return least if strong else np.fmin(least, matrix.f0)
