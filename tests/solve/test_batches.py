"""`batch_size` sets how many points are in progress, and with the seed it fixes the answer."""

import itertools
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import essaim
import numpy as np
import pytest
from essaim._core import Search
from essaim.solve import idleness
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, NonlinearConstraint
from solve.support import Recorder, assert_same

METHODS = ["auto", "pso", "abc", "sa", "cmaes", "surrogate"]
BOX = [(-5, 5)] * 3
PROBLEMS = {
    "plain": {"bounds": BOX},
    "inequality": {"bounds": BOX, "constraints": LinearConstraint([1, 1, 1], -np.inf, 1)},
    "equality": {"bounds": BOX, "constraints": {"type": "eq", "fun": lambda x: x @ x - 2}},
    "mixed": {"bounds": BOX, "integrality": [True, False, False]},
    "integers": {"bounds": [(-500, 500)] * 3, "integrality": True},
    "starts": {"x0": [[1, 2, 3], [0, 0, 0]]},
}
GUARD = LinearConstraint([1, 1, 1], -np.inf, 1, keep_feasible=True)

seeds = st.integers(0, 2**32)


def dimpled(x):
    return float(np.sum((x - 1.3) ** 2 + np.sin(3 * x)))


def ask_and_tell(**options):
    """The result of an `Optimizer`, and the batches that it asked for."""
    optimizer, batches = essaim.Optimizer(**options), []
    while not optimizer.done:
        batches.append(optimizer.ask())
        optimizer.tell(map(dimpled, batches[-1]))
    return optimizer.result, batches


def budget_for(method, max_evals):
    """A point of the surrogate takes far longer than one of the other solvers."""
    return min(max_evals, 150) if method in ("auto", "surrogate") else max_evals


@settings(max_examples=60)
@given(
    method=st.sampled_from(METHODS),
    problem=st.sampled_from(list(PROBLEMS)),
    batch_size=st.integers(1, 70),
    max_evals=st.integers(1, 1_200),
    seed=seeds,
)
def test_ask_gives_whole_batches_and_the_answer_of_one_call(
    method, problem, batch_size, max_evals, seed
):
    max_evals = budget_for(method, max_evals)
    options = {"method": method, "batch_size": batch_size, "max_evals": max_evals, "seed": seed}
    options |= PROBLEMS[problem]
    result, batches = ask_and_tell(**options)
    whole, rest = divmod(max_evals, batch_size)
    assert [len(batch) for batch in batches] == [batch_size] * whole + [rest] * (rest > 0)

    fun = Recorder(dimpled)
    assert_same(essaim.minimize(fun, **options), result)
    assert len(fun.points) == result.nfev == max_evals
    assert result.batch_size == batch_size


@settings(max_examples=60)
@given(
    method=st.sampled_from(METHODS),
    batch_size=st.sampled_from([2, 4, 7, 16, 48]),
    max_evals=st.sampled_from([100, 700, 2_000]),
    senses=st.sampled_from([[], ["inequality"], ["equality"], ["guard"]]),
    integrality=st.sampled_from([None, [True, False, False], [True] * 3]),
    rule=st.sampled_from([{}, {"target": -1.0}, {"patience": 150}, {"noisy": True}]),
    seed=seeds,
)
def test_the_order_in_which_values_are_told_does_not_matter(
    method, batch_size, max_evals, senses, integrality, rule, seed
):
    max_evals = budget_for(method, max_evals)
    options = {"method": method, "batch_size": batch_size, "max_evals": max_evals} | rule

    def answer(choose):
        side = np.full(3, 20.0)
        search = Search(-side, side, seed=seed, integrality=integrality, **options)
        search.declare(senses)
        told = 0
        while not search.done:
            places, points = search.ask()
            chosen = choose(len(places))
            rows = [[dimpled(x), *[x.sum() - 1] * len(senses)] for x in points[chosen]]
            search.tell(places[chosen], np.array(rows))
            told += sum(senses != ["guard"] or row[1] <= 0 for row in rows)
        assert told <= max_evals
        return search.outcome(), search.history(), search.minima(), search.nit, search.noise

    random = np.random.default_rng(seed)

    def some_in_any_order(count):
        return random.permutation(count)[: random.integers(1, count + 1)]

    def all_but_the_earliest(count):
        return np.arange(count > 1, count)[::-1]

    expected = answer(np.arange)
    np.testing.assert_equal(answer(some_in_any_order), expected)
    np.testing.assert_equal(answer(all_but_the_earliest), expected)


