"""A floor on the quality of answers, so that a broken learning rate or schedule fails a test.

A score is the mean share of the targets 1e2 to 1e-8 that runs reach. Each floor lies about
0.05 under the least of three sets of seeds.
"""

import essaim
import numpy as np
import pytest
from essaim import functions

TARGETS = np.logspace(2, -8, 51)
SMOOTH = ["rosenbrock", "ellipsoid", "bent_cigar", "discus", "zakharov", "different_powers"]
KINKED = ["sharp_ridge", "max_abs", "step"]
RUGGED = ["ackley", "griewank", "levy", "rastrigin", "alpine"]


def score(names, budget, dim=10, **options):
    gaps = []
    for name in names:
        for instance in range(1, 7):
            problem = functions.ALL[name].problem(dim, instance)
            run = {"max_evals": budget * dim, "seed": instance, **options}
            gaps.append(essaim.minimize(problem.fun, problem.bounds, **run).fun - problem.optimum)
    return (np.array(gaps)[:, None] <= TARGETS).mean()


@pytest.mark.parametrize(
    ("names", "budget", "options", "floor"),
    [
        pytest.param(SMOOTH, 100, {"method": "pso"}, 0.72, id="BFGS"),
        pytest.param(SMOOTH + KINKED, 400, {"method": "cmaes"}, 0.58, id="CMA-ES"),
        *(
            pytest.param(
                KINKED + RUGGED, 2000, {"method": method}, 0.78, id=f"portfolio of {method}"
            )
            for method in ("pso", "abc", "sa")
        ),
        *(
            pytest.param(
                SMOOTH, 2000, {"method": method, "refine": False}, 0.81, id=f"{method} alone"
            )
            for method in ("pso", "abc", "sa")
        ),
        pytest.param(SMOOTH, 320, {"method": "pso", "batch_size": 32}, 0.64, id="lanes"),
    ],
)
def test_the_score_stays_above_its_floor(names, budget, options, floor):
    assert score(names, budget, **options) > floor


def test_a_sphere_in_a_thousand_variables_is_solved_at_once():
    problem = functions.sphere.problem(1000, instance=1)
    assert essaim.minimize(problem.fun, problem.bounds, max_evals=10_000, seed=1).fun < 1e-8
