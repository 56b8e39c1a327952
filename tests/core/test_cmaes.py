"""CMA-ES alone, and its generations beside those of the `cmaes` package."""

import essaim
import numpy as np
import pytest
from cmaes import CMA
from essaim import functions
from scipy.optimize import LinearConstraint

# Samples stay clear of the margins of the box, where the fold would bend them.
START, SIZE = np.array([1.0, -2.0, 0.5]), 16


def whitened_lengths(fun, generations):
    """The squared length of each sample, as the package's distribution would have drawn it."""
    # With no bounds the unit is three times the start's typical size, and sigma a fifth of it.
    optimizer = essaim.Optimizer(x0=START, method="cmaes", population=SIZE, noisy=False, seed=3)
    optimizer.tell([fun(x) for x in optimizer.ask()])
    units = 3 * np.maximum(abs(START), 1)
    peer = CMA(START / units, 0.2, population_size=SIZE)
    # The package keeps an older form of one learning rate, and counts generations from 2.
    peer._cmu = 2 * (peer._mu_eff - 1.75 + 1 / peer._mu_eff) / (25 + peer._mu_eff)
    most = min(1 + peer._c1 / peer._cmu, (1 - peer._c1 - peer._cmu) / (3 * peer._cmu))
    negative = peer._weights < 0
    peer._weights[negative] *= most / -peer._weights[negative].sum()
    peer._g = -1
    lengths = []
    for _ in range(generations):
        points = optimizer.ask()
        steps = (points / units - peer._mean) / peer._sigma
        lengths.append(np.einsum("ij,ij->i", steps, np.linalg.solve(peer._C, steps.T).T))
        values = [fun(x) for x in points]
        optimizer.tell(values)
        peer.tell(list(zip(points / units, values, strict=True)))
    return np.array(lengths)


def test_generations_are_those_of_the_cmaes_package():
    """One seed gives the same normal draws on any objective, so the lengths agree only if every
    update does. On the slope h_sigma falls to 0."""
    bowl = whitened_lengths(functions.ellipsoid.problem(3, instance=1).fun, 12)
    slope = whitened_lengths(lambda x: x @ [1, 2, -1], 12)
    np.testing.assert_allclose(bowl, slope, rtol=1e-5)
    assert bowl.mean() == pytest.approx(3, rel=0.2)


def test_it_learns_a_rotated_ellipsoid_in_the_usual_time():
    problem = functions.ellipsoid.problem(10, instance=1)
    runs = [
        essaim.minimize(problem.fun, problem.bounds, method="cmaes", target=1e-8, seed=seed)
        for seed in range(101)
    ]
    assert all(run.success and run.starts == 1 for run in runs)
    assert np.median([run.nfev for run in runs]) < 6500


def test_it_takes_constraints_and_integers():
    result = essaim.minimize(
        lambda x: ((x - [2.4, 2.4, -7.6]) ** 2).sum(),
        [(-10, 10)] * 3,
        method="cmaes",
        integrality=[False, False, True],
        constraints=LinearConstraint([1, 1, 0], ub=3),
        max_evals=6000,
        seed=1,
    )
    assert result.x == pytest.approx([1.5, 1.5, -8], abs=1e-3)


@pytest.mark.parametrize("option", [{"refine": True}, {"variant": "classic"}, {"inertia": 0.5}])
def test_an_option_of_the_swarms_is_refused(option):
    with pytest.raises(TypeError, match="not of cmaes"):
        essaim.minimize(functions.sphere, [(0, 1)], method="cmaes", **option)
