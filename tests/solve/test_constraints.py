"""Constraints in SciPy's forms, alone and with integers."""

import math
import pickle
import tracemalloc

import essaim
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint
from scipy.sparse import csr_array, eye
from solve.support import (
    BOX,
    Recorder,
    adaptive_solvers,
    assert_same,
    by_rows,
    every_solver,
    sphere,
)


@every_solver
def test_an_equality_is_met(solve):
    line = {"type": "eq", "fun": lambda x: x[0] + x[1] - 2}
    result = solve(sphere, BOX, constraints=line, seed=1, max_evals=2000)
    assert result.success
    assert abs(result.x.sum() - 2) == result.maxcv <= 1e-8
    assert result.x == pytest.approx([1, 1], abs=1e-4)


@every_solver
def test_an_inequality_holds_exactly(solve):
    matrix = np.array([[0.3, 0.7]])
    result = solve(sphere, BOX, constraints=LinearConstraint(matrix, 1), seed=1, max_evals=3000)
    assert (result.success, result.maxcv) == (True, 0)
    assert matrix @ result.x >= 1
    assert result.fun == pytest.approx(1 / 0.58, rel=0.1)


@every_solver
def test_an_impossible_constraint_reports_the_least_violation(solve):
    recorder = Recorder(lambda x: -1 - sphere(x - 1))
    result = solve(
        sphere, BOX, constraints={"type": "ineq", "fun": recorder}, seed=1, max_evals=1000
    )
    assert not result.success
    assert result.maxcv == -max(recorder.values) == pytest.approx(1, abs=0.1)
    assert "constraint" in result.message or "feasible" in result.message


@pytest.mark.parametrize(
    "constraints",
    [
        LinearConstraint(np.eye(2), [1, -np.inf], [np.inf, -2]),
        LinearConstraint(csr_array(np.eye(2)), [1, -np.inf], [np.inf, -2]),
        Bounds([1, -np.inf], [np.inf, -2]),
        NonlinearConstraint(lambda x: [x[0], -x[1] - 1], 1, 100),
        NonlinearConstraint(lambda x: (x[0], 7, x[1]), [1, -np.inf, -2], [1, np.inf, -2]),
        {"type": "ineq", "fun": lambda x, a, b: np.array([x[0] - a, b - x[1]]), "args": (1, -2)},
        [LinearConstraint([1, 0], 1), {"type": "EQ", "fun": lambda x: x[1] + 2, "jac": None}],
        {"type": "ineq", "fun": lambda x, a, b: [x[0] - a, b - x[1]], "args": np.array([1, -2])},
        {"type": "ineq", "fun": lambda x: [x[0] - 1, -2 - x[1], 1], "name": "corner"},
    ],
)
def test_forms_of_constraints(constraints):
    result = essaim.pso(sphere, BOX, constraints=constraints, seed=1, max_evals=1500)
    assert result.success
    assert result.x == pytest.approx([1, -2], abs=1e-5)


@pytest.mark.parametrize("constraints", [(), [], NonlinearConstraint(sum, -np.inf, np.inf)])
def test_constraints_that_say_nothing_change_nothing(constraints):
    result = essaim.pso(sphere, BOX, constraints=constraints, seed=1, max_evals=300)
    assert_same(result, essaim.pso(sphere, BOX, seed=1, max_evals=300))


def test_equality_tol():
    near = {"type": "eq", "fun": lambda x: 1e-3}
    assert not essaim.pso(sphere, BOX, constraints=near, max_evals=50).success
    assert essaim.pso(sphere, BOX, constraints=near, max_evals=50, equality_tol=1e-2).success


@pytest.mark.parametrize(
    ("constraints", "error", "named"),
    [
        (sum, TypeError, "constraint 0 must be"),
        (NonlinearConstraint(sum, 1, 0), ValueError, "no value lies"),
        (NonlinearConstraint(sum, np.nan, 0), ValueError, "no value lies"),
        (NonlinearConstraint(sum, [0, 0], 1), ValueError, "1 values but 2 limits"),
        (LinearConstraint([[1, 2, 3]], 0), ValueError, "for 2 variables"),
        ({"type": "le", "fun": sum}, ValueError, '"eq" or "ineq"'),
        ({"type": "eq", "func": sum}, ValueError, "'func'"),
        ({"type": "eq", "fun": 1}, TypeError, "callable"),
        ({"type": "ineq", "fun": lambda x: None}, TypeError, "None"),
        ({"type": "ineq", "fun": lambda x: x[0] > 1}, TypeError, "True or False"),
        ({"type": "ineq", "fun": lambda x: x > 1}, TypeError, "True or False"),
        ({"type": "ineq", "fun": lambda x: x[: 1 + (x[0] > 0)]}, ValueError, "at another"),
    ],
)
def test_a_bad_constraint_is_named(constraints, error, named):
    with pytest.raises(error, match=named):
        essaim.pso(sphere, BOX, constraints=constraints, seed=1)


