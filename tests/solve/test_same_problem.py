"""A checkpoint answers for its own problem alone, and noise or a mended crash is no other."""

import shutil
import time
from pathlib import Path

import essaim
import numpy as np
import pytest
from essaim.solve.checkpoint_file import read_checkpoint
from scipy import sparse
from scipy.optimize import LinearConstraint
from solve.support import BOX, Recorder, assert_same, bumpy, sphere

FIXTURES = Path(__file__).parents[1] / "fixtures"
WEIGHTS, PRICES = np.random.default_rng(1).integers(5, 60, (2, 20))


@pytest.fixture
def solve(tmp_path):
    def solve(fun, bounds=BOX, **options):
        options = {"seed": 1, "max_evals": 600, "checkpoint": tmp_path / "run"} | options
        return essaim.minimize(fun, bounds, **options)

    return solve


def knapsack(capacity):
    return {
        "fun": lambda x: PRICES @ x if WEIGHTS @ x <= capacity else 0,
        "bounds": [(0, 1)] * 20,
        "integrality": True,
        "maximize": True,
        "max_evals": 3000,
    }


def undefined(limit):
    return {"fun": lambda x: np.nan if x[0] > limit else sphere(x - 2)}


def penalised(limit):
    return {"fun": lambda x: 1e30 if x[0] > limit else sphere(x - 2)}


def clipped(limit):
    below = {"type": "ineq", "fun": lambda x: min(0.0, limit - x[0])}
    return {"fun": lambda x: sphere(x - 2), "constraints": below}


def scaled(factor):
    return {"fun": lambda x: factor * sphere(x), "x0": [0, 0]}


@pytest.mark.parametrize(
    ("problem", "then", "now"),
    [(knapsack, 200, 300), (undefined, 1, 3), (penalised, 1, 3), (clipped, 1, 3), (scaled, 1, 2)],
)
def test_an_edit_that_leaves_the_best_value_alone_is_refused(solve, problem, then, now):
    first = solve(**problem(then))
    assert_same(solve(**problem(then)), first)
    with pytest.raises(ValueError, match=r"changed: a stored point .* verify_checkpoint=False"):
        solve(**problem(now))
    assert_same(solve(**problem(now), verify_checkpoint=False), first)


def test_the_stored_points_outlast_a_short_resumption(solve):
    solve(**undefined(1))
    solve(**undefined(1), max_evals=602)
    with pytest.raises(ValueError, match="changed"):
        solve(**undefined(3))


def test_arguments_are_compared_by_value(solve):
    def options(first, second):
        return {"args": (0, first), "constraints": {"type": "ineq", "fun": slack, "args": [second]}}

    def slack(x, *unused):
        return 1.0

    solve(slack, **options({"top": 3}, np.arange(3)))
    assert solve(slack, **options({"top": 3.0}, [0, 1, 2])).nfev == 600
    with pytest.raises(ValueError, match=r"another args\[1\]\."):
        solve(slack, **options({"top": 4}, np.arange(3)))
    with pytest.raises(ValueError, match=r"another args\[0\] of constraint 0"):
        solve(slack, **options({"top": 3}, np.arange(4)))


def test_an_argument_that_the_run_changes_is_not_compared(solve):
    def logged(x, log):
        log.append(x)
        return sphere(x)

    log = []
    solve(logged, args=(log,))
    assert solve(logged, args=(log,), max_evals=700).nfev == 700
    assert solve(logged, args=([],), max_evals=800).nfev == 800


def test_the_check_is_not_charged_to_max_time(solve, tmp_path):
    def slow_at_first(x):
        time.sleep(delays.pop() if delays else 0)
        return sphere(x)

    delays = [1.0]
    solve(sphere, max_evals=10)
    solve(slow_at_first, max_evals=11, max_time=600)
    assert read_checkpoint(tmp_path / "run").seconds < 1


def test_a_mended_crash_resumes(solve):
    with pytest.raises(ZeroDivisionError):
        solve(lambda x: bumpy(x) if sphere(x - 1) > 0.3 else 1 / 0)
    assert_same(solve(bumpy), solve(bumpy, checkpoint=None))


@pytest.mark.parametrize("seed", range(4))
def test_the_check_keeps_the_objective_within_its_guards(solve, seed):
    def guarded(x):
        assert x[0] >= 4
        return sphere(x)

    limits = [LinearConstraint([1, 0], 4, keep_feasible=True), {"type": "ineq", "fun": sum}]
    for budget in (1, 3, 60, 120):
        assert solve(guarded, constraints=limits, seed=seed, max_evals=budget).nfev == budget


