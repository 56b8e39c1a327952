"""The benchmark functions: their formulas, their optima, and the arrays that they take."""

import pickle

import essaim
import numpy as np
import pytest
from essaim import functions
from reference import formulas

pytestmark = pytest.mark.parametrize("function", functions.ALL.values(), ids=functions.ALL)

# Relative to the value, or absolute below 1, where the textbook forms lose digits to cancellation.
TOLERANCE = {"rel": 1e-12, "abs": 1e-12}
# Each tail that a vector loop can have, and sizes on both sides of the change to block rotations.
DIMS = [*range(2, 18), 30, 100, 101, 1000]


def sample(problem, count):
    lower, upper = np.transpose(problem.bounds)
    return np.random.default_rng(0).uniform(lower, upper, (count, len(lower)))


def by_formula(function, points):
    return [getattr(formulas, function.name)(x) for x in points]


def test_matches_its_formula(function):
    for dim in DIMS:
        points = sample(function.problem(dim), 20)
        assert function(points) == pytest.approx(by_formula(function, points), **TOLERANCE)


def test_matches_its_formula_near_the_optimum(function):
    problem = function.problem(3)
    points = problem.solution + sample(problem, 10) * np.logspace(-10, -1, 10)[:, None]
    assert function(points) == pytest.approx(by_formula(function, points), **TOLERANCE)


def test_one_variable_is_right_or_refused(function):
    points = np.array([[-1.3], [0.0], [2.6]])
    if function.name in ("rosenbrock", "lunacek"):
        with pytest.raises(ValueError, match=f"{function.name} takes from 2"):
            function(points)
    else:
        assert function(points) == pytest.approx(by_formula(function, points), **TOLERANCE)


@pytest.mark.parametrize("size", [1e9, 1e17, 1e40])
def test_huge_arguments(function, size):
    points = size * np.array([[1, -1.25, 3, 0.5, -7], [-2.5, 1, 1, 9, 0.1]])
    values = function(points)
    # A rounding of the argument moves a wave by eps * size, up to its whole height.
    phase = min(1e-15 * 9 * size, 2)
    amplitude = {
        "ackley": np.e,
        "schwefel": np.abs(points).sum(axis=1),
        "alpine": np.abs(points).sum(axis=1),
        "levy": np.sum(points**2, axis=1),
    }.get(function.name, 0)
    expected = np.array(by_formula(function, points))
    assert np.all(abs(values - expected) <= 1e-12 * abs(expected) + 2 * np.pi * phase * amplitude)


@pytest.mark.parametrize("dim", [2, 5, 13])
def test_overflow_is_neither_nan_nor_an_optimum(function, dim):
    value = function(np.full(dim, 1e200) * (-1) ** np.arange(dim))
    assert not np.isnan(value)
    # Schwefel's function has no lower bound outside its box.
    assert value > 1 or function.name == "schwefel"


@pytest.mark.parametrize("instance", [0, 1])
@pytest.mark.parametrize("dim", [2, 3, 5, 13])
def test_nan_in_any_place_gives_nan_in_that_row_only(function, dim, instance):
    points = np.ones((dim + 1, dim))
    np.fill_diagonal(points, np.nan)
    values = function.problem(dim, instance).fun(points)
    assert np.isnan(values).tolist() == [True] * dim + [False]


@pytest.mark.parametrize("instance", [0, 1, 2, 1001])
def test_the_optimum_is_in_the_box_and_has_its_value(function, instance):
    for dim in DIMS:
        problem = function.problem(dim, instance)
        lower, upper = np.transpose(problem.bounds)
        assert np.all((lower <= problem.solution) & (problem.solution <= upper))
        assert problem.fun(problem.solution) == pytest.approx(problem.optimum, abs=1e-12 * dim)


@pytest.mark.parametrize("instance", [0, 1, 2])
@pytest.mark.parametrize("dim", [2, 5])
def test_no_search_beats_the_optimum(function, dim, instance):
    problem = function.problem(dim, instance)
    for x0 in (None, problem.solution):
        result = essaim.minimize(problem.fun, problem.bounds, x0=x0, seed=1, max_evals=5000)
        assert result.fun >= problem.optimum - 1e-12 * dim


def test_instances_differ_and_repeat(function):
    points = sample(function.problem(6), 4)
    values = [function.problem(6, instance).fun(points).tobytes() for instance in (0, 1, 2, 1)]
    assert len(set(values)) == 3
    assert values[1] == values[3]


@pytest.mark.parametrize("instance", [0, 1])
def test_any_layout_gives_the_same_bits(function, instance):
    problem = function.problem(13, instance)
    points = sample(problem, 37)
    unaligned = np.frombuffer(b"\0" + points.tobytes(), offset=1).reshape(points.shape)
    layouts = [
        points,
        points.tolist(),
        np.asfortranarray(points),
        np.repeat(points, 2, axis=1)[:, ::2],
        points[::-1, ::-1].copy()[::-1, ::-1],
        points.astype(">f8"),
        unaligned,
    ]
    expected = [problem.fun(x) for x in points]
    assert {type(value) for value in expected} == {float}
    for layout in layouts:
        assert problem.fun(layout).tolist() == expected
        assert problem.fun(layout[3]) == expected[3]


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32])
def test_other_types_are_widened(function, dtype):
    assert function(np.array([3, -2, 1], dtype)) == function([3.0, -2.0, 1.0])


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (2, 2, 2)], ids=str)
def test_other_shapes_are_refused(function, shape):
    with pytest.raises(ValueError, match=f"{function.name} takes"):
        function(np.zeros(shape))


def test_a_problem_refuses_another_dimension(function):
    with pytest.raises(ValueError, match="has 4 variables, not 3"):
        function.problem(4, instance=1).fun([1, 2, 3])


def test_pickling(function):
    problem = function.problem(5, instance=2)
    points = sample(problem, 3)
    for original in (function, problem.fun):
        restored = pickle.loads(pickle.dumps(original))
        assert repr(restored) == repr(original)
        assert restored(points).tolist() == original(points).tolist()