def test_each_point_goes_to_the_objective_then_each_constraint_once():
    calls = []
    buffer = np.zeros(2)

    def noting(name):
        def function(x):
            calls.append((name, x.tolist()))
            buffer[:] = x
            x[:] = np.nan
            return sphere(buffer) if name == "f" else buffer

        return function

    constraints = [{"type": "ineq", "fun": noting(name)} for name in "gh"]
    result = essaim.pso(noting("f"), BOX, constraints=constraints, seed=1, max_evals=200)
    assert [name for name, _ in calls] == list("fgh") * 200
    points = [point for _, point in calls]
    assert points[0::3] == points[1::3] == points[2::3]
    plain = [{"type": "ineq", "fun": lambda x: x}] * 2
    assert_same(result, essaim.pso(sphere, BOX, constraints=plain, seed=1, max_evals=200))


def test_vectorised_constraints_give_the_same_run():
    def solve(form, **options):
        constraints = [
            LinearConstraint([[0.1, 0.7], [0.3, -0.9]], [1, -9]),
            NonlinearConstraint(form(lambda x: x * x), 0.5, 9),
            {"type": "ineq", "fun": form(lambda x: x[0])},
        ]
        return essaim.abc(
            form(sphere), BOX, constraints=constraints, seed=1, max_evals=900, **options
        )

    assert_same(solve(by_rows, vectorized=True), solve(lambda fun: fun))


def test_a_pointwise_constraint_of_a_vectorised_run_is_refused():
    with pytest.raises(ValueError, match="constraint 0 returned shape"):
        essaim.pso(by_rows(sphere), BOX, vectorized=True, constraints={"type": "eq", "fun": sum})


def test_a_point_whose_constraint_is_nan_is_never_the_result():
    failing = {"type": "ineq", "fun": lambda x: np.nan if x[0] < 1 else 1.0}
    with np.errstate(all="raise"):
        result = essaim.pso(
            lambda x: abs(x).sum(), BOX, constraints=failing, seed=1, max_evals=2000
        )
    assert result.success
    assert 1 <= result.x[0] < 1.1


@adaptive_solvers
def test_integers_with_constraints(solve):
    recorder = Recorder(lambda x: sphere(x - [2.4, 2.4]))
    limit = LinearConstraint([1, 1], ub=3.7)
    result = solve(
        recorder, BOX, integrality=[True, False], constraints=limit, seed=1, max_evals=2000
    )
    assert all(x[0].is_integer() for x in recorder.points)
    assert result.x == pytest.approx([2, 1.7], abs=1e-6)


def test_a_built_in_function_with_a_matrix_runs_as_it_would_point_by_point():
    problem = essaim.functions.rastrigin.problem(8, instance=2)
    options = {"constraints": LinearConstraint(np.arange(16).reshape(2, 8), [1, 3], [1, np.inf])}
    options |= {"bounds": problem.bounds, "population": 8, "max_evals": 600, "seed": 1}
    assert_same(essaim.pso(problem.fun, **options), essaim.pso(lambda x: problem.fun(x), **options))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(2, 12), st.integers(1, 5), st.integers(0, 2**32), st.integers(-6, 6))
def test_an_active_inequality_holds_in_any_order_of_summation(dim, count, seed, magnitude):
    random = np.random.default_rng(seed)
    matrix = (
        random.normal(size=(count, dim)) * (random.random((count, dim)) < 0.7) * 10.0**magnitude
    )
    limits = random.random(count) * 10.0**magnitude
    centre = 3 * np.sign(matrix.sum(axis=0))
    dense, sparse = (
        essaim.pso(
            lambda x: sphere(x - centre),
            [(-5, 5)] * dim,
            constraints=LinearConstraint(form, ub=limits),
            seed=seed,
            max_evals=150 * dim,
        )
        for form in (matrix, csr_array(matrix))
    )
    assert_same(dense, sparse)
    x, terms = dense.x, matrix * dense.x
    assert dense.success
    for product in (
        matrix @ x,
        csr_array(matrix) @ x,
        terms.sum(1),
        terms[:, ::-1].cumsum(1)[:, -1],
    ):
        assert (product <= limits).all()


@pytest.mark.parametrize(
    ("weights", "best", "options"),
    [
        ([3, 5, 7], [1, 1, 1], {"integrality": True}),
        ([0.1, 0.2, 0.7], [1, 1, 1], {"integrality": True}),
        ([1, 1, 1], [0.1, 0.3, 0.6], {"x0": [0.1, 0.3, 0.6]}),
        ([0.3, 1.1, 0.7], [2.1, 2.1, 2.1], {}),
    ],
    ids=["integers", "decimal weights", "start", "bounds"],
)
def test_a_point_that_the_user_put_on_a_limit_is_feasible(weights, best, options):
    matrix, best = np.array([weights], float), np.array(best, float)
    limit = LinearConstraint(matrix, matrix @ best)
    result = essaim.pso(
        lambda x: abs(x - best).sum(), [(0, 2.1)] * 3, constraints=limit, seed=1, **options
    )
    assert (result.success, result.fun, result.maxcv) == (True, 0, 0)


