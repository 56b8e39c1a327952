"""`method="surrogate"`: good answers from few evaluations, and sound ones from any values."""

import pickle

import essaim
import numpy as np
import pytest
from essaim import functions
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import LinearConstraint

BOX = [(-5, 5)] * 4
SOLUTION = np.array([1.5, -2.0, 0.25, 3.0])
AXES = np.linalg.qr(np.random.default_rng(1).standard_normal((4, 4))).Q * [1, 5, 20, 100]


def surrogate(fun, bounds, max_evals, seed=1, **options):
    return essaim.minimize(
        fun, bounds, method="surrogate", max_evals=max_evals, seed=seed, **options
    )


def valley(x):
    return np.sum(((x - SOLUTION) @ AXES) ** 2)


def median_value(fun, bounds, max_evals, **options):
    return np.median([surrogate(fun, bounds, max_evals, seed, **options).fun for seed in range(5)])


def test_it_learns_the_metric_of_a_narrow_valley():
    assert median_value(valley, BOX, 100) < 1e-8


def test_it_follows_a_curved_valley():
    assert median_value(functions.rosenbrock, BOX, 300) < 1e-6


def test_it_learns_which_variables_act_through_their_logarithm():
    def decades(x):
        return np.sum((np.log10(x[:2]) - [-4, 2]) ** 2) + np.sum((x[2:] - 0.7) ** 2)

    assert median_value(decades, [(1e-6, 1e3)] * 2 + [(0, 1)] * 2, 120) < 1e-6


def test_an_optimum_on_a_wall_is_exactly_on_it():
    result = surrogate(lambda x: x[0] - x[1] + (x[2] - 1) ** 2, [(-3, 2), (0, 7), (-5, 5)], 60)
    assert_array_equal(result.x[:2], [-3, 7])


@pytest.mark.parametrize("outside", [np.nan, 1e10])
def test_it_goes_along_a_cliff(outside):
    def fun(x):
        return np.sum(x**2) if x[0] + x[1] >= 2 else outside

    assert median_value(fun, BOX, 250) < 2 + 1e-4


def test_it_meets_curved_constraints():
    # Problem 71 of Hock and Schittkowski (1981).
    constraints = [
        {"type": "ineq", "fun": lambda x: np.prod(x) - 25},
        {"type": "eq", "fun": lambda x: x @ x - 40},
    ]

    def fun(x):
        return x[0] * x[3] * np.sum(x[:3]) + x[2]

    result = surrogate(fun, [(1, 5)] * 4, 200, constraints=constraints, restarts=False)
    assert result.success
    assert result.fun == pytest.approx(17.0140173, abs=1e-5)


def test_a_constraint_leads_it_to_where_the_objective_is_defined():
    def room(x):
        return 1 - np.sum((x - 30) ** 2)

    def fun(x):
        return np.sum((x - 30.2) ** 2) if room(x) >= 0 else np.nan

    result = surrogate(fun, [(-50, 50)] * 3, 150, constraints={"type": "ineq", "fun": room})
    assert_allclose(result.x, 30.2, atol=1e-3)


@pytest.mark.parametrize("integers", [2, 4])
def test_it_finds_integers_in_a_wide_range(integers):
    best = np.array([731, -42, 5, 88])
    mask = np.arange(4) < integers
    result = surrogate(lambda x: np.sum((x - best) ** 2), [(-1000, 1000)] * 4, 80, integrality=mask)
    assert_allclose(result.x, best, atol=1e-3)


def test_it_never_calls_the_objective_where_a_guard_fails():
    def fun(x):
        assert x[0] + x[1] >= 8
        return np.sum(x**2)

    guard = LinearConstraint([1, 1, 0, 0], lb=8, keep_feasible=True)
    constraints = [guard, {"type": "ineq", "fun": lambda x: x[2] - 1}]
    assert median_value(fun, BOX, 120, constraints=constraints) == pytest.approx(33, abs=1e-6)


@pytest.mark.parametrize("bounds", [None, [(-1e20, 1e20)] * 4, [(-500, None)] * 4])
def test_it_goes_far_from_a_start_point_at_its_own_scale(bounds):
    result = surrogate(lambda x: valley(x / 100), bounds, 300, x0=[1, 2, -1, 3])
    assert_allclose(result.x, 100 * SOLUTION, rtol=1e-4)


def test_each_start_point_gets_a_run_of_its_own():
    def two_wells(x):
        return min(np.sum((x + 3) ** 2), 4 * np.sum((x - 3) ** 2) - 1)

    result = surrogate(two_wells, BOX, 250, x0=[[-3.1] * 4, [3.5] * 4])
    assert [round(minimum.fun, 6) for minimum in result.minima[:2]] == [-1, 0]


