"""A lone classic swarm takes a short way round the loop, unless its evaluations are kept."""

import essaim
import numpy as np
import pytest
from essaim import functions
from scipy.optimize import LinearConstraint

CASES = {
    "budget ends in a batch": {},
    "one point a batch": {"updating": "immediate"},
    "max_iter": {"max_iter": 9},
    "patience": {"patience": 40},
    "target": {"target": 15.0},
    "maximize": {"maximize": True},
    "sequels": {"restarts": True, "refine": True},
    "inequality": {"constraints": LinearConstraint(np.ones(3), 1)},
    "guard": {"constraints": LinearConstraint(np.ones(3), 1, keep_feasible=True)},
}


@pytest.mark.parametrize("method", ["pso", "abc", "sa"])
@pytest.mark.parametrize("case", CASES)
def test_both_ways_give_the_same_result(method, case):
    options = {"variant": "classic", "population": 12, "max_evals": 1999, "seed": 1, **CASES[case]}
    short, general = (
        essaim.minimize(
            functions.rastrigin, [(-5, 5)] * 3, method=method, keep_evaluations=keep, **options
        )
        for keep in (False, True)
    )
    assert (short.nfev, short.nit, short.message) == (general.nfev, general.nit, general.message)
    np.testing.assert_array_equal(short.x, general.x)
    np.testing.assert_array_equal(short.population, general.population)
    np.testing.assert_array_equal(short.history.nfev, general.history.nfev)
    np.testing.assert_array_equal(short.history.nit, general.history.nit)
