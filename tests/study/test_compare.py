import copy
import ctypes
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.metadata import version

import essaim
import numpy as np
import pytest
from essaim import Problem, compare, functions, sweep
from essaim.plot.style import detached_axes
from essaim.study import pycma_solver, random_search, scipy_solver
from essaim.study.running.baselines import SCIPY_METHODS
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import LowLevelCallable
from study.kit import bowl, contents, halving, squares

HAS_COBYQA = np.lib.NumpyVersion(version("scipy")) >= "1.14.0"
METHODS = [method for method in SCIPY_METHODS if HAS_COBYQA or method != "COBYQA"]


def only_run(solver, problem=None, max_evals=20):
    return compare({"it": solver}, problem or bowl(), seeds=1, max_evals=max_evals).records[0]


def test_solvers_share_a_start_and_a_budget_for_each_problem_and_seed():
    calls = {}

    def spy(name, fun, bounds, *, x0, max_evals, seed):
        calls.setdefault(name, []).append((x0.tolist(), bounds.tolist(), max_evals, seed))
        fun(x0)
        x0[:], bounds[:] = 0, 0

    solvers = {name: partial(spy, name) for name in "ab"}
    study = compare(solvers, [bowl(2), bowl(3, "big")], seeds=[4, 9], max_evals=lambda d: 1e1 * d)
    assert calls["a"] == calls["b"]
    assert [call[2:] for call in calls["a"]] == [(20, 4), (20, 9), (30, 4), (30, 9)]
    assert len({call[0][0] for call in calls["a"]}) == 4
    runs = study.runs
    assert list(runs)[:8] == ["solver", "problem", "dim", "seed", "fun", "nfev", "seconds", "error"]
    assert runs["f0"].tolist() == [squares(np.array(call[0])) for call in calls["a"]] * 2
    assert runs["fun"].equals(runs["f0"])


def test_a_run_does_not_depend_on_the_rest_of_the_study():
    alone = compare(random_search, bowl(), seeds=[2], max_evals=30)
    among = compare([halving, random_search], [bowl(3, "other"), bowl()], seeds=3, max_evals=30)
    assert contents(alone) == contents(among)[-1:]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.floats(), max_size=30), st.integers(1, 25))
def test_the_history_is_the_running_minimum_within_the_budget(values, budget):
    def reader(fun, bounds, **_):
        for place in range(len(values)):
            fun([place])

    problem = Problem(lambda x: values[int(x[0])], [(0, 30)])
    run = only_run(reader, problem, budget)
    seen = np.fmin.accumulate([np.inf, *values[:budget]])
    assert run.nfev == len(seen) - 1
    assert run.best_after(np.arange(len(seen))).tolist() == seen.tolist()
    assert run.history_nfev.tolist() == (np.flatnonzero(seen[1:] < seen[:-1]) + 1).tolist()


def overspends(fun, bounds, *, x0, max_evals, seed):
    halving(fun, bounds, x0=x0, max_evals=10 * max_evals, seed=seed)


def swallows(kind, fun, bounds, *, x0, max_evals, seed):
    while True:
        try:
            fun(x0)
            x0 = x0 / 2
        except kind:
            continue


def misreports(fun, bounds, **settings):
    halving(fun, bounds, **settings)
    return {"fun": -1e9, "nfev": 1}


def copies(fun, bounds, *, x0, max_evals, seed):
    for step in range(2 * max_evals):
        copy.deepcopy(copy.copy(fun))(x0 * 0.5**step)


def batches(fun, bounds, *, x0, max_evals, seed):
    fun(np.outer(0.5 ** np.arange(100), x0))


@pytest.mark.parametrize(
    "solver",
    [
        overspends,
        partial(swallows, Exception),
        misreports,
        copies,
        batches,
    ],
)
def test_a_solver_gains_nothing_by_breaking_the_rules(solver):
    run, fair = only_run(solver), only_run(halving)
    assert (run.fun, run.nfev, run.error) == (fair.fun, 20, None)


