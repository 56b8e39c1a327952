"""Budgets, the other stopping rules, callbacks, and what the result says."""

import pickle
import time

import essaim
import numpy as np
import pytest
from solve.support import BOX, SLACK, Recorder, assert_same, bumpy, every_solver, sphere


@every_solver
@pytest.mark.parametrize("budget", [1, 7, 101])
def test_the_budget_is_spent_exactly(solve, through, budget):
    recorder = Recorder(bumpy)
    result = through(solve, recorder, BOX, max_evals=budget, population=40, refine=True)
    assert result.nfev == len(recorder.values) == budget
    assert result.fun == bumpy(result.x) == min(recorder.values)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "pso", "variant": "classic", "topology": "ring"},
        {"method": "abc", "variant": "classic", "limit": 1},
        {"method": "abc", "limit": 1},
        {"method": "sa", "integrality": [True, False]},
    ],
    ids=str,
)
def test_the_history_is_every_new_best(options):
    recorder = Recorder(bumpy)
    result = essaim.minimize(recorder, BOX, max_evals=777, seed=1, **options)
    best = np.minimum.accumulate(recorder.values)
    gains = np.flatnonzero(np.diff(best, prepend=np.inf))
    np.testing.assert_array_equal(result.history.nfev, gains + 1)
    np.testing.assert_array_equal(result.history.fun, best[gains])
    assert result.fun == bumpy(result.x) == best[-1]


@every_solver
def test_default_budget_and_what_lifts_it(solve):
    fun = essaim.functions.rastrigin
    assert solve(fun, BOX, seed=1, target=-1).nfev == 10_000
    result = solve(fun, BOX, seed=1, max_iter=12_000)
    assert result.nit == 12_000
    assert result.nfev > 10_000


@every_solver
def test_target(solve, through):
    met = through(solve, sphere, BOX, target=0.1)
    assert met.success
    assert met.fun <= 0.1
    assert met.nfev < 10_000
    missed = through(solve, sphere, BOX, target=-1, max_evals=100)
    assert not missed.success
    assert "target" in missed.message


@every_solver
def test_patience(solve, through):
    result = through(solve, lambda x: max(sphere(x), 1.0), BOX, patience=150)
    assert 150 <= result.nfev - result.history.nfev[-1] < 300
    assert "patience" in result.message


@pytest.mark.parametrize("path", [{}, {"constraints": SLACK}], ids=["core", "python"])
@pytest.mark.parametrize("variant", ["classic", "adaptive"])
def test_max_time_does_not_wait_for_the_batch(path, variant):
    recorder = Recorder(lambda x: time.sleep(0.06) or sphere(x))
    result = essaim.pso(recorder, BOX, max_time=0.2, population=40, variant=variant, **path)
    assert 1 <= result.nfev == len(recorder.values) <= 4
    assert result.fun == min(recorder.values)
    assert "max_time" in result.message


@every_solver
def test_a_small_integer_box_is_not_searched_twice(solve, through):
    recorder = Recorder(lambda x: sphere(x - [0.9, 1.8]))
    options = {"integrality": True, "max_evals": 1000, "noisy": False}
    result = through(solve, recorder, [(0, 2), (0, 2)], **options)
    assert result.nfev == len(recorder.values) <= 9
    assert result.x.tolist() == [1, 2]


@every_solver
def test_the_callback_sees_each_iteration_and_changes_nothing(solve, through):
    seen = []
    result = through(solve, bumpy, BOX, max_iter=25, callback=seen.append)
    assert [partial.nit for partial in seen] == list(range(1, 26))
    assert_same(seen[-1], result)
    assert_same(result, through(solve, bumpy, BOX, max_iter=25))
    for partial in seen:
        assert partial.fun == bumpy(partial.x) == partial.history.fun[-1]


def _raise_stop():
    raise StopIteration


@pytest.mark.parametrize("stop", [lambda: True, lambda: np.True_, _raise_stop])
def test_the_callback_can_stop_the_run(stop):
    result = essaim.pso(sphere, BOX, callback=lambda r: r.nit == 3 and stop())
    assert result.nit == 3
    assert "callback" in result.message


@pytest.mark.parametrize("answer", [1, 17, "yes", [True], np.ones(2)])
def test_other_true_values_do_not_stop_it(answer):
    assert essaim.pso(sphere, BOX, max_iter=5, callback=lambda r: answer).nit == 5


def test_an_exception_in_the_callback_keeps_the_result():
    with pytest.raises(ZeroDivisionError) as caught:
        essaim.pso(sphere, BOX, callback=lambda r: 1 / (4 - r.nit))
    assert caught.value.partial_result.nit == 4


def test_the_callbacks_history_follows_a_thinning():
    calls = 0

    def ever_better(points):
        nonlocal calls
        calls += len(points)
        return -np.arange(calls - len(points), calls, dtype=float)

    seen = []
    options = {"variant": "classic", "population": 50_000, "max_iter": 12, "vectorized": True}
    result = essaim.pso(ever_better, BOX, callback=seen.append, **options)
    assert len(result.history.fun) <= 2**18 < result.nfev
    assert_same(seen[-1], result)
    for partial in seen:
        np.testing.assert_array_equal(partial.history.fun, 1 - partial.history.nfev)
        assert (np.diff(partial.history.nfev) > 0).all()


def test_a_result_prints_briefly_and_pickles():
    result = essaim.pso(essaim.functions.sphere, [(-1, 2)] * 500, max_evals=100, seed=12345)
    text = repr(result)
    assert len(text) < 600
    assert all(part in text for part in (result.message, str(result.fun), "12345"))
    assert_same(pickle.loads(pickle.dumps(result)), result)
