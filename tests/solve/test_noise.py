"""Noise is noticed with no option, and `x`, `fun` and `noise` are then honest estimates."""

import math
from functools import lru_cache

import essaim
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint
from solve.support import Recorder

BOX = [(-10, 10)] * 3
METHODS = ["pso", "abc", "sa", "cmaes", "surrogate"]


@pytest.fixture(params=METHODS)
def solve(request):
    """Each method on `BOX`, with a budget that suits it and a seed of its own."""
    method = request.param
    defaults = {"method": method, "seed": METHODS.index(method)}
    defaults["max_evals"] = 500 if method == "surrogate" else 4_000
    return lambda fun, bounds=BOX, **options: essaim.minimize(fun, bounds, **(defaults | options))


@pytest.fixture
def random():
    return np.random.default_rng(7)


def clean(x):
    """0 at (2, -1, 0.5), and about 170 at a typical point of `BOX`."""
    a, b, c = x[0] - 2, x[1] + 1, x[2] - 0.5
    return float(a * a + 3 * b * b + c * c + a * b)


def with_noise(random, deviation=1.0):
    return lambda x: clean(x) + deviation * random.normal()


@pytest.mark.parametrize("deviation", [1e-4, 1.0])
def test_additive_noise_is_measured_and_averaged_away(solve, random, deviation):
    fun = Recorder(with_noise(random, deviation))
    result = solve(fun)
    assert clean(result.x) < 0.5 * deviation
    assert result.fun == pytest.approx(clean(result.x), abs=deviation)
    assert result.fun > min(fun.values) + deviation
    assert 0.4 * deviation < result.noise < 2 * deviation
    assert len(fun.values) == result.nfev


def test_relative_noise_does_not_stop_the_descent(solve, random):
    result = solve(lambda x: clean(x) * (1 + 0.2 * random.normal()))
    assert clean(result.x) < 1e-4
    assert result.fun == pytest.approx(clean(result.x), rel=0.3, abs=0)


def test_counts_are_noise_though_repeats_often_tie(solve, random):
    result = solve(lambda x: random.poisson(3 + clean(x)))
    assert clean(result.x) < 1
    assert result.fun == pytest.approx(3 + clean(result.x), abs=1.8)
    assert result.noise > 0.7


def test_counts_are_noise_on_a_small_budget_too():
    random = np.random.default_rng(5)
    result = essaim.minimize(lambda x: random.poisson(3 + clean(x)), BOX, max_evals=90, seed=2)
    assert result.noise > 0


def test_chance_failures_do_not_stop_the_descent(solve, random):
    assert solve(lambda x: math.nan if random.random() < 0.3 else clean(x)).fun < 1e-4


@pytest.mark.parametrize("method", ["pso", "abc", "sa"])
def test_wild_outliers_are_not_taken_for_the_optimum(method, random):
    fun = Recorder(lambda x: clean(x) + 0.1 * random.standard_cauchy())
    result = essaim.minimize(fun, BOX, method=method, max_evals=4_000, seed=1)
    assert min(fun.values) < -10
    assert clean(result.x) < 0.1


@pytest.mark.parametrize("maxsize", [1, 128])
def test_a_cache_does_not_hide_noise(solve, random, maxsize):
    simulate = lru_cache(maxsize)(lambda *x: clean(x) + random.normal())
    result = solve(lambda x: simulate(*x))
    assert result.noise > 0.4
    assert result.fun == pytest.approx(clean(result.x), abs=1)


def test_slight_noise_in_many_variables_on_a_small_budget(random):
    weights = np.arange(1, 9)

    def smooth(x):
        return weights @ (x + 3) ** 2

    def fun(x):
        return smooth(x) + 0.02 * random.normal()

    assert smooth(essaim.pso(fun, [(-10, 10)] * 8, max_evals=1_600, seed=1).x) < 0.1


def test_noisy_integers_are_told_apart_by_repeats(solve, random):
    def fun(x):
        return (x[0] - 70) ** 2 + (x[1] - 31) ** 2 + 0.7 * random.normal()

    assert solve(fun, [(0, 100)] * 2, integrality=True).x.tolist() == [70, 31]


def test_a_small_noisy_space_is_not_swept_just_once(solve, random):
    result = solve(lambda x: abs(x[0] - 4) + random.normal(), [(0, 9)], integrality=True)
    assert result.x.tolist() == [4]
    assert result.nfev > 100


@pytest.mark.parametrize("sign", [1, -1], ids=["minimize", "maximize"])
class TestTarget:
    def test_is_not_met_by_a_lucky_draw(self, solve, random, sign):
        fun = Recorder(lambda x: sign * (clean(x) + random.normal()))
        result = solve(fun, target=-sign, maximize=sign < 0)
        assert min(sign * value for value in fun.values) < -1
        assert not result.success
        assert "target was not met" in result.message

    def test_is_met_by_a_point_that_clears_it(self, solve, random, sign):
        def fun(x):
            return sign * (10 + clean(x) + random.normal())

        result = solve(fun, target=sign * 12, maximize=sign < 0)
        assert result.success
        assert clean(result.x) < 2
        assert sign * result.fun == pytest.approx(10 + clean(result.x), abs=1.5)
        assert result.message == "reached the target"