def test_points_outside_the_box_cost_an_evaluation_and_never_reach_the_objective():
    seen, answers = [], []

    def strays(fun, bounds, **_):
        answers.extend(fun(x) for x in ([0, 1.5], [1.5, 2.1], [np.nan, 1.5], [1, 2]))

    run = only_run(strays, Problem(lambda x: seen.append(x) or x.sum(), [(1, 2), (1, 2)]))
    assert answers == [np.inf, np.inf, np.inf, 3]
    assert (run.fun, run.nfev, run.outside, len(seen)) == (3, 4, 3, 2)


def test_an_objective_may_write_to_its_argument():
    def shifted(x):
        x -= 1
        return squares(x)

    run = only_run(halving, Problem(shifted, [(-5, 5)] * 2))
    assert shifted(run.x.copy()) == run.fun


@pytest.mark.parametrize("crash", [ZeroDivisionError("oops"), SystemExit(3)])
def test_a_crash_is_recorded_and_the_study_goes_on(crash):
    def crashes(fun, bounds, *, x0, max_evals, seed):
        fun(x0)
        raise crash

    study = compare([crashes, halving], bowl(), seeds=2, max_evals=5)
    assert [run.error for run in study.records] == [f"{type(crash).__name__}: {crash}"] * 2 + [
        None
    ] * 2
    assert study.runs["nfev"].tolist() == [1, 1, 5, 5]
    assert study.summary()["errors"].tolist() == [2, 0]
    assert "2 errors" in repr(study)


@pytest.mark.parametrize("solver", [halving, essaim.pso])
@pytest.mark.parametrize(
    ("objective", "error"), [(lambda x: 1 / 0, "ZeroDivisionError"), (lambda x: None, "None")]
)
def test_a_failing_objective_is_recorded(solver, objective, error):
    run = only_run(solver, Problem(objective, [(0, 1)]))
    assert error in run.error
    assert (run.fun, run.nfev) == (np.inf, 1)


def test_an_interrupted_study_keeps_its_finished_runs():
    def stops(fun, bounds, *, x0, max_evals, seed):
        if seed == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        compare(stops, bowl(), seeds=5)
    assert caught.value.partial_result.runs["seed"].tolist() == [0, 1]


@pytest.mark.parametrize("variant", ["adaptive", "classic"])
@pytest.mark.parametrize("solver", [essaim.pso, essaim.abc, essaim.sa, essaim.minimize])
def test_native_runs_have_the_numbers_of_recorded_ones(solver, variant, monkeypatch):
    ours = partial(solver, variant=variant)
    problems = [functions.rastrigin.problem(4, 1), functions.rosenbrock.problem(3)]
    wrapped = {"it": lambda fun, bounds, **settings: ours(fun, bounds, **settings)}
    recorded = compare(wrapped, problems, seeds=2, max_evals=1501)
    monkeypatch.setattr("essaim.study.running.solvers.Recorder", None)
    assert contents(compare({"it": ours}, problems, seeds=2, max_evals=1501)) == contents(recorded)


