"""Summaries and significance tests of the runs' final values.

A run that found no finite value has infinity: it ranks last, and is never dropped.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from essaim.arrays import Floats

Samples = dict[str, dict[str, Floats]]
"""The final values of each problem's runs, by solver."""


class Friedman(NamedTuple):
    """Each solver's mean rank over the problems (1 is best), and the chance of such a spread."""

    ranks: "pd.Series[float]"
    pvalue: float


class Nemenyi(NamedTuple):
    """Mean ranks, best first; the least gap between two that is significant; and each pair."""

    ranks: "pd.Series[float]"
    critical_difference: float
    pairs: pd.DataFrame
    """`first`, `second`, the `difference` of their ranks, its `pvalue`, and any `winner`."""


def quartiles(values: Floats) -> Floats:
    """The three quartiles down the first axis, interpolated; one that borders on infinity is it."""
    ordered = np.sort(values, axis=0)
    places = (len(ordered) - 1) * np.array([0.25, 0.5, 0.75])
    low, high = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
    share = (places % 1).reshape(3, *[1] * (values.ndim - 1))
    with np.errstate(invalid="ignore"):
        between: Floats = low * (1 - share) + high * share
    between[low == high] = low[low == high]
    return between


@np.errstate(all="ignore")  # a group may hold infinities of both signs
def summarise(runs: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Statistics of `fun` in each group. `cost` is the evaluation that met the target: infinity
    if none did, NaN if that cannot be known.
    """
    success = np.isfinite(runs["cost"])
    groups = runs.assign(success=success, spent=runs["cost"].where(success, runs["nfev"])).groupby(
        list(by), sort=False, dropna=False
    )
    values = runs["fun"].to_numpy()
    members = np.split(
        values[np.argsort(groups.ngroup().to_numpy(), kind="stable")],
        groups.size().cumsum().tolist()[:-1],
    )
    is_known = groups["cost"].count() == groups.size()
    # Expected running time (Auger and Hansen 2005): all that was spent, per success.
    ert = (groups["spent"].sum() / groups["success"].sum()).fillna(np.inf)
    q1, median, q3 = np.transpose([quartiles(group) for group in members])
    return pd.DataFrame(
        {
            "runs": groups.size(),
            "errors": groups["error"].count(),
            "mean": groups["fun"].mean(),
            "std": groups["fun"].std(),
            "best": groups["fun"].min(),
            "q1": q1,
            "median": median,
            "q3": q3,
            "seconds": groups["seconds"].mean(),
            "success_rate": groups["success"].mean().where(is_known),
            "ert": ert.where(is_known),
        }
    )


def rank_tests(
    samples: Samples, solvers: Sequence[str], alpha: float, against: str | None = None
) -> pd.DataFrame:
    """Test each pair of solvers on each problem, or only each other solver `against` one."""
    _check_level(alpha)
    pairs = [
        (problem, second, first) if first == against else (problem, first, second)
        for problem, found in samples.items()
        for first, second in combinations([name for name in solvers if name in found], 2)
        if against in (None, first, second)
    ]
    tests = pd.DataFrame(pairs, columns=["problem", "first", "second"])
    effect, pvalue = _rank_sums([(samples[p][a], samples[p][b]) for p, a, b in pairs])
    adjusted = np.empty(len(pairs))
    for family in tests.groupby("problem").indices.values():
        adjusted[family] = holm(pvalue[family])
    winner = tests["first"].where(effect > 0.5, tests["second"]).where(adjusted <= alpha)
    return tests.assign(effect=effect, pvalue=pvalue, pvalue_holm=adjusted, winner=winner)


def holm(pvalues: Floats) -> Floats:
    """Adjust a family of p-values by Holm's (1979) step-down rule, which SciPy lacks."""
    order = np.argsort(pvalues)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def friedman(samples: Samples, solvers: Sequence[str]) -> Friedman:
    """Rank the solvers by their median on each problem, and test the ranks."""
    from scipy import stats  # slow to import

    medians = [[quartiles(found[name])[1] for name in solvers] for found in samples.values()]
    ranks = stats.rankdata(medians, axis=1)
    untied = ranks[np.ptp(ranks, axis=1) > 0]
    if len(untied) == 0:
        pvalue = 1.0
    elif len(solvers) == 2:  # SciPy wants three; for two, Friedman's test is the sign test
        pvalue = stats.binomtest(int((untied[:, 0] == 1).sum()), len(untied)).pvalue
    else:
        pvalue = float(stats.friedmanchisquare(*ranks.T).pvalue)
    index = pd.Index(solvers, name="solver")
    return Friedman(pd.Series(ranks.mean(axis=0), index, name="mean_rank"), float(pvalue))


def nemenyi(samples: Samples, solvers: Sequence[str], alpha: float) -> Nemenyi:
    """Nemenyi's test of the mean ranks, as Demšar (2006) gives it."""
    from scipy import stats  # slow to import

    _check_level(alpha)
    count = len(solvers)
    if count < 2:
        raise ValueError("a test of ranks needs two solvers or more")
    ranks, overall = friedman(samples, solvers)
    ranks = ranks.sort_values(kind="stable")
    # The range of so many standard normal variables, scaled to the deviation of one mean rank.
    spread = stats.studentized_range(
        count, np.inf, scale=(count * (count + 1) / 12 / len(samples)) ** 0.5
    )
    better, worse = np.triu_indices(count, 1)
    difference = ranks.to_numpy()[worse] - ranks.to_numpy()[better]
    distinct, places = np.unique(difference, return_inverse=True)
    pairs = pd.DataFrame({"first": ranks.index[better], "second": ranks.index[worse]})
    pairs = pairs.assign(difference=difference, pvalue=spread.sf(distinct)[places])
    pairs["winner"] = pairs["first"].where((pairs["pvalue"] <= alpha) & (overall <= alpha))
    return Nemenyi(ranks, float(spread.isf(alpha)), pairs)


def runs_needed(tests: int, alpha: float) -> int:
    """The fewest runs a solver with which one of so many rank-sum tests can pass Holm's rule."""
    return next(runs for runs in range(1, 64) if 2 / math.comb(2 * runs, runs) * tests <= alpha)


def _check_level(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha!r}")


def _rank_sums(pairs: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """The chance that a first value is below a second, and the two-sided p-value, of each pair."""
    from scipy import stats  # slow to import

    # One call tests many pairs, but picks one method for them all, from their sizes and ties.
    batches = defaultdict(list)
    effect, pvalue = np.full(len(pairs), 0.5), np.ones(len(pairs))
    for place, (first, second) in enumerate(pairs):
        distinct = len({*first.tolist(), *second.tolist()})
        if distinct > 1:
            batches[len(first), len(second), distinct < len(first) + len(second)].append(place)
    for (m, n, _), places in batches.items():
        firsts, seconds = ([pairs[place][side] for place in places] for side in (0, 1))
        test = stats.mannwhitneyu(firsts, seconds, axis=1)
        effect[places], pvalue[places] = 1 - test.statistic / (m * n), test.pvalue
    return effect, pvalue
