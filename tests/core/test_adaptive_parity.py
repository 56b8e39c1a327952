"""The adaptive moves and the refiner's step follow the NumPy reference, to a tolerance.

The two sum in different orders and have different eigensolvers, so their last bits differ.
"""

from contextlib import suppress
from itertools import permutations, product

import essaim
import numpy as np
import pytest
from essaim import functions
from reference import adaptive, refiner
from reference.draws import CoreDraws
from reference.search import BudgetSpent, Search

ENGINES = {"pso": adaptive.Swarm, "abc": adaptive.Colony, "sa": adaptive.Chains}
# Shares of the box. Differences of nearby values magnify the refiner's rounding.
MOVE_TOLERANCE, STEP_TOLERANCE = 1e-10, 1e-6
MAX_EVALS = 6000


class Pair:
    """One problem as the core sees it, and in the cube of the reference."""

    def __init__(self, fun, dim):
        self.fun = fun
        self.bounds = np.array([(-3.0 - j % 3, 4.1 + 0.7 * (j % 5)) for j in range(dim)])
        self.width = np.ptp(self.bounds, axis=1)

    def core_points(self, **options):
        seen = []
        essaim.minimize(lambda x: seen.append(x) or self.fun(x), self.bounds, **options)
        return np.array(seen) / self.width

    def search(self, **limits):
        return Search(
            lambda z: self.fun(z * self.width), self.bounds / self.width[:, None], **limits
        )


def run_points(pair, method, options):
    one_run = {"restarts": False, "refine": False, "noisy": False, "max_evals": MAX_EVALS}
    return pair.core_points(method=method, seed=1, **one_run, **options)


def points_followed(pair, method, options, points, orientations):
    """How many of the core's points the reference repeats, with each basis oriented as given."""
    search, upcoming = pair.search(max_evals=MAX_EVALS), iter(orientations)
    evaluate = search.evaluate

    def checked(z):
        done = len(search.points)
        if done == len(points) or abs(z - points[done]).max() > MOVE_TOLERANCE:
            raise BudgetSpent
        return evaluate(z)

    def orient(L, Q):
        order, signs = next(upcoming)
        return L[list(order)], Q[:, list(order)] * signs

    search.evaluate = checked
    with suppress(StopIteration):
        search.run(ENGINES[method], CoreDraws(1), orient=orient, **options)
    return len(search.points)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        *product(ENGINES, [{}, {"population": 4}, {"population": 37}]),
        ("pso", {"population": 9, "inertia": 0.8, "cognitive": 0.5, "social": 1.1}),
        ("abc", {"population": 9, "limit": 2}),
    ],
    ids=str,
)
def test_moves_along_a_diagonal_basis(method, options):
    pair = Pair(functions.rastrigin.problem(45, 1).fun, 45)
    count = 50 * options.get("population", 40)
    points = run_points(pair, method, options)[:count]
    assert points_followed(pair, method, options, points, []) == count


@pytest.mark.parametrize("method", ENGINES)
def test_moves_along_a_learnt_basis(method):
    """The order and signs of the axes are the eigensolver's choice, so they are searched for."""
    pair, options = Pair(functions.ellipsoid.problem(3, 1).fun, 3), {"population": 9}
    points = run_points(pair, method, options)[:120]
    signs = product((1, -1), repeat=3) if method == "sa" else [1]
    candidates, chosen = list(product(permutations(range(3)), signs)), []

    def followed(*more):
        return points_followed(pair, method, options, points, [*chosen, *more])

    while (before := followed()) < len(points):
        chosen.append(max(candidates, key=followed))
        assert followed() > before
    assert len(chosen) >= 3


@pytest.mark.parametrize(
    ("fun", "start"),
    [
        (functions.rosenbrock, [-1.2, 1]),
        (functions.rosenbrock, np.linspace(-2, 3, 13)),
        (functions.zakharov.problem(5, 1).fun, [-3, -3.9, 5.4, 0, 1]),
        (lambda x: 1e18 * functions.levy(x), [2, 3, -4]),
        (lambda x: functions.sphere(x - [9, 1, -9]), [0, 0, 0]),
        (lambda x: 1 + np.maximum(3 * x, -x).sum(), [0, 0, 0]),
    ],
    ids=[
        "valley",
        "thirteen variables",
        "from the walls",
        "huge values",
        "optimum on a wall",
        "stuck in a kink",
    ],
)
def test_the_first_steps_of_the_refiner(fun, start):
    pair = Pair(fun, len(start))
    # One particle with no inertia never moves, so the refiner starts from x0.
    idle = {"method": "pso", "variant": "classic", "population": 1, "inertia": 0}
    points = pair.core_points(x0=start, refine=True, max_iter=200, seed=1, **idle)
    steps = points[np.any(points != points[0], axis=1).argmax() :]
    search = pair.search()
    refiner.descend(search, points[0], iterations=6)
    expected = np.array(search.points)
    np.testing.assert_allclose(steps[: len(expected)], expected, rtol=0, atol=STEP_TOLERANCE)
