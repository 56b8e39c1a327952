"""The classic engines evaluate the very points that the NumPy reference does, bit for bit."""

import essaim
import numpy as np
import pytest
from essaim import functions
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import classic
from reference.draws import CoreDraws
from reference.search import Search

OBJECTIVES = {
    "rugged": functions.rastrigin,
    "negative": functions.styblinski_tang,
    "on a wall": lambda x: float(np.sum(x)),
    "full of ties": functions.step,
    "partly NaN": lambda x: np.nan if 0.4 < x[0] % 1 < 0.7 else functions.sphere(x),
}
OPTIONS = [
    ("pso", {}),
    ("pso", {"population": 1}),
    ("pso", {"population": 7, "inertia": (0.9, 0.4)}),
    ("pso", {"population": 7, "inertia": 1.2, "cognitive": 0.3, "social": 2.1}),
    ("pso", {"population": 37, "topology": "ring"}),
    ("abc", {}),
    ("abc", {"population": 2}),
    ("abc", {"population": 7, "limit": 1}),
    ("abc", {"population": 37, "limit": 4}),
    ("sa", {}),
    ("sa", {"move": "gaussian"}),
    ("sa", {"temperature": (100, 0.01), "step": 0.4, "plateau": 7}),
    ("sa", {"population": 37}),
    ("sa", {"population": 3, "move": "gaussian", "step": 0.3, "plateau": 4}),
]
UPDATINGS = ["deferred", "immediate"]


def lopsided_box(dim):
    return [(-3.0 - j % 3, 4.1 + 0.7 * (j % 5)) for j in range(dim)]


def assert_same_trajectory(method, fun, dim, seed, limits, options):
    bounds, seen = lopsided_box(dim), []

    def recorded(x):
        seen.append(x)
        return fun(x)

    result = essaim.minimize(
        recorded, bounds, method=method, variant="classic", seed=seed, **limits, **options
    )
    expected = Search(fun, bounds, **limits)
    expected.run(getattr(classic, method), CoreDraws(seed), **options)
    np.testing.assert_array_equal(seen, expected.points, strict=True)
    assert result.fun == min(expected.values)
    assert result.x.tobytes() == expected.points[np.argmin(expected.values)].tobytes()


@pytest.mark.parametrize("updating", UPDATINGS)
@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize(("method", "options"), OPTIONS, ids=str)
def test_every_option(method, options, objective, updating):
    options = {**options, "updating": updating}
    assert_same_trajectory(method, OBJECTIVES[objective], 5, 2, {"max_evals": 601}, options)


@pytest.mark.parametrize("updating", UPDATINGS)
@pytest.mark.parametrize("dim", [1, 2, 4, 8, 13, 30, 301])
@pytest.mark.parametrize(
    ("method", "options"), [("pso", {}), ("abc", {"limit": 3}), ("sa", {"move": "gaussian"})]
)
def test_every_length_of_row(method, options, dim, updating):
    options = {**options, "population": 5, "updating": updating}
    assert_same_trajectory(method, functions.ackley, dim, dim, {"max_iter": 20}, options)


@settings(max_examples=60)
@given(
    case=st.sampled_from(OPTIONS),
    updating=st.sampled_from(UPDATINGS),
    dim=st.integers(1, 19),
    population=st.integers(2, 11),
    seed=st.integers(0, 2**64 - 1),
    max_iter=st.integers(1, 40),
    max_evals=st.integers(1, 500),
)
def test_any_size_seed_and_limits(case, updating, dim, population, seed, max_iter, max_evals):
    method, options = case
    options = {**options, "population": population, "updating": updating}
    limits = {"max_iter": max_iter, "max_evals": max_evals}
    assert_same_trajectory(method, functions.levy, dim, seed, limits, options)


@pytest.mark.parametrize("updating", UPDATINGS)
@pytest.mark.parametrize("method", ["pso", "abc", "sa"])
def test_a_long_compiled_run_finds_the_same_bests(method, updating):
    problem = functions.rosenbrock.problem(13, instance=1)
    shared = {"seed": 3, "max_evals": 5000, "updating": updating}
    result = essaim.minimize(
        problem.fun, problem.bounds, method=method, variant="classic", **shared
    )
    expected = Search(problem.fun, problem.bounds, max_evals=5000)
    expected.run(getattr(classic, method), CoreDraws(3), updating=updating)
    bests, places = np.unique(np.minimum.accumulate(expected.values), return_index=True)
    np.testing.assert_array_equal(result.history.fun, bests[::-1])
    np.testing.assert_array_equal(result.history.nfev, places[::-1] + 1)