def test_every_kind_of_workers_gives_the_same_study():
    distributed = pytest.importorskip("distributed")
    solvers = {"pso": essaim.pso, "closure": lambda *a, **k: random_search(*a, **k)}
    problems = [functions.ackley.problem(3, 1), Problem(lambda x: abs(x).sum(), [(-1, 2)] * 2)]
    work = partial(compare, seeds=6, max_evals=100)
    expected = contents(work(solvers, problems))
    assert contents(work(solvers, problems, workers=2)) == expected
    assert contents(work(essaim.pso, problems[0], workers=2)) == expected[:6]
    with ThreadPoolExecutor(3) as threads:
        assert contents(work(solvers, problems, workers=threads)) == expected
    local = {"processes": False, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with distributed.Client(n_workers=1, protocol="tcp", **local) as client:
        assert contents(work(solvers, problems, workers=client)) == expected


def test_a_solver_that_kills_its_worker_has_crashed(tmp_path):
    def fatal(fun, bounds, *, x0, max_evals, seed):
        if seed == 1:
            os._exit(1)
        fun(x0)

    work = partial(compare, [fatal, random_search], bowl(), seeds=4, max_evals=5, path=tmp_path)
    study = work(workers=2)
    assert study.runs["nfev"].tolist() == [1, 0, 1, 1, 5, 5, 5, 5]
    assert study.runs["error"].dropna().to_dict() == {1: "its process died, twice"}
    assert contents(work(workers=2)) == contents(study)


def test_an_ioh_problem_is_used_as_it_is():
    ioh = pytest.importorskip("ioh")
    problem = ioh.get_problem(8, instance=2, dimension=3)
    study = compare(random_search, problem, seeds=2, max_evals=40)
    last = study.records[-1]
    assert (last.problem, last.optimum) == ("Rosenbrock-3d-i2", problem.optimum.y)
    assert (last.nfev, last.fun) == (problem.state.evaluations, problem.state.current_best.y)
    assert contents(compare(random_search, problem, seeds=2, max_evals=40, workers=2)) == contents(
        study
    )
    with pytest.raises(ValueError, match="real variables"):
        compare(random_search, ioh.get_problem(1, 1, 4, ioh.ProblemClass.PBO))


@pytest.mark.parametrize("method", METHODS)
def test_scipy_baselines_repeat_stay_in_the_box_and_make_progress(method):
    problem = Problem(lambda x: squares(x - 0.3), [(-2, 2), (1, 1), (0.5, 3)])
    budget = 60 if method.startswith("COBY") else 400
    run, again = (only_run(scipy_solver(method), problem, budget) for _ in range(2))
    assert (run.error, run.outside, run.fun) == (None, 0, again.fun)
    assert run.nfev == budget or method == "direct"
    assert run.fun == pytest.approx(0.7**2 + 0.2**2, abs=0.02)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"solvers": {}}, ValueError, "solvers is empty"),
        ({"solvers": {"a": 3}}, TypeError, "not callable"),
        ({"solvers": [halving, halving]}, ValueError, "own name"),
        ({"solvers": lambda fun, bounds: 0}, TypeError, "x0, max_evals, seed"),
        ({"solvers": partial(halving, seed=1)}, ValueError, "fixes seed"),
        ({"solvers": partial(essaim.pso, maximize=True)}, ValueError, "negate"),
        ({"solvers": partial(essaim.pso, integrality=np.ones(2))}, ValueError, "to the Problem"),
        ({"solvers": partial(essaim.pso, topology="ring")}, ValueError, "classic"),
        ({"solvers": partial(essaim.abc, limt=5)}, TypeError, "limt"),
        ({"solvers": partial(essaim.pso, workers=2)}, TypeError, "workers= to the study"),
        ({"problems": []}, ValueError, "problems is empty"),
        ({"problems": squares}, TypeError, "essaim.Problem"),
        ({"problems": functions.sphere}, TypeError, "needs a dimension"),
        ({"problems": [bowl(2), bowl(3)]}, ValueError, "two problems"),
        ({"problems": Problem(squares, [(1, 0)], "odd")}, ValueError, "problem 'odd'"),
        ({"problems": bowl(optimum=np.nan)}, ValueError, "optimum"),
        ({"seeds": 0}, ValueError, "seeds"),
        ({"seeds": [1, 1]}, ValueError, "different"),
        ({"seeds": 10**12}, ValueError, "limit"),
        ({"max_evals": 0}, ValueError, "max_evals"),
        ({"max_iter": 5}, TypeError, "max_iter"),
        ({"workers": 0}, ValueError, "workers"),
    ],
)
def test_bad_input_is_refused_by_name(change, error, words):
    with pytest.raises(error, match=words):
        compare(**{"solvers": halving, "problems": bowl(), "seeds": 1} | change)


def test_progress_shows_only_when_wanted(capsys):
    compare(halving, bowl(), seeds=3, max_evals=2)
    assert capsys.readouterr() == ("", "")
    compare(halving, bowl(), seeds=3, max_evals=2, progress=True)
    assert "3/3" in capsys.readouterr().err


def test_a_sweep_is_a_study_of_each_combination():
    grid = {"inertia": [0.7, (0.9, 0.4)], "population": np.array([5, 10]), "dim": [2, 3]}
    study = sweep(essaim.pso, grid, functions.sphere, seeds=2, max_iter=7, variant="classic")
    assert study.options == ("inertia", "population")
    assert study.solvers[-1] == "inertia=(0.9, 0.4), population=10"
    runs = study.runs
    assert runs["nfev"].tolist() == (8 * runs["population"]).tolist()
    assert runs["dim"].tolist() == [2, 2, 3, 3] * 4
    assert study.summary(by="inertia")["runs"].to_dict() == {0.7: 8, (0.9, 0.4): 8}
    last = partial(essaim.pso, variant="classic", inertia=(0.9, 0.4), population=10)
    direct = compare(last, functions.sphere.problem(3), seeds=2, max_iter=7)
    assert direct.runs["fun"].tolist() == runs["fun"].tolist()[-2:]


