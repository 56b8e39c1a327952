"""The Jacobian at the answer, from three points along each variable.

The two slopes along a variable should agree. Where they do not, the step is too short for the
noise or too long for the curve, and others are tried.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from essaim.arrays import Floats
from essaim.objectives.functions import Evaluated, Sense
from essaim.objectives.variables import Variables
from essaim.solve.result import Result

# The cube root of the precision balances rounding against the formula's error.
_FIRST_STEP = 6e-6
# The second step is no simple multiple of the first, or both could round in the same way.
_OPPOSITE, _FARTHER = -0.618, 2.618
AGREEMENT = 1e-3
_GROWTH = 100
_MOST_TRIES = 5
# Tries beyond the first get at most this share of `max_evals`.
_SHARE_OF_BUDGET = 0.05
_RESIDUALS_AT_ONCE = 2**20


@dataclass(eq=False)
class Jacobian:
    residuals: Floats
    """Empty if the budget had no room for them."""
    columns: Floats
    """`(d, n)`: the slopes of the residuals along each variable, or 0 if it is held."""
    doubts: Floats
    """How far the two slopes of a column differ, as a share of it; NaN if it was not measured."""
    steps: Floats
    constraints: Floats
    normals: Floats
    """`(d, m)`: the slopes of the constraints."""
    senses: Sequence[Sense]
    points: list[Floats]
    costs: list[Floats]
    """With `points`, what was evaluated: a batch at a time."""


def varied(variables: Variables) -> list[int]:
    """The variables that have slopes: those that are neither fixed nor integers."""
    is_free = (variables.lower < variables.upper).tolist()
    return [j for j, is_integer in enumerate(variables.integers) if is_free[j] and not is_integer]


def reserve(variables: Variables, max_evals: int) -> int:
    """The evaluations to keep back from the search."""
    once = 2 * len(varied(variables))
    if max_evals < 2 * (once + 1):
        return min(1, max_evals - 1)
    return 1 + max(once, min(once * _MOST_TRIES, int(_SHARE_OF_BUDGET * max_evals)))


class _Axis:
    """The search for a good step along one variable."""

    def __init__(self, index: int, x: float, low: float, high: float) -> None:
        self.index, self._x, self._low, self._high = index, x, low, high
        # For a variable that is zero, or nearly, its own size is no guide.
        self._plain_step = _FIRST_STEP * min(high - low, 1)
        self._first = self._step = _FIRST_STEP * min(abs(x), high - low) or self._plain_step
        self._doubt, self._tries, self._growth = math.inf, 0, float(_GROWTH)

    def places(self) -> tuple[float, float]:
        """Two values to try, within the bounds."""
        x, below, above = self._x, self._x - self._low, self._high - self._x
        step = max(self._step, 1e3 * math.ulp(x))
        if step <= min(below, above):
            return x + step, x + _OPPOSITE * step
        room = above if above >= below else -below
        step = math.copysign(min(step, abs(room) / 3), room)
        return x + step, x + _FARTHER * step

    def retry(self, doubt: float, failed: Sequence[float]) -> bool:
        """Take in how the last places did, and say whether to try others."""
        self._tries += 1
        if doubt <= AGREEMENT or self._tries == _MOST_TRIES:
            return False
        if len(failed) == 1 and self._low < self._x < self._high:
            # The function is undefined on one side, which is as good as a wall.
            self._low, self._high = (
                (self._low, self._x) if failed[0] > self._x else (self._x, self._high)
            )
        elif doubt == math.inf and not failed and self._growth > 1:
            self._step = max(_GROWTH * self._step, self._plain_step)
        elif doubt < self._doubt or min(doubt, self._doubt) > 0.5:
            self._step *= self._growth
        elif self._growth > 1:
            self._growth = 1 / _GROWTH
            self._step = self._first * self._growth
            return True
        else:
            return False
        self._doubt = min(self._doubt, doubt)
        return True


def differentiate(
    probe: Callable[[Floats], Evaluated], result: Result, variables: Variables, allowance: float
) -> Jacobian:
    """The Jacobian at `result.x`, or as much as `allowance` evaluations give."""
    x, dim, left = result.x, len(result.x), allowance
    none, unknown = np.empty(0), np.full(dim, np.nan)
    if left < 1 or not math.isfinite(result.fun):
        return Jacobian(
            none, np.empty((dim, 0)), unknown, unknown, none, np.empty((dim, 0)), [], [], []
        )
    centre = probe(x[np.newaxis])
    row, (residuals,) = centre.whole()[0], centre.residuals
    jacobian = Jacobian(
        residuals,
        np.zeros((dim, len(residuals))),
        unknown,
        np.zeros(dim),
        row[1:],
        np.zeros((dim, len(row) - 1)),
        centre.senses,
        [x[np.newaxis]],
        [row[:1]],
    )
    ranges = list(zip(x.tolist(), variables.lower.tolist(), variables.upper.tolist(), strict=True))
    axes = [_Axis(j, *ranges[j]) for j in varied(variables)]
    left -= 1
    if left < 2 * len(axes) or not len(residuals):
        return jacobian
    at_once = max(1, _RESIDUALS_AT_ONCE // len(residuals))
    while axes and left >= 2:
        count = int(min(len(axes), at_once, left / 2))
        left -= 2 * count
        with np.errstate(all="ignore"):
            axes = axes[count:] + _measure(probe, x, axes[:count], jacobian)
    return jacobian


def _measure(
    probe: Callable[[Floats], Evaluated], x: Floats, axes: list[_Axis], jacobian: Jacobian
) -> list[_Axis]:
    """Keep each column that is the best so far, and return the axes to try again."""
    points = x[np.newaxis].repeat(2 * len(axes), axis=0)
    places = [axis.places() for axis in axes]
    for at, axis in enumerate(axes):
        points[2 * at, axis.index], points[2 * at + 1, axis.index] = places[at]
    evaluated = probe(points)
    rows, residuals = evaluated.whole(), evaluated.residuals
    jacobian.points.append(points)
    jacobian.costs.append(rows[:, 0])
    costs, again = rows[:, 0].tolist(), []
    for at, axis in enumerate(axes):
        j, pair, doubt = axis.index, slice(2 * at, 2 * at + 2), math.inf
        failed = [
            place
            for place, cost in zip(places[at], costs[pair], strict=True)
            if not math.isfinite(cost)
        ]
        near, far = (place - x.item(j) for place in places[at])
        if not failed and near != far and near and far:
            slope, gap = _slope(jacobian.residuals, residuals[pair], near, far)
            size = slope @ slope
            doubt = math.sqrt(gap @ gap / size) if 0 < size < math.inf else math.inf
            if not doubt >= jacobian.doubts[j]:
                jacobian.columns[j], jacobian.doubts[j], jacobian.steps[j] = slope, doubt, near
                if len(jacobian.constraints):
                    jacobian.normals[j], _ = _slope(jacobian.constraints, rows[pair, 1:], near, far)
        if axis.retry(doubt, failed):
            again.append(axis)
    return again


def _slope(
    centre: Floats, values: Sequence[Floats] | Floats, near: float, far: float
) -> tuple[Floats, Floats]:
    """The slope at the centre of the parabola through three points, and its chords' difference."""
    first = (values[0] - centre) / near
    gap = first - (values[1] - centre) / far
    return first + gap * (near / (far - near)), gap