def test_a_wide_batch_needs_few_rounds():
    assert median_value(valley, BOX, 20 * 40, batch_size=40) < 1e-8


def test_it_averages_noise():
    def true_gap(seed):
        noise = np.random.default_rng(seed).standard_normal
        result = surrogate(lambda x: np.sum((x - SOLUTION) ** 2) + noise(), BOX, 300, seed)
        return np.sum((result.x - SOLUTION) ** 2)

    assert np.median([true_gap(seed) for seed in range(5)]) < 0.3


def test_the_defaults_use_it_on_a_small_budget_only():
    for max_evals, is_same in [(100, True), (5000, False)]:
        auto = essaim.minimize(valley, BOX, max_evals=max_evals, target=1e-3, seed=1)
        assert np.array_equal(auto.x, surrogate(valley, BOX, max_evals, target=1e-3).x) == is_same


def test_a_checkpoint_that_goes_on_with_a_large_budget_leaves_it(tmp_path):
    options = {"seed": 1, "checkpoint": tmp_path / "run"}
    essaim.minimize(functions.rastrigin, [(-4, 6)] * 4, max_evals=50, **options)
    result = essaim.minimize(functions.rastrigin, [(-4, 6)] * 4, max_evals=20_000, **options)
    # The surrogate makes an iteration of each point.
    assert result.fun < 1e-8 and result.nit < 5000


def test_failures_by_chance_do_not_mislead_it():
    chance = np.random.default_rng(1).random
    found = [
        surrogate(lambda x: np.nan if chance() < 0.3 else valley(x), BOX, 250, seed).fun
        for seed in range(5)
    ]
    assert max(found) < 1e-6


@pytest.mark.parametrize("method", ["auto", "surrogate"])
@pytest.mark.parametrize("bounds", [None, BOX])
def test_a_start_that_is_nearly_zero_does_not_set_the_scale_for_good(method, bounds):
    result = essaim.minimize(valley, bounds, x0=[1e-19] * 4, method=method, max_evals=900, seed=1)
    assert result.fun < 1e-6


def test_the_defaults_go_on_by_magnitude_in_a_vague_box():
    def well(x):
        return -np.exp(-np.sum((x - [7, -3]) ** 2) / 50)

    assert essaim.minimize(well, [(-1e9, 1e9)] * 2, max_evals=600, seed=1).fun < -0.99


def test_the_defaults_meet_an_equality_under_noise():
    noise = np.random.default_rng(1).standard_normal
    result = essaim.minimize(
        lambda x: x @ x + 0.1 * noise(),
        BOX,
        constraints=LinearConstraint([1, 2, 0, -1], 3, 3),
        max_evals=300,
        seed=1,
    )
    assert result.success
    assert_allclose(result.x, [0.5, 1, 0, -0.5], atol=0.5)


def test_a_pickled_search_goes_on_to_the_same_answer():
    optimizer = essaim.Optimizer(BOX, method="surrogate", max_evals=60, seed=1)
    while not optimizer.done:
        optimizer = pickle.loads(pickle.dumps(optimizer))
        optimizer.tell([valley(x) for x in optimizer.ask()])
    assert_array_equal(optimizer.result.x, surrogate(valley, BOX, 60).x)


def test_it_refuses_too_many_variables():
    with pytest.raises(ValueError, match="at most 100 free variables, not 101"):
        surrogate(np.sum, [(0, 1)] * 101, 10)


VALUES = st.lists(st.floats() | st.sampled_from([0.0, 1.0, 1e308, -1e308]), min_size=1, max_size=9)
RANGES = st.sampled_from([(-1, 1), (0, 1), (-9, 0), (1, 1e12), (2, 2), (1e9, 1e9 + 1)])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(RANGES, st.booleans()), min_size=1, max_size=4), VALUES, VALUES, st.data()
)
def test_any_values_give_points_in_the_box(variables, costs, margins, data):
    bounds, integers = map(np.array, zip(*variables, strict=True))
    kind = data.draw(st.sampled_from([None, "eq", "ineq"]))
    points = []

    def fun(x):
        points.append(x.copy())
        return costs[len(points) % len(costs)]

    constraint = {"type": kind, "fun": lambda _: margins[len(points) % len(margins)]}
    surrogate(fun, bounds, 60, integrality=integers, constraints=[constraint] if kind else [])
    assert np.all((bounds[:, 0] <= points) & (points <= bounds[:, 1]))
    assert np.all(np.array(points)[:, integers] % 1 == 0)
