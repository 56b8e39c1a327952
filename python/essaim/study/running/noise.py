"""Notice that a problem with no `true_fun` is noisy, and estimate the value of a point.

The least of many draws says more of the noise than of the point, and would favour a solver that
only samples. So a run's best point is evaluated once more, outside the budget.
"""

import math

import numpy as np

from essaim.arrays import Floats
from essaim.study.running.cases import Case

_ROUNDING = 1e-9
# An estimate takes this share of the evaluations that the run made, within these limits.
_SHARE, _FEWEST_DRAWS, _MOST_DRAWS = 0.1, 3, 30
# A point has reached a target if the mean of so many draws is so many standard errors below it.
# One that lies on the target passes about 3 times in 1,000, by Student's t.
TARGET_DRAWS, _STANDARD_ERRORS = 30, 3


def draws_for(nfev: int) -> int:
    return min(max(round(_SHARE * nfev), _FEWEST_DRAWS), _MOST_DRAWS)


def estimate_if_noisy(
    case: Case, point: Floats, drawn: float, first: float, draws: int
) -> float | None:
    """The mean of `draws` fresh values at `point`, or None if they bear out the one `drawn`.

    `first` is the run's first value, which gives the scale of rounding where `drawn` is near 0.
    """
    if case.trusts_draws or (not case.seems_noisy and case.score(point) == drawn):
        return None
    values = _finite_scores(case, point, draws)
    if not len(values):
        return None
    scatters = np.ptp(values) > _ROUNDING * np.abs(values).max()
    was_lucky = values.mean() - drawn > _ROUNDING * max(abs(drawn), abs(first))
    # It is remembered, since noise that takes few values may repeat a draw by chance.
    case.seems_noisy |= bool(scatters or was_lucky)
    return float(values.mean()) if case.seems_noisy else None


def mean_if_below(case: Case, point: Floats, target: float) -> float | None:
    """The mean of fresh values at `point`, if they show that it has reached the target."""
    values = _finite_scores(case, point, TARGET_DRAWS)
    if len(values) < _FEWEST_DRAWS:
        return None
    mean, error = float(values.mean()), values.std(ddof=1) / math.sqrt(len(values))
    return mean if mean + _STANDARD_ERRORS * error <= target else None


def mean_score(case: Case, point: Floats, draws: int) -> float:
    """Over the evaluations that do not fail; infinity if all do."""
    values = _finite_scores(case, point, draws)
    return float(values.mean()) if len(values) else math.inf


def _finite_scores(case: Case, point: Floats, draws: int) -> Floats:
    values: Floats = np.array([case.score(point) for _ in range(draws)])
    return values[np.isfinite(values)]
