"""Options are taken in the forms that people write them, and never silently ignored."""

from concurrent.futures import ThreadPoolExecutor

import essaim
import numpy as np
import pytest
from essaim.solve.options import MinimizeOptions
from solve.support import BOX, METHODS, Recorder, assert_same, every_solver, sphere


@pytest.mark.parametrize(
    ("options", "error", "named"),
    [
        ({"max_evals": 0}, ValueError, "max_evals"),
        ({"max_evals": -1}, ValueError, "max_evals"),
        ({"max_evals": 10.5}, ValueError, "max_evals"),
        ({"max_evals": np.inf}, ValueError, "max_evals"),
        ({"max_evals": 10**400}, ValueError, "max_evals"),
        ({"max_evals": "100"}, TypeError, "max_evals"),
        ({"max_evals": True}, TypeError, "max_evals"),
        ({"max_time": -1}, ValueError, "max_time"),
        ({"max_time": np.nan}, ValueError, "max_time"),
        ({"target": np.nan}, ValueError, "target"),
        ({"equality_tol": -1}, ValueError, "equality_tol"),
        ({"population": 10**12}, ValueError, "population"),
        ({"max_eval": 10}, TypeError, "'max_eval'; did you mean 'max_evals'"),
        ({"popsize": 10}, TypeError, "did you mean 'population'"),
        ({"variant": "textbook"}, ValueError, "variant"),
        ({"variant": 1}, TypeError, "variant"),
        ({"method": "de"}, ValueError, "method"),
        ({"maximize": "no"}, TypeError, "maximize"),
        ({"seed": -1}, ValueError, "seed"),
        ({"seed": 1.5}, TypeError, "seed"),
        ({"x0": [1, 2, 3]}, ValueError, "x0"),
        ({"x0": np.zeros((1, 1, 2))}, ValueError, "x0"),
        ({"x0": "middle"}, ValueError, "x0"),
        ({"integrality": [0, 2]}, ValueError, "mask"),
        ({"integrality": [True] * 3}, ValueError, "integrality"),
        ({"callback": 3}, TypeError, "callback"),
        ({"checkpoint": True}, TypeError, "checkpoint"),
        ({"workers": 0}, ValueError, "workers"),
        ({"workers": 10**6}, ValueError, "workers"),
        ({"workers": map}, TypeError, "workers"),
        ({"workers": True}, TypeError, "workers"),
        ({"method": "pso", "limit": 5}, TypeError, "option of abc, not of pso"),
        ({"method": "sa", "variant": "classic", "temperature": 5}, TypeError, r"\(start, end\)"),
        ({"method": "abc", "variant": "classic", "population": 1}, ValueError, "population"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_option_is_named(options, error, named):
    with pytest.raises(error, match=named):
        essaim.minimize(sphere, BOX, **options)


@pytest.mark.parametrize(
    ("method", "option"),
    [
        ("pso", {"topology": "ring"}),
        ("pso", {"updating": "immediate"}),
        ("abc", {"updating": "immediate"}),
        ("sa", {"temperature": (100, 1)}),
        ("sa", {"step": 0.5}),
        ("sa", {"move": "gaussian"}),
        ("sa", {"plateau": 100}),
    ],
    ids=str,
)
def test_a_classic_option_acts_or_names_its_variant(method, option):
    solve = getattr(essaim, method)
    with pytest.raises(ValueError, match='variant="classic"'):
        solve(sphere, BOX, **option)
    common = {"variant": "classic", "seed": 1, "max_evals": 600}
    assert solve(sphere, BOX, **common, **option).fun != solve(sphere, BOX, **common).fun


@pytest.mark.parametrize("variant", ["adaptive", "classic"])
@pytest.mark.parametrize(
    ("method", "option"),
    [
        ("pso", {"inertia": (0.9, 0.4)}),
        ("pso", {"inertia": 0.4}),
        ("pso", {"cognitive": 1}),
        ("pso", {"social": 1}),
        ("abc", {"limit": 1}),
    ],
    ids=str,
)
def test_an_option_of_both_variants_acts(method, option, variant):
    common = {"method": method, "variant": variant, "seed": 1, "max_evals": 2000}
    plain, tuned = Recorder(), Recorder()
    essaim.minimize(plain, BOX, **common)
    essaim.minimize(tuned, BOX, **common, **option)
    assert plain.values != tuned.values


@pytest.mark.parametrize(("method", "options"), [("sa", {}), ("pso", {"updating": "immediate"})])
@pytest.mark.parametrize("workers", [2, -1, ThreadPoolExecutor(1)])
def test_workers_are_refused_where_they_cannot_help(method, options, workers):
    with pytest.raises(ValueError, match="workers"):
        essaim.minimize(sphere, BOX, method=method, variant="classic", workers=workers, **options)


def test_an_objective_must_be_callable():
    with pytest.raises(TypeError, match="fun must be callable"):
        essaim.pso(3.0, BOX)


def test_too_many_variables_are_refused():
    with pytest.raises(ValueError, match="variables"):
        essaim.pso(sphere, np.tile([0.0, 1.0], (100_001, 1)))


def test_none_is_the_default_of_every_option():
    names = MinimizeOptions.__optional_keys__ - {"limit", "temperature", "step", "move", "plateau"}
    result = essaim.pso(sphere, BOX, **dict.fromkeys(names))
    assert_same(result, essaim.pso(sphere, BOX, seed=result.seed))


def test_every_option_is_documented():
    docs = "".join(
        solver.__doc__ for solver in (essaim.minimize, essaim.pso, essaim.abc, essaim.sa)
    )
    assert [name for name in MinimizeOptions.__optional_keys__ if f" {name} (" not in docs] == []


@pytest.mark.parametrize("count", [1e2, np.int32(100), np.float32(100)])
def test_a_count_may_be_any_whole_number(count):
    assert essaim.pso(sphere, BOX, max_evals=count).nfev == 100


@pytest.mark.parametrize("args", [(np.ones(2),), np.ones(2), [[1, 1]]])
def test_args(args):
    result = essaim.pso(
        lambda x, centre: sphere(x - centre), BOX, args=args, max_evals=1000, seed=1
    )
    assert result.x == pytest.approx([1, 1], abs=1e-3)


@pytest.mark.parametrize(
    "make",
    [
        lambda: 7,
        lambda: np.uint8(7),
        lambda: 2**64 - 1,
        lambda: 2**100,
        lambda: np.random.SeedSequence(7),
        lambda: np.random.default_rng(7),
    ],
)
def test_every_seed_repeats_and_reports_an_int_that_does(make):
    result = essaim.pso(sphere, BOX, seed=make(), max_evals=60)
    assert type(result.seed) is int
    assert_same(essaim.pso(sphere, BOX, seed=make(), max_evals=60), result)
    assert_same(essaim.pso(sphere, BOX, seed=result.seed, max_evals=60), result)


def test_fresh_seeds_and_a_shared_generator_give_different_runs():
    generator = np.random.default_rng(1)
    seeds = [None, None, generator, generator]
    assert len({essaim.pso(sphere, BOX, seed=seed, max_evals=1).fun for seed in seeds}) == 4


@pytest.mark.parametrize("method", METHODS)
def test_minimize_is_the_named_solver(method):
    expected = getattr(essaim, method)(sphere, BOX, seed=1, max_evals=200)
    assert_same(essaim.minimize(sphere, BOX, method=method, seed=1, max_evals=200), expected)


@every_solver
def test_maximising_keeps_the_users_sign(solve, through):
    low = through(solve, lambda x: sphere(x) - 3, BOX, target=-2.9)
    high = through(solve, lambda x: 3 - sphere(x), BOX, target=2.9, maximize=True)
    assert high.success
    assert (high.fun, high.nfev) == (-low.fun, low.nfev)
    np.testing.assert_array_equal(high.history.fun, -low.history.fun)


def test_a_problem_in_place_of_its_function_is_told_what_to_pass():
    problem = essaim.functions.sphere.problem(2)
    with pytest.raises(TypeError, match=r"problem\.fun and problem\.bounds"):
        essaim.minimize(problem, problem.bounds)