@pytest.mark.parametrize(
    ("grid", "error", "words"),
    [
        ({}, TypeError, "grid"),
        ({"factor": 0.5}, TypeError, "list"),
        ({"factor": []}, ValueError, "no values"),
        ({"factor": [0.5, 0.5]}, ValueError, "factor=0.5"),
        ({"facter": [0.5]}, TypeError, "facter"),
        ({"max_evals": [5]}, ValueError, "max_evals"),
        ({"seed": [5]}, ValueError, "seed"),
        ({"dim": [2]}, TypeError, "functions.rastrigin"),
        ({"a": range(200), "b": range(200)}, ValueError, "limit"),
    ],
)
def test_a_bad_grid_is_refused(grid, error, words):
    with pytest.raises(error, match=words):
        sweep(halving, grid, bowl())


@pytest.mark.parametrize("wrap", [lambda function: function, LowLevelCallable])
def test_a_c_function_is_a_problem_like_any_other(wrap):
    doubles = ctypes.POINTER(ctypes.c_double)
    prototype = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int, doubles, ctypes.c_void_p)
    in_c = wrap(prototype(lambda n, x, data: abs(x[0]) + x[1]))
    studies = [
        compare([essaim.pso, halving], Problem(fun, [(-5, 5)] * 2), seeds=2, max_evals=40)
        for fun in (in_c, lambda x: abs(x[0]) + x[1])
    ]
    assert contents(studies[0]) == contents(studies[1])
    assert essaim.plot.landscape(in_c, [(-5, 5)] * 2, resolution=5, ax=detached_axes()).collections


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    compare(halving, bowl(), seeds=1, max_evals=5, path="~/runs")
    essaim.Study.load("~/runs").export("~/summary.csv")
    assert {path.name for path in tmp_path.iterdir()} == {"runs", "summary.csv"}


ENDLESS = """
import essaim

def endless(fun, bounds, *, x0, max_evals, seed):
    while True:
        try:
            x0 = x0 / 2
            fun(x0 if seed == 1 else [x0, x0])
        except:
            pass

problem = essaim.Problem(lambda x: x @ x, [(-5, 5)] * 2)
for workers in (1, 2):
    study = essaim.compare(endless, problem, seeds=[1, 2], max_evals=20, workers=workers)
    for run, halvings in zip(study.records, [20, 10]):
        assert (run.nfev, run.error, run.fun) == (20, None, run.f0 / 4**halvings)
"""


