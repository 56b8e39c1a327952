"""A result lists the distinct minima, and a search with no stopping rule ends when it can."""

import math

import essaim
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from solve.support import METHODS, Recorder

each_swarm = pytest.mark.parametrize("method", METHODS)


def two_wells(x):
    """Minima of 0 at (-1, 0) and 0.25 at (1, 0)."""
    return min((x[0] + 1) ** 2, (x[0] - 1) ** 2 + 0.25) + x[1] ** 2


def positions(result):
    return np.array([minimum.x for minimum in result.minima])


@each_swarm
def test_equal_minima_are_all_listed(method):
    def corners(x):
        return (x[0] ** 2 - 4) ** 2 + (x[1] ** 2 - 1) ** 2

    result = essaim.minimize(corners, [(-3, 3)] * 2, method=method, max_evals=6_000, seed=1)
    assert sorted(positions(result).round(4).tolist()) == [[-2, -1], [-2, 1], [2, -1], [2, 1]]
    assert sum(minimum.count for minimum in result.minima) > 0.8 * result.starts


@pytest.mark.parametrize("method", [*METHODS, "surrogate"])
@pytest.mark.parametrize("unit", [1, 1e-20, -1e20])
def test_unequal_minima_come_best_first_in_any_units(method, unit):
    result = essaim.minimize(
        lambda x: unit * (1 + two_wells(x)),
        [(-2, 2)] * 2,
        x0=[[1.2, 0.1], [-1.5, 0.5]],
        method=method,
        maximize=unit < 0,
        max_evals=400 if method == "surrogate" else 2_000,
        seed=1,
    )
    np.testing.assert_allclose(positions(result), [[-1, 0], [1, 0]], atol=1e-4)
    assert [minimum.fun / unit for minimum in result.minima] == pytest.approx([1, 1.25])


@each_swarm
def test_minima_on_a_constraint(method):
    circle = {"type": "eq", "fun": lambda x: x @ x - 2}
    result = essaim.minimize(
        np.prod, [(-2, 2)] * 2, constraints=circle, method=method, max_evals=4_000, seed=1
    )
    assert sorted(positions(result).round(3).tolist()) == [[-1, 1], [1, -1]]


@each_swarm
def test_minima_of_integers(method):
    def fun(x):
        return min((x[0] - 100) ** 2, (x[0] - 800) ** 2 + 5) + (x[1] - 3) ** 2

    result = essaim.minimize(
        fun, [(0, 1_000)] * 2, integrality=True, method=method, max_evals=3_000, seed=1
    )
    assert positions(result).tolist() == [[100, 3], [800, 3]]


@pytest.mark.parametrize("method", [*METHODS, "cmaes"])
def test_a_curved_valley_is_one_minimum_that_most_starts_reach(method):
    result = essaim.minimize(
        essaim.functions.rosenbrock, [(-5, 5)] * 2, method=method, max_evals=10_000, seed=1
    )
    (minimum,) = result.minima
    assert minimum.count > result.starts / 2
    assert f"{minimum.count} of {result.starts} starts agreed" in str(result)


@each_swarm
@pytest.mark.parametrize("kind", ["flat", "float32", "noisy"])
def test_most_starts_agree_on_a_convex_function(method, kind):
    random = np.random.default_rng(1)
    fun = {
        "flat": lambda x: x[0] ** 4 + x[1] ** 6,
        "float32": lambda x: np.float32(100 + x @ x),
        "noisy": lambda x: x @ x + random.normal(),
    }[kind]
    result = essaim.minimize(fun, [(-5, 4)] * 2, method=method, seed=1)
    (minimum,) = result.minima
    assert minimum.count > result.starts / 2


def test_few_starts_agree_on_a_rugged_function():
    result = essaim.minimize(essaim.functions.rastrigin, [(-5, 4)] * 10, max_evals=8_000, seed=1)
    assert len(result.minima) > 1
    assert result.minima[0].count < result.starts


@each_swarm
def test_a_flat_bottomed_decoy_does_not_use_up_the_search(method):
    """Its value can be polished for ever, since it tends to zero."""

    def wells(points):
        decoy = np.sum((points + 1) ** 4, axis=1)
        return np.minimum(decoy, 10 * np.sum((points - 2.5) ** 2, axis=1) - 1)

    options = {"method": method, "vectorized": True, "max_evals": 10_000}
    found = [essaim.minimize(wells, [(-5, 5)] * 5, seed=seed, **options).fun for seed in range(8)]
    assert sum(value < -0.99 for value in found) >= 6


