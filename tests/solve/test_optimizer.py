"""Ask and tell, and SciPy's `minimize`: other ways into the same search."""

import pickle

import essaim
import numpy as np
import pytest
from essaim.solve import optimizer as optimizer_module
from scipy import optimize
from solve.support import BOX, METHODS, Recorder, assert_same, bumpy, every_solver, sphere


def finish(optimizer, fun=bumpy, pause=lambda optimizer: optimizer):
    while not optimizer.done:
        points = optimizer.ask()
        optimizer = pause(optimizer)
        optimizer.tell([fun(x) for x in points])
        optimizer = pause(optimizer)
    return optimizer.result


@every_solver
@pytest.mark.parametrize(
    "options",
    [
        {"max_iter": 100},
        {"max_evals": 333, "integrality": [True, False], "maximize": True},
        {"max_evals": 200, "constraints": {"type": "eq", "fun": lambda x: x[0] - 2 * x[1]}},
    ],
    ids=["plain", "integer", "constrained"],
)
def test_it_gives_the_one_call_answer_however_often_it_is_pickled(solve, options):
    optimizer = essaim.Optimizer(BOX, seed=1, **solve.keywords, **options)
    result = finish(optimizer, pause=lambda optimizer: pickle.loads(pickle.dumps(optimizer)))
    assert_same(result, solve(bumpy, BOX, seed=1, **options))


def test_misuse_is_an_error_that_does_no_harm():
    optimizer = essaim.Optimizer(BOX, seed=1, max_evals=300)
    with pytest.raises(RuntimeError, match="ask"):
        optimizer.tell([1.0])
    points = optimizer.ask()
    values = [bumpy(x) for x in points]
    optimizer.ask()[:] = 0
    np.testing.assert_array_equal(optimizer.ask(), points)
    with pytest.raises(ValueError, match=f"{len(points) - 1} values for the {len(points)} points"):
        optimizer.tell(values[1:])
    for wrong in ([*values[1:], None], 1.0, np.array(1.0), points, dict(enumerate(values))):
        with pytest.raises(TypeError):
            optimizer.tell(wrong)
    optimizer.tell(np.array(values)[:, None])
    with pytest.raises(RuntimeError, match="ask"):
        optimizer.tell(values)
    assert_same(finish(optimizer), essaim.minimize(bumpy, BOX, seed=1, max_evals=300))
    with pytest.raises(RuntimeError, match="over"):
        optimizer.ask()


@pytest.mark.parametrize("batch_size", [None, 1, 50])
@pytest.mark.parametrize(
    "form",
    [np.array, tuple, iter, lambda it: np.repeat(it, 2)[::2], lambda it: np.array(it, ">f8")],
    ids=["array", "tuple", "iterator", "strided", "big-endian"],
)
def test_values_mean_the_same_in_any_form(form, batch_size):
    options = {"method": "pso", "seed": 1, "max_evals": 400, "batch_size": batch_size}
    optimizer = essaim.Optimizer(BOX, **options)
    while not optimizer.done:
        optimizer.tell(form([bumpy(x) for x in optimizer.ask()]))
    assert_same(optimizer.result, essaim.minimize(bumpy, BOX, **options))


def test_it_refuses_options_about_calling():
    with pytest.raises(TypeError, match="workers"):
        essaim.Optimizer(BOX, workers=2)


def test_max_time_ends_it():
    result = finish(essaim.Optimizer(BOX, max_time=0.05))
    assert "max_time" in result.message


def test_a_pickle_of_other_engines_is_refused(monkeypatch):
    pickled = pickle.dumps(essaim.Optimizer(BOX))
    monkeypatch.setattr(optimizer_module, "STATE_VERSION", optimizer_module.STATE_VERSION + 1)
    with pytest.raises(ValueError, match="pickled by essaim"):
        pickle.loads(pickled)


@pytest.mark.parametrize("method", METHODS)
def test_scipy_runs_the_same_search(method):
    problem = {"args": (2,), "constraints": {"type": "ineq", "fun": lambda x: x[0] - 3}}
    options = {"seed": 1, "max_evals": 500}

    def fun(x, centre):
        return sphere(x - centre)

    result = optimize.minimize(
        fun, [4, 4], bounds=BOX, method=essaim.scipy_method(method), options=options, **problem
    )
    assert isinstance(result, optimize.OptimizeResult)
    assert result["status"] == 0
    assert_same(result, essaim.minimize(fun, BOX, method=method, x0=[4, 4], **options, **problem))


@pytest.mark.parametrize(
    "call",
    [
        {"bounds": [(3, 5)] * 2},
        {"bounds": [(-1, 1)]},
        {"bounds": ([0, 1], [0, 5])},
        {"bounds": [(np.zeros(1), np.ones(1))] * 2, "constraints": None},
        {"bounds": BOX, "constraints": [{"type": "ineq", "fun": lambda x: -x[0], "name": "cap"}]},
    ],
    ids=["x0 outside", "one pair", "a tuple of lists", "arrays as limits", "a named constraint"],
)
def test_a_call_means_what_it_does_to_scipys_own_methods(call):
    def solve(**keywords):
        return optimize.minimize(lambda x: sphere(x - 2), [0, 0], **call, **keywords).x

    options = {"seed": 1, "maxfun": 1000, "maxiter": np.inf, "disp": 0}
    assert solve(method=essaim.scipy_method(), options=options) == pytest.approx(solve(), abs=1e-3)


def test_scipys_conventions():
    def solve(**options):
        options = {"bounds": optimize.Bounds(-5, 5), "options": {"maxiter": 3}} | options
        return optimize.minimize(Recorder(), [1, 2, 3], method=essaim.scipy_method(), **options)

    def stop(intermediate_result):
        assert intermediate_result.fun == sphere(intermediate_result.x)
        raise StopIteration

    points = []
    assert solve(callback=lambda xk: points.append(xk)).nit == 3
    assert np.shape(points) == (3, 3)
    assert solve(callback=lambda xk: True).nit == 3
    stopped = solve(callback=stop)
    assert (stopped.nit, stopped.success, stopped.status) == (1, False, 99)
    with pytest.warns(RuntimeWarning, match="jac"):
        solve(jac=lambda x: 2 * x)
    with pytest.warns(RuntimeWarning, match="tol"):
        solve(tol=1e-6)
    with pytest.raises(ValueError, match="bounds"):
        solve(bounds=[(0, 1)] * 2)
    with pytest.raises(ValueError, match="method"):
        essaim.scipy_method("de")