def test_an_endless_solver_that_catches_everything_is_stopped_with_its_score():
    done = subprocess.run([sys.executable, "-c", ENDLESS], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")


def swallowing(*points, calls=10_000):
    """It visits the points, and then the last for far longer than a study bears."""

    def solver(fun, bounds, **_):
        for point in [*points, *[points[-1]] * calls]:
            with suppress(BaseException):
                fun(point)
        assert calls < 1000, "never stopped"

    return solver


@pytest.mark.parametrize("malformed", [[0, 0, 0], "text", [[0, 0], [0]]])
def test_endless_malformed_calls_end_the_run_with_their_error(malformed):
    run = only_run(swallowing([1, 1], malformed), bowl())
    assert (run.nfev, run.fun, run.error.split(":")[0]) == (1, 2, "ValueError")
    assert only_run(swallowing([1, 1], malformed, calls=5), bowl()).error is None


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_caught_error_is_recorded_only_if_no_value_was_had(vectorized):
    def fun(x):
        return x.sum(axis=-1) + 1 / int(x.sum())

    problem, failing = Problem(fun, [(0, 1)], vectorized=vectorized), [[0], [0]]
    assert "ZeroDivisionError" in only_run(swallowing(failing), problem).error
    run = only_run(swallowing([[1], [1]], failing), problem)
    assert (run.fun, run.error) == (2, None)


@pytest.mark.parametrize("calls", [0, 10_000])
def test_a_solver_cannot_swallow_ctrl_c(calls):
    seen = []

    def fun(x):
        seen.append(x)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare(swallowing([0], calls=calls), Problem(fun, [(0, 1)]), seeds=2)
    assert len(seen) == 1


def test_a_solver_runs_in_the_callers_thread_and_context():
    def solver(fun, bounds, *, x0, max_evals, seed):
        assert threading.current_thread() is threading.main_thread()
        assert np.geterr()["over"] == "raise"

    with np.errstate(over="raise"):
        assert only_run(solver).error is None


def test_scipys_solvers_in_a_list_go_by_their_methods():
    study = compare([scipy_solver("powell"), scipy_solver("TNC")], bowl(), seeds=1, max_evals=5)
    assert study.solvers == ("Powell", "TNC")


@pytest.mark.parametrize("method", ["differential_evolution", "dual_annealing", "direct"])
def test_a_global_baseline_says_that_it_needs_a_box(method):
    problem = Problem(lambda x: x @ x, [(None, None), (0, 1)], x0=[1, 1])
    study = compare(scipy_solver(method), problem, seeds=1, max_evals=20)
    assert f"{method} needs finite bounds" in study.records[0].error


@pytest.mark.parametrize("method", [*METHODS, "pycma"])
def test_baselines_end_under_max_iter(method):
    solver = pycma_solver() if method == "pycma" else scipy_solver(method)
    study = compare({"it": solver}, functions.rosenbrock.problem(2), seeds=1, max_iter=5)
    assert study.records[0].error is None
    assert 1 < study.records[0].nfev < 2000


def test_direct_spends_its_budget_in_many_variables():
    assert only_run(scipy_solver("direct"), functions.rosenbrock.problem(12), 3000).nfev == 3000


@pytest.mark.parametrize("dim", [1, 3])
def test_pycma_repeats_itself_and_leaves_numpys_stream_alone(dim):
    state = np.random.get_state()[1].tolist()  # noqa: NPY002
    run, again = (only_run(pycma_solver(), bowl(dim), 400) for _ in range(2))
    assert (run.error, run.outside, run.nfev, run.fun) == (None, 0, 400, again.fun)
    assert run.fun < 1e-4
    assert np.random.get_state()[1].tolist() == state  # noqa: NPY002
    with pytest.raises(TypeError, match="popsise"):
        pycma_solver(popsise=5)


def test_no_solver_gets_the_seed_0():
    seeds = []
    study = compare(lambda fun, bounds, seed, **_: seeds.append(seed), bowl(), seeds=3)
    assert (study.runs["seed"].tolist(), seeds[1:]) == ([0, 1, 2], [1, 2])
    assert 2 < seeds[0] < 2**31


def test_a_sweep_of_listed_settings_with_iterations_by_dimension():
    listed = [{"cognitive": 2, "social": 1}, {"cognitive": 1, "social": 2, "inertia": (0.9, 0.4)}]
    problems = [bowl(2), bowl(3, "big")]
    fixed = {"variant": "classic", "population": 10}
    study = sweep(essaim.pso, listed, problems, seeds=1, max_iter=lambda dim: 2 * dim, **fixed)
    assert study.solvers == ("cognitive=2, social=1", "cognitive=1, social=2, inertia=(0.9, 0.4)")
    assert study.runs["nfev"].tolist() == [50, 70] * 2


@pytest.mark.parametrize(("suite", "number"), [("CEC2022", 1001), ("SBOX", 3)])
def test_a_study_adds_nothing_to_the_log_of_an_ioh_problem(tmp_path, suite, number):
    ioh = pytest.importorskip("ioh")
    problem = ioh.get_problem(number, 1, 2, getattr(ioh.ProblemClass, suite))
    logger = ioh.logger.Analyzer(root=str(tmp_path))
    problem.attach_logger(logger)
    study = compare(random_search, problem, seeds=2, max_evals=30)
    problem.reset()
    logger.close()
    assert essaim.read_logs(tmp_path).runs["nfev"].tolist() == [30, 30]
    assert study.settings["ioh"] == version("ioh")
