"""Telling an edited objective from noise, by its values at stored points."""

import numpy as np
import pytest
from essaim.sameness import find_change

POINTS = np.arange(5.0)[:, None]
NOISES = {
    "gaussian": lambda random, n: random.normal(size=n),
    "cauchy": lambda random, n: random.standard_cauchy(n),
    "lognormal": lambda random, n: random.lognormal(0, 2, n),
    "counts": lambda random, n: random.poisson(2, n),
    "a coin": lambda random, n: random.integers(2, size=n),
    "failures": lambda random, n: np.where(random.random(n) < 0.25, np.nan, 0),
    "last bits": lambda random, n: random.integers(-2, 3, n) * 1e-14,
}


def square(points):
    return points[:, 0] ** 2


def test_an_exact_objective_costs_one_evaluation_a_point():
    asked = []
    assert find_change(lambda p: asked.extend(p) or square(p), POINTS, square(POINTS)) is None
    assert len(asked) == len(POINTS)


@pytest.mark.parametrize("index", range(5))
@pytest.mark.parametrize("then", [np.nan, np.inf, 1e30, 7.0])
def test_a_change_at_any_one_point_is_found(index, then):
    stored = square(POINTS)
    stored[index] = then
    change = find_change(square, POINTS, stored)
    assert str(change) == f"had the value {then} and now has the value {index**2.0}"


def test_a_penalty_hides_no_change():
    stored = [0, 1, 1e30, 1e30, 1e30]
    assert find_change(lambda p: np.where(p > 1, 1e30, p + 1e-9), POINTS, stored).index == 0


def test_an_exact_constraint_is_checked_beside_a_noisy_objective():
    random = np.random.default_rng(1)

    def rows(limit):
        return lambda p: np.column_stack([random.normal(size=len(p)), np.maximum(p[:, 0], limit)])

    assert find_change(rows(0), POINTS, rows(0)(POINTS), 1.0) is None
    assert find_change(rows(1), POINTS, rows(0)(POINTS), 1.0).index == 0


@pytest.mark.parametrize("kind", NOISES)
def test_noise_is_seldom_taken_for_a_change_and_hides_no_large_one(kind):
    random = np.random.default_rng(1)

    def noisy(points):
        return square(points) + 0.01 * NOISES[kind](random, len(points))

    refused = missed = 0
    for _ in range(150):
        stored = noisy(POINTS)
        stored[0] = np.nanmin(noisy(np.zeros((200, 1))))
        refused += find_change(noisy, POINTS, stored) is not None
        missed += find_change(lambda points: noisy(points) + 100, POINTS, stored) is None
    assert refused <= 1
    assert missed <= 3
