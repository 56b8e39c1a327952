"""The refiner on functions that defeat plain finite differences."""

import essaim
import numpy as np
import pytest
from essaim import functions

SOLVERS = [essaim.pso, essaim.abc, essaim.sa]


@pytest.mark.parametrize("solve", SOLVERS)
@pytest.mark.parametrize("blur", [lambda f: float(f"{f:.6g}"), np.float32])
def test_few_digits_do_not_stop_the_descent(solve, blur):
    def rosenbrock(x):
        return blur(functions.rosenbrock(x))

    found = [solve(rosenbrock, [(-5, 10)] * 5, seed=seed, max_evals=2000).fun for seed in range(7)]
    assert np.median(found) < 1e-12


@pytest.mark.parametrize("solve", SOLVERS)
@pytest.mark.parametrize("penalty", [1e10, np.nan])
def test_an_optimum_against_a_wall_is_found(solve, penalty):
    problem = functions.ellipsoid.problem(5, instance=1)

    def walled(points):
        outside = (points - problem.solution).sum(axis=1) > 0
        return np.where(outside, penalty, problem.fun(points))

    assert solve(walled, problem.bounds, vectorized=True, seed=1).fun < 1e-8


def test_a_thousand_variables_need_no_square_batch():
    problem, sizes = functions.bent_cigar.problem(1000, instance=1), []

    def counted(points):
        sizes.append(len(points))
        return problem.fun(points)

    result = essaim.pso(counted, problem.bounds, vectorized=True, max_evals=200_000, seed=1)
    assert result.fun < 1e-6
    assert max(sizes) <= 64
