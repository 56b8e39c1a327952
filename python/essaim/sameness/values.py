"""Evaluate stored points again, and tell an edited objective from a noisy one.

An unchanged, exact objective costs one evaluation a point. Only a point that disagrees is
repeated, until its values scatter widely enough to explain the stored one or plainly do not.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from essaim.arrays import Flags, Floats

MAX_POINTS = 5

# Allows for another machine's rounding, or another order of summation, and little else.
_ROUNDING = 1e-12
# Two draws of Gaussian noise differ by more than six deviations once in 45,000 times.
_DEVIATIONS = 6.0
# A value is explained if it is within this many ranges of the repeats. Simulated on Cauchy noise.
_RANGES = 3.0
# No noise is taken to explain a value that is this many ranges away.
_JUMP_RANGES = 3000.0
# The repeats of a lone suspect. A failure that strikes one call in five shows in them, 999 in 1000.
_MOST_REPEATS = 32
_NOISY_REPEATS = 8
# Noise may put a point or two far off, but hardly this many.
_NOISY_QUORUM = 3


@dataclass(frozen=True)
class Change:
    """A stored point, by its place, with the values that it had and those that it has."""

    index: int
    then: Floats
    now: Floats

    def __str__(self) -> str:
        return f"had {_describe(self.then)} and now has {_describe(self.now)}"


def find_change(
    evaluate: Callable[[Floats], ArrayLike], points: Floats, stored: ArrayLike, noise: float = 0.0
) -> Change | None:
    """What shows that `evaluate` is not the function that gave the `stored` values, if anything.

    Args:
        evaluate: Gives f, or a row `[f, c...]`, for each of `(n, d)` points.
        points: Up to `MAX_POINTS`, the best first. It alone may have been picked for its value,
            which may be a lucky draw. A noisy objective needs three to be found changed.
        stored: What `evaluate` gave for them.
        noise: The standard deviation of f, if it is known.
    """
    then = np.array(stored, np.float64).reshape(len(points), -1)
    draws: list[list[Floats]] = [[] for _ in then]
    tolerance = _rounding(then)
    noisy = np.zeros(then.shape[1], bool)
    if noise > 0:
        tolerance[:, 0] += _DEVIATIONS * _usual_noise(noise, then[:, 0])
        noisy[0] = True
    ranges_off = np.zeros_like(then)
    suspects = list(range(len(then)))
    repeats = 0
    while True:
        # A lone point is asked after another, since an objective may remember its last call.
        asked = suspects if len(suspects) > 1 or repeats != 1 else _with_another(suspects, then)
        rows = np.array(evaluate(points[asked]), np.float64).reshape(len(asked), -1)
        if rows.shape[1] != then.shape[1]:
            return Change(asked[0], then[asked[0]], rows[0])
        repeats += 1
        for index, row in zip(asked, rows, strict=True):
            draws[index].append(row)
            low, high = _finite_range(np.array(draws[index]))
            noisy |= high - low > _ROUNDING * np.abs(high)
            ranges_off[index] = _ranges_off(then[index], np.array(draws[index]), tolerance[index])
        suspects = [index for index in suspects if (ranges_off[index] > _RANGES).any()]
        guilty = _beyond_chance(ranges_off, noisy) if repeats > 1 else suspects
        suspects = [index for index in suspects if index in guilty]
        if not suspects:
            return None
        if repeats >= _repeats_needed(len(suspects), bool(noisy.any())):
            return Change(suspects[0], then[suspects[0]], draws[suspects[0]][-1])


def _with_another(suspects: list[int], then: Floats) -> list[int]:
    return [index for index in range(len(then)) if index not in suspects][:1] + suspects


def _usual_noise(noise: float, values: Floats) -> float:
    """One random penalty can make a deviation huge. Noise also sets the stored values apart."""
    gaps = np.sort(np.diff(np.unique(values[np.isfinite(values)])))
    return min(noise, _RANGES * gaps[(len(gaps) - 1) // 2]) if len(gaps) > 1 else noise


def _rounding(then: Floats) -> Floats:
    """How far rounding may move each value. Near 0, that goes by the size of the other values."""
    sizes = np.abs(np.where(np.isfinite(then), then, 0))
    for column in sizes.T:
        distinct = np.unique(column)
        # The largest may be a penalty, such as 1e30, that says nothing of the others' rounding.
        largest = min(distinct[-1], 1.0) if len(then) > 2 else 1.0
        column[:] = np.maximum(column, max(distinct[(len(distinct) - 1) // 2], 0.1 * largest))
    tolerance: Floats = _ROUNDING * sizes
    return tolerance


def _finite_range(draws: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest finite value of each column; NaN if it has none."""
    finite = np.where(np.isfinite(draws), draws, np.nan)
    return np.fmin.reduce(finite), np.fmax.reduce(finite)


def _ranges_off(then: Floats, draws: Floats, tolerance: Floats) -> Floats:
    """How far each stored value is from the draws, in units of their range and the tolerance."""
    low, high = _finite_range(draws)
    with np.errstate(all="ignore"):
        beyond = np.maximum(low - then, then - high)
        # A draw that is very much further away than the nearest is a random penalty, not scatter.
        is_wild = (beyond > 0) & (np.abs(draws - then) > _JUMP_RANGES * (beyond + tolerance))
        low, high = _finite_range(np.where(is_wild, np.nan, draws))
        off = beyond / (high - low + tolerance / _RANGES)
    seen = ((draws == then) | (np.isnan(draws) & np.isnan(then))).any(axis=0)
    return np.where(seen, 0.0, np.where(np.isnan(off), np.inf, off))


def _beyond_chance(ranges_off: Floats, noisy: Flags) -> list[int]:
    """The points that are off in a way that heavy tails and a lucky best do not account for."""
    off = ranges_off > _RANGES
    jumps = ranges_off > _JUMP_RANGES
    jumps[0] = False
    counted = off.sum(axis=0) >= _NOISY_QUORUM
    guilty: list[int] = np.flatnonzero((jumps | (off & (counted | ~noisy))).any(axis=1)).tolist()
    return guilty


def _repeats_needed(suspects: int, noisy: bool) -> int:
    """32, 12, 7, 4 and 3 for one to five suspects, each of which is evidence of its own."""
    return max(math.ceil(_MOST_REPEATS / suspects**1.5), _NOISY_REPEATS if noisy else 0)


def _describe(values: Floats) -> str:
    return f"the value {values[0]}" if len(values) == 1 else f"the values {values[:8].tolist()}"
