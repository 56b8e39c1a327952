"""An instance is the textbook function, moved and turned and nothing else."""

import numpy as np
import pytest
from essaim import functions


@pytest.mark.parametrize("dim", [1, 2, 13, 100, 101, 1000])
def test_the_map_keeps_distances(dim):
    problem = functions.sphere.problem(dim, instance=1)
    points = np.random.default_rng(0).uniform(-5, 5, (20, dim))
    expected = np.sum((points - problem.solution) ** 2, axis=1)
    assert problem.fun(points) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("dim", [5, 101])
def test_an_ellipsoid_keeps_its_axes_but_not_their_directions(dim):
    problem = functions.ellipsoid.problem(dim, instance=1)
    steps = np.eye(dim)
    single = problem.fun(problem.solution + steps)
    double = np.array([problem.fun(problem.solution + steps + step) for step in steps])
    form = (double - single - single[:, None]) / 2
    assert np.linalg.eigvalsh(form) == pytest.approx(np.logspace(0, 6, dim), rel=1e-6)
    assert np.sum(np.diag(form) ** 2) < 0.9 * np.sum(form**2)


def test_the_suite_holds_each_function_where_it_is_defined():
    names = [problem.name for problem in functions.suite(dims=[1, 5], instances=[1, 2])]
    assert len(set(names)) == len(names) == 2 * (2 * len(functions.ALL) - 2)
    assert "rastrigin-1d-i2" in names
    assert "rosenbrock-1d-i1" not in names