def test_integers_that_numpy_puts_past_a_limit_are_not_feasible():
    limit = LinearConstraint([0.1, 0.2], ub=0.3)
    result = essaim.pso(sum, [(0, 1)] * 2, integrality=True, constraints=limit, maximize=True)
    assert result.fun == 1


def test_a_sparse_matrix_stays_sparse():
    dim = 5000
    limits = [LinearConstraint(csr_array(eye(dim) - eye(dim, k=1)), ub=2), Bounds(0, 1)]
    tracemalloc.start()
    try:
        options = {"variant": "classic", "population": 4, "max_evals": 8}
        assert essaim.pso(sphere, [(0, 1)] * dim, constraints=limits, **options).success
        assert tracemalloc.get_traced_memory()[1] < dim * dim
    finally:
        tracemalloc.stop()


def _guarded(form=lambda fun: fun):
    """A problem whose objective and last constraint must not see a point outside the disc."""
    seen = []

    def depth(x):
        return math.sqrt(1 - x @ x)

    def fun(x):
        seen.append(x)
        return -x[0] - 2 * x[1] - 0.1 * depth(x)

    constraints = [
        {"type": "ineq", "fun": form(lambda x: [depth(x) + 1, 2 - x[0]])},
        NonlinearConstraint(form(lambda x: [x @ x, x[1]]), -9, [1, 9], keep_feasible=[True, False]),
    ]
    return form(fun), constraints, seen


@every_solver
def test_nothing_is_called_where_a_kept_constraint_fails(solve):
    fun, constraints, seen = _guarded()
    result = solve(fun, BOX, constraints=constraints, seed=1, max_evals=1000, keep_evaluations=True)
    assert result.success
    assert result.fun == pytest.approx(-math.sqrt(5.01), abs=0.1)
    np.testing.assert_array_equal(result.evaluations.x, seen)
    assert result.nfev == len(seen) <= 1000


def test_every_way_of_calling_keeps_a_constraint():
    def solve(form=lambda fun: fun, **options):
        fun, constraints, _ = _guarded(form)
        return essaim.pso(fun, BOX, constraints=constraints, **common, **options)

    common = {"seed": 1, "max_evals": 300, "batch_size": 3}
    expected = solve()
    assert_same(solve(by_rows, vectorized=True), expected)
    assert_same(solve(workers=2), expected)
    fun, constraints, _ = _guarded()
    optimizer = essaim.Optimizer(BOX, method="pso", constraints=constraints, **common)
    while not optimizer.done:
        points = optimizer.ask()
        assert 0 < len(points) <= 3
        optimizer = pickle.loads(pickle.dumps(optimizer))
        optimizer.tell([fun(x) for x in points])
    assert_same(optimizer.result, expected)


def test_a_kept_constraint_that_never_holds_ends_the_search():
    never = NonlinearConstraint(lambda x: np.nan if x[0] > 0 else -1, 0, 1, keep_feasible=True)
    result = essaim.pso(lambda x: 1 / 0, BOX, constraints=never, max_evals=50)
    optimizer = essaim.Optimizer(BOX, constraints=never, max_evals=50)
    assert optimizer.done
    assert (result.success, result.nfev) == (optimizer.result.success, 0) == (False, 0)


def test_a_kept_matrix_holds_as_numpy_computes_it():
    matrix = np.array([[0.3, 0.7], [-1.1, 0.9]])
    recorder = Recorder(lambda x: -x[1])
    limits = LinearConstraint(matrix, ub=1, keep_feasible=True)
    essaim.pso(recorder, BOX, constraints=limits, seed=1, max_evals=500)
    assert max((matrix @ x).max() for x in recorder.points) == pytest.approx(1 - 1e-9, abs=1e-9)


def test_an_infinite_margin_is_met():
    clearance = {"type": "ineq", "fun": lambda x: np.inf if x[0] < 3 else 4 - x[0]}
    assert essaim.pso(sphere, BOX, constraints=clearance, seed=1, max_evals=500).fun < 1e-12


@pytest.mark.parametrize("batch_size", [None, 8])
def test_constraints_that_come_to_light_after_the_first_batch(batch_size):
    constraints = [
        NonlinearConstraint(sphere, 0, 0.01, keep_feasible=True),
        {"type": "ineq", "fun": lambda x: [x[0] - 0.05, 1]},
    ]
    options = {"x0": [4, 4], "batch_size": batch_size, "max_evals": 5000, "seed": 1}
    result = essaim.pso(lambda x: x[1], BOX, constraints=constraints, **options)
    assert result.fun == pytest.approx(-math.sqrt(0.0075), rel=1e-4)