def test_a_lucky_final_mean_does_not_meet_the_target():
    for seed in range(30):
        fun = with_noise(np.random.default_rng(seed))
        assert not essaim.minimize(fun, BOX, max_evals=200, target=-0.5, seed=seed).success


@pytest.mark.parametrize("rule", [{"max_time": 0.2}, {"max_iter": 60}, {"patience": 300}], ids=str)
def test_any_stopping_rule_leaves_an_estimate_and_not_the_luckiest_draw(random, rule):
    fun = Recorder(with_noise(random))
    result = essaim.pso(fun, BOX, seed=1, **rule)
    assert result.noise > 0
    assert result.fun > min(fun.values)


def test_an_inequality_holds_at_the_estimate(solve, random):
    wall = LinearConstraint([1, 0, 0], -np.inf, 1)
    result = solve(with_noise(random, 0.1), constraints=wall)
    assert result.success
    assert result.x[0] <= 1
    assert clean(result.x) < 11 / 12 + 0.1


@pytest.mark.parametrize("method, max_evals", [("pso", 3_000), ("abc", 3_000), ("sa", 3_000)])
def test_an_equality_holds_at_the_estimate(method, max_evals, random):
    plane = LinearConstraint([1, 0, 0], 1, 1)
    result = essaim.minimize(
        with_noise(random, 0.1), BOX, constraints=plane, method=method, max_evals=max_evals, seed=1
    )
    assert result.success
    assert result.x[0] == pytest.approx(1, abs=1e-8)
    assert clean(result.x) < 11 / 12 + 0.1


@pytest.mark.parametrize(
    "blur, size",
    [
        (lambda x: clean(x) + 1e-3 * math.sin(1e7 * (x[0] + 2 * x[1] + math.pi * x[2])), 1e-3),
        (lambda x: round(clean(x), 2), 1e-2),
        (lambda x: float(np.float32(100 + clean(x))), 1e-5),
    ],
    ids=["ripple", "two_decimals", "float32"],
)
def test_a_fixed_blur_is_searched_through_and_is_not_noise(solve, blur, size):
    fun = Recorder(blur)
    result = solve(fun)
    assert clean(result.x) < size
    assert result.noise == 0
    assert result.fun == blur(result.x) == min(fun.values)


@pytest.mark.parametrize("constant", [7.0, 0.0], ids=["last_bits", "cancelled"])
def test_a_sum_in_any_order_is_not_noise(solve, random, constant):
    result = solve(lambda x: random.permutation([clean(x), 0.1, 0.7, -0.3, constant - 0.5]).sum())
    assert result.noise == 0
    assert clean(result.x) < 1e-10


def test_noisy_false_takes_every_value_at_its_word(solve, random):
    fun = Recorder(with_noise(random))
    result = solve(fun, noisy=False, max_evals=300)
    assert (result.fun, result.noise) == (min(fun.values), 0)


def test_noisy_true_does_no_harm_to_an_exact_objective(solve):
    result = solve(clean, noisy=True)
    assert result.fun == pytest.approx(0, abs=1e-8)
    assert result.noise == pytest.approx(0, abs=1e-15)


@settings(max_examples=25)
@given(
    method=st.sampled_from(["pso", "abc", "sa"]),
    decade=st.integers(-12, 12),
    offset=st.sampled_from([0, -50, 1e4]),
    maximize=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_the_estimates_hold_in_any_units(method, decade, offset, maximize, seed):
    unit = (-1 if maximize else 1) * 10.0**decade
    noisy = with_noise(np.random.default_rng(seed))
    fun = Recorder(lambda x: unit * (offset + noisy(x)))
    result = essaim.minimize(fun, BOX, method=method, max_evals=2_500, maximize=maximize, seed=seed)
    assert len(fun.values) == result.nfev <= 2_500
    assert clean(result.x) < 1
    assert result.fun / unit - offset == pytest.approx(clean(result.x), abs=1.2)
    assert 0.3 < result.noise / abs(unit) < 2


@settings(max_examples=40)
@given(method=st.sampled_from(METHODS), max_evals=st.integers(1, 120), seed=st.integers(0, 2**32))
def test_repeats_never_pass_the_budget(method, max_evals, seed):
    fun = Recorder(with_noise(np.random.default_rng(seed)))
    result = essaim.minimize(fun, BOX, method=method, max_evals=max_evals, noisy=True, seed=seed)
    assert len(fun.values) == result.nfev <= max_evals
    assert math.isfinite(result.fun)
