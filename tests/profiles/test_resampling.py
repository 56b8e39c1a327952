"""Test set profiles and win probabilities, against theory and against listing every resample."""

from itertools import product

import numpy as np
import pytest
from essaim import profiles
from essaim.profiles.bootstrap import Resamples
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom

VALUES = np.array([[0, 3, 1], [2, 0, np.nan], [1, 1, 0], [0, 2.5, 3], [3, 0, 0.5]])
GROUPS = np.array([0, 0, 1, 2, 2])


def uniform(problems, **options):
    values = np.random.default_rng(1).random((problems, 3))
    return profiles.quality(values, 1, reference=0, **options)


def every_resample():
    for draw in product(range(3), repeat=3):
        rows = np.concatenate([np.flatnonzero(group == GROUPS) for group in draw])
        yield profiles.quality(VALUES[rows], 4, reference=0)


@pytest.mark.parametrize("problems", [7, 256, 1001])
def test_variance_tends_to_the_binomial(problems):
    q, levels = uniform(problems), np.linspace(0, 1, 200)
    expected = q(levels) * (1 - q(levels)) / problems
    assert_allclose(q.test_set_profile(4000)(levels), expected, rtol=0.12)


@pytest.mark.parametrize("r2", [1, 2.5])
def test_unequal_groups_match_every_resample(r2):
    q = profiles.quality(VALUES, 4, reference=0, groups=GROUPS)
    levels = [0.7, 0, 0.3, 0.3, 1]
    variances = np.var([each(levels) ** r2 for each in every_resample()], axis=0)
    assert_allclose(q.test_set_profile(400_000, r2=r2)(levels), variances, rtol=0.03, atol=1e-20)
    areas = np.array([each.area(2, r2) for each in every_resample()]).round(12)
    wins = (1 + np.sign(areas[:, :, None] - areas[:, None, :]).mean(axis=0)) / 2
    assert_allclose(q.win_probability(400_000, r1=2, r2=r2), wins, atol=0.004)


def test_repeating_a_problem_as_seeds_adds_no_certainty():
    values = np.random.default_rng(1).random((20, 3))
    seeds = profiles.quality(values.repeat(30, 0), 1, reference=0, groups=np.arange(600) // 30)
    assert_allclose(seeds.test_set_profile()(0.5), uniform(20).test_set_profile()(0.5))
    assert_array_equal(seeds.win_probability(), uniform(20).win_probability())


def test_more_rows_than_sixteen_bits_can_count():
    q = uniform(140_000, groups=np.arange(140_000) % 50)
    assert q.test_set_profile(20)(1).tolist() == [0, 0, 0]
    assert_allclose(q.test_set_profile(500)(0.5), 0.25 / 140_000, rtol=0.6)


@pytest.mark.parametrize("problems", [1, 9, 12, 400])
def test_every_resample_is_a_whole_uniform_draw(problems):
    draws = Resamples(np.arange(problems), 20_000, seed=0)
    counts = draws.means(np.eye(problems)) * problems
    assert_allclose(counts.sum(axis=0), problems)
    for times in range(4):
        assert_allclose(
            np.isclose(counts, times).mean(), binom.pmf(times, problems, 1 / problems), atol=3e-3
        )


def test_a_seed_fixes_the_resamples():
    q = uniform(30)
    assert_array_equal(q.test_set_profile(seed=3)(0.5), q.test_set_profile(seed=3)(0.5))
    assert (q.test_set_profile(seed=3)(0.5) != q.test_set_profile(seed=4)(0.5)).all()


@pytest.mark.parametrize("r2", [1, 2])
def test_equal_solvers_tie_and_tiny_gaps_still_count(r2):
    gaps = np.random.default_rng(0).random(300) * 1e-30
    q = profiles.quality(np.column_stack([gaps, gaps, 2 * gaps]), 1, reference=0)
    assert q.win_probability(r2=r2).tolist() == [[0.5, 0.5, 1], [0.5, 0.5, 1], [0, 0, 0.5]]


def test_the_frame_holds_every_step():
    t = uniform(5).test_set_profile()
    frame = t.to_frame()
    assert frame.shape == (16, 3)
    assert_array_equal(frame, t(frame.index))
    assert t([]).shape == (0, 3)


@pytest.mark.parametrize(("resamples", "message"), [(1, "at least 2"), (10**9, "limit")])
def test_limits(resamples, message):
    with pytest.raises(ValueError, match=message):
        uniform(5).test_set_profile(resamples)


def test_resamples_may_be_written_as_a_float():
    assert_array_equal(uniform(5).win_probability(1e2), uniform(5).win_probability(100))
