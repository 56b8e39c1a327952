"""Variables that go by name."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import essaim
import numba
import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint
from solve.support import assert_same, every_solver

NAMED = {"rate": (0, 4), "count": (-3, 9), "size": (2, 2)}
SMALL = {"seed": 1, "max_evals": 300}


def cost(centre, size, count, rate):
    return (rate - centre) * (rate - centre) + abs(count - 4.2) + size


def by_position(x, centre):
    return cost(centre, rate=x[0], count=x[1], size=x[2])


def expected(solve=essaim.pso):
    pairs, mask = list(NAMED.values()), [False, True, False]
    return solve(by_position, pairs, args=(1.5,), integrality=mask, **SMALL)


@every_solver
def test_names_give_the_run_of_positions(solve):
    result = solve(cost, NAMED, args=(1.5,), integrality=["count"], **SMALL)
    assert_same(result, expected(solve))
    assert list(result.params.items()) == list(zip(NAMED, result.x, strict=True))
    assert type(result.params["count"]) is int
    assert cost(1.5, **result.params) == result.fun
    assert "'count'" in repr(result)
    assert expected(solve).params is None


def test_every_way_of_calling_takes_names():
    options = {"args": (1.5,), "integrality": {"count": True, "rate": False}, **SMALL}
    assert_same(essaim.pso(numba.njit(cost), NAMED, **options), expected())
    assert_same(essaim.pso(cost, NAMED, vectorized=True, **options), expected())
    with ThreadPoolExecutor(1) as executor:
        assert_same(essaim.pso(cost, NAMED, workers=executor, **options), expected())


def test_integers_come_as_ints_and_reals_as_numpy_gives_them():
    seen = set()

    def fun(count, rate):
        seen.add((type(count), type(rate), np.asarray(count).dtype.kind, np.ndim(rate)))
        return rate

    for vectorized in (False, True):
        bounds = {"count": (0, 5), "rate": (0, 1)}
        essaim.pso(fun, bounds, integrality="count", vectorized=vectorized, max_evals=20)
    assert seen == {(int, np.float64, "i", 0), (np.ndarray, np.ndarray, "i", 1)}


def test_constraints_take_names_too():
    constraints = [
        {"type": "ineq", "fun": lambda least, a, b: a - least, "args": (1,)},
        LinearConstraint([0, 1], 2),
        Bounds(-9, 9),
    ]
    bounds = {"a": (-5, 5), "b": (-5, 5)}
    result = essaim.pso(lambda a, b: a * a + b * b, bounds, constraints=constraints, seed=1)
    assert result.params == pytest.approx({"a": 1, "b": 2})
    optimizer = essaim.Optimizer(bounds, method="pso", constraints=constraints, seed=1)
    while not optimizer.done:
        optimizer.tell([a * a + b * b for a, b in optimizer.ask()])
    assert pickle.loads(pickle.dumps(optimizer)).result.params == result.params


def test_a_start_may_go_by_name_and_leave_some_out():
    bounds = {"a": (0, 4), "b": (1e-3, 10), "n": (1, 4), "c": (-1, 1)}
    starts = [{"c": 0.25}, {"n": 4, "a": 1}]
    optimizer = essaim.Optimizer(bounds, x0=starts, integrality=["n"], seed=1)
    np.testing.assert_allclose(optimizer.ask()[:2], [[2, 0.1, 2, 0.25], [1, 0.1, 4, 0]])


def test_a_partial_result_has_names():
    def fun(rate):
        if rate != 0.5:
            raise KeyboardInterrupt
        return 1.0

    with pytest.raises(KeyboardInterrupt) as caught:
        essaim.minimize(fun, {"rate": (0, 1)}, x0={"rate": 0.5})
    assert caught.value.partial_result.params == {"rate": 0.5}


@pytest.mark.parametrize(
    ("bounds", "options", "named"),
    [
        ({"rate": 3}, {}, "bounds of 'rate'"),
        ({"rate": (3, 1)}, {}, "bounds of 'rate'"),
        ({1: (0, 1)}, {}, "a string"),
        ({"rat": (0, 1)}, {}, "'rat'"),
        ({"rate": (0, 1)}, {"x0": {"rat": 0}}, "x0 has 'rat'"),
        ({"rate": (0, 1)}, {"x0": {"rate": 2}}, "rate=2"),
        ({"rate": (0, 1)}, {"integrality": ["n"]}, "integrality has 'n'"),
        ({"rate": (0, None), "b": (0, 1)}, {"x0": {"b": 0}}, "a value for 'rate'"),
        ([(0, 1)], {"x0": {"rate": 0}}, "bounds must too"),
    ],
)
def test_a_mistake_in_a_name_is_named(bounds, options, named):
    with pytest.raises((TypeError, ValueError), match=named):
        essaim.minimize(lambda rate: rate, bounds, **options)