@settings(max_examples=30)
@given(
    method=st.sampled_from([*METHODS, "cmaes", "auto"]),
    frequency=st.floats(0.5, 6),
    dim=st.integers(1, 3),
    max_evals=st.sampled_from([1, 20, 150, 1_500]),
    maximize=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_the_list_agrees_with_the_rest_of_the_result(
    method, frequency, dim, max_evals, maximize, seed
):
    def waves(x):
        return float(np.sum(np.sin(frequency * x) + 0.1 * x))

    result = essaim.minimize(
        waves, [(-4, 4)] * dim, method=method, max_evals=max_evals, maximize=maximize, seed=seed
    )
    values = [minimum.fun for minimum in result.minima]
    counts = [minimum.count for minimum in result.minima]
    assert (result.minima[0].x.tolist(), values[0]) == (result.x.tolist(), result.fun)
    assert values == sorted(values, reverse=maximize)
    assert values == [waves(x) for x in positions(result)]
    assert min(counts) >= 1
    assert sum(counts) <= result.starts
    assert len(np.unique(positions(result), axis=0)) == len(values)


class TestEarlyEnd:
    @settings(max_examples=20)
    @given(method=st.sampled_from(METHODS), dim=st.integers(1, 12), seed=st.integers(0, 2**32))
    def test_a_smooth_bowl_takes_a_fifth_of_the_default_budget_at_most(self, method, dim, seed):
        centre = np.random.default_rng(seed).uniform(-4, 4, dim)
        result = essaim.minimize(
            lambda points: (points - centre) ** 2 @ np.arange(1, dim + 1),
            [(-5, 5)] * dim,
            vectorized=True,
            method=method,
            seed=seed,
        )
        assert "restarts agree" in result.message
        assert result.nfev <= 1_000 * dim
        assert len(result.minima) == 1
        assert result.x == pytest.approx(centre, abs=1e-6)

    @each_swarm
    def test_an_equality_does_not_prevent_it(self, method):
        sphere = {"type": "eq", "fun": lambda x: x @ x - 3}
        result = essaim.minimize(np.sum, [(-5, 5)] * 3, constraints=sphere, method=method, seed=1)
        assert "restarts agree" in result.message
        assert result.x == pytest.approx([-1] * 3, abs=1e-4)

    def test_it_waits_for_a_deeper_well_that_is_a_fiftieth_of_the_box(self):
        def wells(points):
            narrow = 30 * np.sum((points - 3) ** 2, axis=1) - 1
            return np.minimum(np.sum(points**2, axis=1), narrow)

        runs = [essaim.minimize(wells, [(-5, 5)] * 2, vectorized=True, seed=s) for s in range(30)]
        assert sum(result.fun < -0.5 for result in runs) >= 20

    @pytest.mark.parametrize("rule", [{"max_evals": 10_000}, {"target": -1}], ids=str)
    def test_a_stopping_rule_turns_it_off(self, rule):
        result = essaim.minimize(essaim.functions.sphere, [(-5, 4)] * 2, seed=1, **rule)
        assert result.nfev == 10_000

    @each_swarm
    def test_an_objective_that_only_fails_is_given_up(self, method):
        fun = Recorder(lambda x: math.nan)
        result = essaim.minimize(fun, [(0, 1)] * 3, method=method, seed=1)
        assert 1_500 <= len(fun.points) == result.nfev < 2_000
        assert not result.success
        assert "no finite value" in result.message
        assert result.minima == []

    def test_a_stated_budget_is_spent_even_on_failures(self):
        assert essaim.minimize(lambda x: math.nan, [(0, 1)], max_evals=2_000, seed=1).nfev == 2_000


@pytest.mark.parametrize(
    ("method", "batch_size", "max_evals"),
    [("pso", 1, 800), ("sa", 4, 800), ("auto", 4, 300), ("auto", 8, 600), ("auto", 32, 600)],
)
def test_a_small_budget_reaches_the_last_start_point(method, batch_size, max_evals):
    def fun(x):
        return min(x @ x, 1e4 * np.sum((x - [30, -40, 10]) ** 2) - 1)

    x0 = [[1, 1, 1], [5, 5, 5], [30.1, -40.1, 10.1]]
    options = {"method": method, "batch_size": batch_size, "max_evals": max_evals, "seed": 1}
    assert essaim.minimize(fun, [(-100, 100)] * 3, x0=x0, **options).fun < -0.99


def test_a_callback_sees_the_minima_of_its_moment():
    def listed(result):
        return [(it.x.tolist(), it.fun, it.count) for it in result.minima]

    def solve(callback):
        box, options = [(-5, 6)] * 2, {"seed": 1, "max_evals": 4000}
        return essaim.pso(essaim.functions.rastrigin, box, callback=callback, **options)

    seen = []
    solve(seen.append)
    assert len(seen[-1].minima) > 5
    for result in seen[:: len(seen) // 10]:
        assert listed(result) == listed(solve(lambda now, then=result: now.nit >= then.nit))


def test_a_run_that_makes_way_for_other_start_points_is_finished_later():
    values = []

    def fun(x):
        values.append(min(x @ x + 1e-3 * x[0] ** 3, 5 + np.sum((x - 50) ** 2)))
        return values[-1]

    essaim.minimize(fun, [(-100, 100)] * 2, x0=[[1, 1], [48, 49]], max_evals=250, seed=1)
    at_second = next(count for count, value in enumerate(values) if 5 <= value < 5.01)
    assert min(values[:at_second]) > 1e-13 > min(values)
