"""Boxes and start points, and the points that an objective is given."""

import weakref

import essaim
import numpy as np
import pytest
from scipy.optimize import Bounds
from solve.support import BOX, Recorder, adaptive_solvers, assert_same, every_solver, sphere


@every_solver
def test_every_call_is_in_the_box_and_the_corner_is_found(solve):
    recorder = Recorder(sum)
    result = solve(recorder, [(0, 10)] * 2, seed=1, refine=True, max_evals=3000)
    assert np.min(recorder.points) >= 0
    assert np.max(recorder.points) <= 10
    assert result.fun < 1e-8


@every_solver
@pytest.mark.parametrize("x0", [[0.1], [1.0], [0.30000000000000004], [[0.7], [0.1], [0.2]]])
@pytest.mark.parametrize("high", [1.0, 1e6])
def test_start_points_are_evaluated_first_and_exactly(solve, x0, high):
    recorder = Recorder()
    solve(recorder, [(0.1, high)], x0=x0, max_evals=20)
    np.testing.assert_array_equal(np.ravel(recorder.points[: len(x0)]), np.ravel(x0))


@every_solver
def test_a_result_can_start_the_next_run(solve):
    first = solve(sum, [(0.1, 0.7), (-1e-3, 3)], seed=1, max_evals=500)
    assert solve(sum, [(0.1, 0.7), (-1e-3, 3)], x0=first.x, max_evals=1).fun == first.fun


@every_solver
def test_fixed_variables_are_exact(solve, through):
    recorder = Recorder()
    result = through(solve, recorder, [(0.1, 0.1), (-5, 5)], max_evals=600)
    assert {x[0] for x in recorder.points} == {0.1}
    assert abs(result.x[1]) < 0.1
    result = through(solve, sphere, [(1, 1), (2, 2)])
    assert (result.x.tolist(), result.fun, result.nfev, result.success) == ([1, 2], 5, 1, True)


@every_solver
def test_widths_of_every_size_in_one_box(solve):
    widths = np.array([1e-12, 1, 1e12])
    result = solve(
        lambda x: sphere(x / widths - 0.3), [(0, w) for w in widths], seed=1, max_evals=3000
    )
    assert result.x / widths == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize(
    "bounds",
    [
        np.array([[-5, 3], [0, 8]]),
        np.array([[-5, 3], [0, 8]], dtype=np.float32),
        np.array([[-5.0, 0], [3, 8]]).T,
        [[-5, 3], [0, 8]],
        ((-5, 3), (0, 8)),
        zip([-5, 0], [3, 8], strict=True),
        Bounds([-5, 0], [3, 8]),
    ],
)
def test_forms_of_bounds(bounds):
    x0 = np.arange(4.0)[::2]
    expected = essaim.pso(sphere, [(-5.0, 3.0), (0.0, 8.0)], x0=[0, 2], seed=1, max_evals=100)
    assert_same(essaim.pso(sphere, bounds, x0=x0, seed=1, max_evals=100), expected)


@pytest.mark.parametrize(
    ("pair", "options"),
    [
        ((5, -5), {}),
        ((0, np.inf), {}),
        ((None, 1), {}),
        ((np.nan, 1), {}),
        ((0, 1), {"x0": [0, 0, 2]}),
        ((0, 1), {"x0": [0, 0, np.nan]}),
        ((0.2, 0.8), {"integrality": [False, False, True]}),
    ],
)
def test_a_bad_variable_is_named(pair, options):
    with pytest.raises(ValueError, match=r"variable 2|\[2\]"):
        essaim.pso(sphere, [*BOX, pair], **options)


@pytest.mark.parametrize(
    ("bounds", "shown"),
    [
        ([], "empty"),
        (None, "pair for each variable"),
        ([(0, 1), (0, 1, 2)], "pair for each variable"),
        ((0, 1), r"\[\(0.0, 1.0\)\] \* d"),
        (([0, 0, 0], [1, 1, 1]), r"zip\(lows, highs\)"),
        (([0, -5], [1, 5]), r"\[\(0.0, 1.0\), \(-5.0, 5.0\)\]"),
    ],
)
def test_misshapen_bounds_are_shown_the_right_form(bounds, shown):
    with pytest.raises(ValueError, match=shown):
        essaim.pso(sphere, bounds)


@pytest.mark.parametrize(
    "bounds",
    [
        ([-5, -5], [5, 5]),
        (np.array([-5, -5]), np.array([5, 5])),
        [[-5, -5], [5, 5]],
        np.array([[-5, -5], [5, 5]]),
    ],
)
def test_two_readings_are_never_guessed_between(bounds):
    with pytest.raises(ValueError, match="ambiguous") as caught:
        essaim.pso(sphere, bounds)
    assert "[(-5.0, 5.0), (-5.0, 5.0)]" in str(caught.value)
    assert "[(-5.0, -5.0), (5.0, 5.0)]" in str(caught.value)


@pytest.mark.parametrize(
    "bounds",
    [
        [[0, 1], [2, 3]],
        ((0, 1), (2, 3)),
        ((1, 1), (2, 2)),
        ([0, 1], [1, 2]),
        ([0, 9], [1, 2]),
        Bounds([1, 2], [1, 2]),
    ],
)
def test_bounds_with_one_reading_are_pairs(bounds):
    lows = bounds.lb if isinstance(bounds, Bounds) else np.array(bounds)[:, 0]
    assert essaim.pso(sum, bounds, seed=1, max_evals=2000).x == pytest.approx(lows, abs=1e-6)


@adaptive_solvers
def test_an_optimum_near_a_wall_in_100_dimensions(solve):
    def fun(points):
        return ((points - 4.9) ** 2).sum(axis=1)

    assert solve(fun, [(-5, 5)] * 100, vectorized=True, seed=1, max_evals=20_000).fun < 1e-6


@every_solver
def test_the_objective_may_write_to_its_point(solve, through):
    def shifting(x):
        x -= 1
        return sphere(x)

    expected = through(solve, lambda x: sphere(x - 1), BOX, max_evals=300)
    assert_same(through(solve, shifting, BOX, max_evals=300), expected)


@every_solver
@pytest.mark.parametrize("keep", [lambda x: x, lambda x: x[:]], ids=["array", "view"])
def test_kept_points_never_change(solve, through, keep):
    kept = []

    def fun(x):
        kept.append((keep(x), x.tolist()))
        return sphere(x)

    def callback(result):
        arrays = (result.x, result.population, result.history.fun, result.history.nfev)
        kept.extend((array, array.tolist()) for array in arrays)

    through(solve, fun, BOX, max_evals=200, callback=callback)
    assert all(array.tolist() == values for array, values in kept)


def test_a_point_that_is_weakly_held_or_altered_is_not_used_again():
    held = []

    def holding(x):
        assert all(ref() is None or ref().tolist() == values for ref, values in held)
        held.append((weakref.ref(x), x.tolist()))
        return sphere(x)

    def altering(x):
        assert (x.shape, x.flags.writeable) == ((2,), True)
        x.resize((2, 1), refcheck=False)
        x.flags.writeable = False
        return sphere(x)

    assert essaim.pso(holding, BOX, max_evals=50).nfev == 50
    assert essaim.pso(altering, BOX, max_evals=50).nfev == 50


def test_a_diverging_swarm_stays_in_the_box():
    options = {"variant": "classic", "inertia": 1.2, "max_iter": 2000, "seed": 1}
    result = essaim.pso(lambda xs: (xs**2).sum(axis=1), BOX, vectorized=True, **options)
    assert (np.abs(result.population) <= 5).all()