def test_a_large_sparse_constraint_stays_sparse(solve):
    dim = 100_000
    options = {"variant": "classic", "population": 2, "max_evals": 4}
    solve(sphere, [(0, 1)] * dim, constraints=LinearConstraint(sparse.eye(dim), ub=1), **options)
    with pytest.raises(ValueError, match="different constraints"):
        limits = LinearConstraint(2 * sparse.eye(dim), ub=1)
        solve(sphere, [(0, 1)] * dim, constraints=limits, **options)


NOISES = {
    "gaussian": lambda value, random: value + 0.1 * random.normal(),
    "cauchy": lambda value, random: value + 0.1 * random.standard_cauchy(),
    "relative": lambda value, random: value * random.lognormal(0, 0.3),
    "failures": lambda value, random: np.nan if random.random() < 0.1 else value,
    "penalties": lambda value, random: 1e9 if random.random() < 0.05 else value,
    "last bits": lambda value, random: (value + 10) * (1 + 2e-16 * random.integers(4)) - 10,
}


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize("calls", [3, 25, 250, None])
def test_a_noisy_objective_resumes_with_no_option(solve, kind, calls):
    random = np.random.default_rng(1)

    def noisy(x):
        return NOISES[kind](sphere(x), random)

    try:
        solve(Recorder(noisy, calls))
    except ValueError as error:
        assert str(error) == "planned"
    if calls != 3:
        with pytest.raises(ValueError, match="changed"):
            solve(lambda x: noisy(x) + 1000)
    assert solve(noisy).nfev == 600


@pytest.mark.parametrize("factor", [10, -1])
@pytest.mark.parametrize("seed", range(3))
def test_noise_hides_no_edit_that_shows_only_far_from_the_optimum(solve, seed, factor):
    random, options = np.random.default_rng(seed), {"seed": seed, "max_evals": 3000}
    solve(lambda x: sphere(x) + 0.3 * random.normal(), **options)
    with pytest.raises(ValueError, match="changed"):
        solve(lambda x: factor * sphere(x) + 0.3 * random.normal(), **options)


@pytest.mark.parametrize("scatter", [0, 0.1])
@pytest.mark.parametrize("seed", range(10))
def test_random_penalties_hide_no_edit(solve, seed, scatter):
    random = np.random.default_rng(seed)

    def noisy(x):
        return NOISES["penalties"](sphere(x) + scatter * random.normal(), random)

    solve(noisy, seed=seed)
    with pytest.raises(ValueError, match="changed"):
        solve(lambda x: noisy(x) + 1000, seed=seed)
    assert solve(noisy, seed=seed).nfev == 600


def test_a_finished_run_of_the_first_release_matches_the_same_call(solve, tmp_path):
    stored = read_checkpoint(shutil.copy(FIXTURES / "checkpoint-finished.bin", tmp_path / "run"))
    options = {"fun": lambda x, shift: bumpy(x - shift), "seed": 3, "max_evals": 300}
    result = solve(**options, args=(0.5,))
    assert (result.nfev, result.fun, *result.x) == (300, *stored.values, *stored.x)
    with pytest.raises(ValueError, match="changed: its best point"):
        solve(**options, args=(0.6,))
    with pytest.raises(ValueError, match="for method"):
        solve(**options, args=(0.5,), method="abc")
    for budget in (400, 500):
        assert solve(**options | {"max_evals": budget}, args=(0.5,)).nfev == budget


@pytest.mark.parametrize("options", [{}, {"method": "pso", "equality_tol": 1e-8}], ids=str)
def test_a_broken_run_of_the_first_release_goes_on_from_its_best(solve, tmp_path, options):
    stored = read_checkpoint(shutil.copy(FIXTURES / "checkpoint-broken-off.bin", tmp_path / "run"))
    recorder, line = Recorder(bumpy), LinearConstraint([[0.3, 0.7]], 1.1, 1.1)
    result = solve(recorder, constraints=line, seed=None, max_evals=2000, **options)
    assert (stored.nfev, result.nfev, result.seed, result.success) == (40, 2000, 4, True)
    assert len(recorder.points) == 1 + 2000 - 40
    shutil.copy(FIXTURES / "checkpoint-broken-off.bin", tmp_path / "run")
    assert_same(solve(bumpy, constraints=line, seed=4, max_evals=2000, **options), result)