@pytest.mark.parametrize("method", ["auto", "pso"])
@pytest.mark.parametrize("problem", ["plain", "equality", "mixed", "guard"])
def test_any_number_of_uneven_threads_gives_the_serial_answer(method, problem):
    options = {"bounds": BOX, "constraints": GUARD} if problem == "guard" else PROBLEMS[problem]
    options = options | {"method": method, "batch_size": 6, "seed": 1}
    options["max_evals"] = budget_for(method, 400)
    expected = essaim.minimize(dimpled, **options)
    for threads in (2, 9):
        calls = itertools.count()

        def uneven(x, calls=calls):
            if next(calls) % 23 == 0:
                time.sleep(0.002)
            return dimpled(x)

        with ThreadPoolExecutor(threads) as executor:
            assert_same(essaim.minimize(uneven, workers=executor, **options), expected)
        assert next(calls) == expected.nfev == options["max_evals"]


GUARDS = {
    "plane": (GUARD, lambda x: x.sum() <= 1 + 1e-14),
    "corner": (LinearConstraint(np.eye(3), ub=0, keep_feasible=True), lambda x: max(x) <= 0),
    "hole": (
        NonlinearConstraint(lambda x: x @ x, 16, np.inf, keep_feasible=True),
        lambda x: x @ x >= 16,
    ),
}


@settings(max_examples=40)
@given(
    method=st.sampled_from(METHODS),
    guard=st.sampled_from(list(GUARDS)),
    problem=st.sampled_from(["plain", "mixed"]),
    batch_size=st.integers(2, 24),
    max_evals=st.integers(1, 600),
    seed=seeds,
)
def test_whole_batches_hold_only_points_that_keep_feasible(
    method, guard, problem, batch_size, max_evals, seed
):
    (constraint, holds), max_evals = GUARDS[guard], budget_for(method, max_evals)
    options = {"method": method, "batch_size": batch_size, "max_evals": max_evals, "seed": seed}
    options |= PROBLEMS[problem] | {"constraints": constraint}
    result, batches = ask_and_tell(**options)
    whole, rest = divmod(max_evals, batch_size)
    assert [len(batch) for batch in batches] == [batch_size] * whole + [rest] * (rest > 0)
    assert all(map(holds, np.concatenate(batches)))
    assert_same(essaim.minimize(dimpled, **options), result)


@pytest.mark.parametrize("method", ["auto", "pso"])
def test_a_start_fills_the_first_batches_in_a_tiny_feasible_region(method):
    ball = NonlinearConstraint(lambda x: x @ x, -np.inf, 1, keep_feasible=True)
    options = {"constraints": ball, "x0": np.full(13, 0.1), "batch_size": 16, "max_evals": 96}
    optimizer, sizes = essaim.Optimizer([(0, 1)] * 13, method=method, seed=2, **options), []
    while not optimizer.done:
        points = optimizer.ask()
        sizes.append(len(points))
        optimizer.tell(-points.sum(axis=1))
    assert sizes == [16] * 6


@settings(max_examples=40)
@given(
    method=st.sampled_from(METHODS),
    batch_size=st.integers(2, 24),
    more=st.integers(1, 300),
    noisy=st.sampled_from([None, True]),
    seed=seeds,
)
def test_batches_are_whole_under_noise(method, batch_size, more, noisy, seed):
    random, sizes = np.random.default_rng(seed), []
    max_evals = budget_for(method, batch_size + more)
    options = {"method": method, "batch_size": batch_size, "max_evals": max_evals, "seed": seed}
    optimizer = essaim.Optimizer(BOX, noisy=noisy, **options)
    while not optimizer.done:
        points = optimizer.ask()
        sizes.append(len(points))
        optimizer.tell([dimpled(x) + random.normal() for x in points])
    whole, rest = divmod(max_evals, batch_size)
    assert sizes == [batch_size] * whole + [rest] * (rest > 0)


@pytest.mark.parametrize("method", METHODS)
def test_a_small_space_of_integers_runs_out(method):
    result, batches = ask_and_tell(
        bounds=[(0, 2)] * 3, integrality=True, method=method, batch_size=8, noisy=False, seed=1
    )
    assert len(np.unique(np.concatenate(batches), axis=0)) == result.nfev == 27
    assert result.x.tolist() == [2, 2, 2]


