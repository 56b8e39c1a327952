"""Other minima that the data cannot tell from the best, of which standard errors know nothing."""

from collections.abc import Sequence

import numpy as np

from essaim.arrays import Floats
from essaim.fitting.uncertainty import INTEGER, Uncertainty
from essaim.solve.result import Minimum

# A rise in chi-square of 4 is two standard errors, so a point beyond three is in another basin.
_RISE, _APART = 4, 3
# Two descents to one minimum agree to about this share, in place and in value.
_SAME = 1e-6


def rival(minima: Sequence[Minimum], uncertainty: Uncertainty) -> dict[int, float]:
    """The values, by index, that set apart the best such minimum. Empty if there is none."""
    if len(minima) < 2:
        return {}
    best, *others = minima
    errors = np.sqrt(uncertainty.covariance.diagonal())
    errors[[note == INTEGER for note in uncertainty.notes]] = 0
    reach = np.maximum(_APART * errors, _SAME * abs(best.x))
    for other in others:
        if not other.fun - best.fun <= _RISE * uncertainty.variance:
            break
        apart = np.flatnonzero(abs(other.x - best.x) > reach)
        if len(apart) and not _is_swap(best.x[apart], other.x[apart], reach[apart]):
            return {int(j): other.x.item(j) for j in apart}
    return {}


def level_starts(minima: Sequence[Minimum]) -> int:
    """How many starts reached the best value at another point."""
    return sum(other.count for other in minima[1:] if other.fun <= minima[0].fun * (1 + _SAME))


def _is_swap(best: Floats, other: Floats, reach: Floats) -> bool:
    """Whether the same values have changed places, as those of two like terms may."""
    order = np.argsort(best)
    return bool((abs(best[order] - np.sort(other)) <= reach[order]).all())
