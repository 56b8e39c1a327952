"""The Jacobian at the answer: the core chooses its points, and the run's evaluator calls them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from essaim._core import Slopes
from essaim.arrays import Floats
from essaim.objectives.evaluators import Evaluator
from essaim.objectives.functions import Sense
from essaim.objectives.variables import Variables
from essaim.solve.result import Result

# Tries beyond the first get at most this share of `max_evals`.
_SHARE_OF_BUDGET = 0.05


@dataclass(eq=False)
class Jacobian:
    residuals: Floats
    """Empty if the budget had no room for them."""
    columns: Floats
    """`(d, n)`: the slopes of the residuals along each variable, or 0 if it is held."""
    constraints: Floats
    normals: Floats
    """`(d, m)`: the slopes of the constraints."""
    doubts: list[float]
    """How far the two chords of a column differ, as a share of it; NaN if it was not measured."""
    steps: list[float]
    varied: list[int]
    senses: Sequence[Sense]
    points: list[Floats]
    costs: list[Floats]
    """With `points`, what counted as evaluations: a batch at a time."""


def varied(variables: Variables) -> list[int]:
    """The variables that have slopes: those that are neither fixed nor integers."""
    facts = zip(variables.lower.tolist(), variables.upper.tolist(), variables.integers, strict=True)
    return [j for j, (low, high, is_integer) in enumerate(facts) if low < high and not is_integer]


def reserve(variables: Variables, max_evals: int) -> int:
    """The evaluations to keep back from the search."""
    once = 2 * len(varied(variables))
    if max_evals < 2 * (once + 1):
        return min(1, max_evals - 1)
    return 1 + max(once, min(once * Slopes.MOST_TRIES, int(_SHARE_OF_BUDGET * max_evals)))


def differentiate(
    evaluator: Evaluator, result: Result, variables: Variables, allowance: float, count: int
) -> Jacobian:
    """The Jacobian at `result.x`, or as much as `allowance` evaluations give.

    `count` is the number of residuals, or 0 if it is not known.
    """
    allowance = allowance if math.isfinite(result.fun) else 0
    free = varied(variables)
    slopes = Slopes(result.x, variables.lower, variables.upper, free, allowance, count)
    senses: Sequence[Sense] = ()
    batches, costs = [], []
    while (points := slopes.ask()) is not None:
        evaluated = evaluator.evaluate(points, residuals=True)
        rows, senses = evaluated.whole(), senses or evaluated.senses
        slopes.tell(rows, evaluated.residuals)
        # A point that failed a guard has no residuals, and does not count.
        counts = [len(each) > 0 for each in evaluated.residuals] if senses else slice(None)
        batches.append(points[counts])
        costs.append(rows[counts, 0])
    return Jacobian(*slopes.finish(), free, senses, batches, costs)