@pytest.mark.parametrize("batch_size", [8, 32, 128])
def test_fifty_wide_rounds_solve_a_narrow_valley(batch_size):
    def valley(points):
        return np.sum(np.cumsum(points - 1.3, axis=1) ** 2 * [1, 10, 100, 1_000], axis=1)

    result = essaim.minimize(
        valley,
        [(-5, 5)] * 4,
        vectorized=True,
        batch_size=batch_size,
        max_evals=50 * batch_size,
        target=1e-8,
        seed=1,
    )
    assert result.success


def test_few_rounds_of_many_workers_finish_a_sharp_ridge():
    def ridge(points):
        z = np.cumsum(points - 1.3, axis=1)
        return z[:, 0] ** 2 + 100 * np.linalg.norm(z[:, 1:], axis=1)

    options = {"vectorized": True, "batch_size": 96, "max_evals": 96 * 60, "seed": 1}
    assert essaim.minimize(ridge, BOX, **options).fun < 1e-9


@pytest.mark.parametrize(
    "batch_size, error",
    [
        (0, ValueError),
        (2.5, ValueError),
        (100_001, ValueError),
        (True, TypeError),
        ("4", TypeError),
    ],
)
def test_a_bad_batch_size_is_named(batch_size, error):
    with pytest.raises(error, match="batch_size must be"):
        essaim.Optimizer(BOX, batch_size=batch_size)


def decay(x):
    times = np.linspace(0, 4, 12)
    return x[0] * np.exp(-abs(x[1]) * times) + x[2] - 2 * np.exp(-times) + np.sin(9 * times) / 50


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("is_fit", [False, True], ids=["minimize", "fit"])
@pytest.mark.parametrize("rule", [{}, {"target": 0.01}, {"patience": 90}], ids=str)
def test_an_early_end_leaves_out_no_evaluated_point(rule, is_fit, seed):
    """The earliest point is always the slowest, so the other lanes run as far ahead as they may."""

    def run(choose):
        side, values = np.full(3, 5.0), []
        options = {"loss": ("linear", 1.0)} if is_fit else {}
        search = Search(-side, side, seed=seed, method="auto", batch_size=8, **options, **rule)
        while not search.done:
            places, points = search.ask()
            for place, x in zip(places[choose], points[choose], strict=True):
                values.append(decay(x) @ decay(x))
                search.tell_residuals(place, decay(x))
                search.tell(np.array([place]), np.array([[values[-1]]]))
        _, (fun,), _, nfev, _, message = search.outcome()
        assert (nfev, fun) == (len(values), min(values))
        assert "max_evals" not in message.split(";")[0]
        return search.outcome(), search.history(), search.minima()

    np.testing.assert_equal(run(slice(-1, None)), run(slice(1)))


@pytest.mark.parametrize("rule", [{}, {"target": -1.0}, {"patience": 5}], ids=str)
def test_an_early_end_on_threads_counts_every_call(rule):
    fun = Recorder(lambda x: time.sleep(0.002 * (x[0] > 4)) or x @ x - 1.001)
    with ThreadPoolExecutor(8) as workers:
        result = essaim.pso(fun, BOX[:2], workers=workers, seed=1, **rule)
    assert (result.nfev, result.fun) == (len(fun.values), min(fun.values))


@pytest.mark.parametrize("seed", range(4))
def test_lanes_pass_a_target_by_an_eighth_of_the_run_at_most(seed):
    fun = Recorder(essaim.functions.rastrigin)
    result = essaim.pso(fun, [(-4, 6)] * 3, batch_size=8, target=1e-6, seed=seed)
    needed = 1 + np.argmax(np.array(fun.values) <= 1e-6)
    assert needed <= result.nfev <= needed * 9 / 8 + 8


@pytest.mark.parametrize("batch_size", [None, 6])
def test_workers_that_a_checkpoint_leaves_idle_are_pointed_out(batch_size, tmp_path, monkeypatch):
    monkeypatch.setattr(idleness, "_WATCHED_SECONDS", 0)
    options = {"checkpoint": tmp_path / "run", "seed": 1, "max_evals": 200}
    essaim.minimize(
        dimpled, BOX, batch_size=batch_size, callback=lambda it: it.nfev > 20, **options
    )
    with ThreadPoolExecutor(8) as workers, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        essaim.minimize(dimpled, BOX, workers=workers, callback=lambda it: False, **options)
    told = ["1 of the 8 workers are busy" in str(warning.message) for warning in caught]
    assert told == ([] if batch_size else [True])
