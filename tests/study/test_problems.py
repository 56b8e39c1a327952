"""Constraints, integers, noise and a fixed start: only what a problem allows earns credit."""

from functools import partial
from types import SimpleNamespace

import essaim
import numpy as np
import pytest
from essaim import Problem, Study, compare
from essaim.study import pycma_solver, random_search, scipy_solver
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, NonlinearConstraint
from study.kit import bowl, contents, squares

BOX = [(-5, 5)] * 2
PEERS = {
    "random": random_search,
    "SLSQP": scipy_solver("SLSQP"),
    "simplex": scipy_solver("Nelder-Mead"),
    "evolution": scipy_solver("differential_evolution", popsize=5),
    "pycma": pycma_solver(),
    "minimize": essaim.minimize,
}


def visiting(*points, answer=None):
    def solver(fun, bounds, **_):
        for point in points:
            fun(point)
        return answer

    return solver


def only_run(solver, problem, max_evals=50):
    return compare({"it": solver}, problem, seeds=1, max_evals=max_evals).records[0]


@pytest.mark.parametrize(
    "constraint",
    [
        {"type": "ineq", "fun": lambda x: x[0] - 1},
        [NonlinearConstraint(lambda x: [x[0], x[1]], [1, -np.inf], np.inf)],
        LinearConstraint([1, 0], lb=1),
        {"type": "ineq", "fun": lambda x: 0.0 if x[0] >= 1 else np.nan},
    ],
)
def test_an_infeasible_point_earns_nothing(constraint):
    solver = visiting([0, 0], [3, 0], [1 - 1e-12, 0], [1, 1])
    run = only_run(solver, Problem(squares, BOX, constraints=constraint))
    assert (run.history_nfev.tolist(), run.history_fun.tolist()) == ([2, 4], [9, 2])


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_an_equality_holds_in_its_own_units(unit):
    problem = Problem(squares, BOX, constraints=LinearConstraint([unit, unit], 2 * unit, 2 * unit))
    assert only_run(visiting([0, 0], [1, 0.999], [1, 1 + 1e-10]), problem).history_nfev == [3]
    assert only_run(essaim.minimize, problem, 1000).fun == pytest.approx(2)


def test_the_objective_is_never_called_past_a_guard():
    guard = NonlinearConstraint(lambda x: x[0], 4, np.inf, keep_feasible=True)
    seen = []
    problem = Problem(lambda x: seen.append(x[0]) or x[0], BOX, constraints=guard)
    study = compare(random_search, problem, seeds=3, max_evals=60)
    assert min(seen) == study.runs["fun"].min() >= 4


def test_only_a_problem_that_has_them_passes_on_constraints_and_integers():
    got = []
    line = LinearConstraint([1, 0], lb=1)
    problems = [bowl(), Problem(squares, BOX, constraints=line, integrality=[True, False])]
    compare(lambda fun, bounds, **given: got.append(given), problems, seeds=1)
    assert set(got[0]) == {"x0", "max_evals", "seed"}
    assert (got[1]["constraints"], got[1]["integrality"].tolist()) == ([line], [True, False])
    with pytest.raises(TypeError, match=r"'problem 2' needs.*integrality"):
        compare(lambda fun, bounds, *, x0, max_evals, seed: 0, problems)


def test_an_infeasible_start_does_not_blank_the_profiles():
    problem = Problem(squares, BOX, constraints=LinearConstraint([1, 0], lb=1), x0=[0, 0])
    solvers = {"near": visiting([3, 0], [1, 0]), "far": visiting([2, 0]), "out": visiting([0, 0])}
    study = compare(solvers, problem, seeds=2)
    assert study.quality_profile()([0, 3 / 8, 1]).tolist() == [[1, 0, 0], [1, 1, 0], [1, 1, 0]]
    assert "infeasible" in study.cautions()[0]


def test_a_point_between_integers_is_wasted_and_starts_are_whole():
    problem = Problem(squares, [(0.5, 3.5), (-5, 5)], integrality=[True, False])
    run = only_run(visiting([0.6, 0], [2, 0.5]), problem)
    assert (run.fun, run.outside) == (4.25, 1)
    starts = []
    compare(lambda fun, bounds, x0, **_: starts.append(x0[0]), problem, seeds=40)
    assert set(starts) == {1, 2, 3}


@pytest.mark.parametrize("name", PEERS)
def test_ready_made_solvers_take_constraints_and_integers(name):
    above = {"type": "ineq", "fun": lambda x: x[0] + x[1] - 2.5}
    problem = Problem(squares, [(-3, 3)] * 2, constraints=above, integrality=[True, False])
    study, again = (compare({"it": PEERS[name]}, problem, seeds=3, max_evals=400) for _ in range(2))
    assert contents(study) == contents(again)
    assert {(run.error, run.outside, run.x[0] % 1) for run in study.records} == {(None, 0, 0)}
    # The integer's other good value gives 4.25.
    assert 3.25 - 1e-12 < study.runs["fun"].min() < (4.3 if name in ("random", "SLSQP") else 3.3)


def test_a_fixed_start_is_that_of_every_seed():
    study = compare(random_search, Problem(squares, BOX, x0=[1, 2]), seeds=3, max_evals=1)
    assert study.runs[["f0", "fun"]].to_numpy().tolist() == [[5, 5]] * 3
    with pytest.raises(ValueError, match="x0"):
        compare(random_search, Problem(squares, BOX, x0=[[1, 2], [0, 0]]))


@pytest.mark.parametrize(
    ("answer", "fun"),
    [
        (None, 9),
        (np.array([0.0, 2.0]), 4),
        (SimpleNamespace(x=[0, 2]), 4),
        ({"x": [0, 2], "fun": -7}, 4),
        ((np.array([0.0, 2.0]), "more"), 4),
        ([0, 20], 9),
        ("done", 9),
    ],
)
def test_a_noisy_problem_is_scored_by_the_truth(answer, fun):
    lucky = Problem(lambda x: squares(x) - 100 * (x[0] == 3), BOX, optimum=0, true_fun=squares)
    run = only_run(visiting([1, 0], [3, 0], [0, 0], answer=answer), lucky)
    assert (run.fun, squares(run.x), run.best_after(1)) == (fun, fun, 1)
    assert run.cost_of([2, 9]).tolist() == [np.inf, 1]  # it did not stay below 2


def test_a_target_ends_the_run():
    problem = Problem(squares, BOX, target=1)
    assert only_run(visiting([3, 0], [1, 0], [0, 0]), problem).nfev == 2


@pytest.mark.parametrize("optimum", [None, 0])
def test_runs_that_reach_the_target_tie_and_differ_in_cost(optimum, tmp_path):
    solvers = {
        "quick": visiting([0.9, 0]),
        "deep": visiting([3, 0], [0, 0]),
        "no": visiting([2, 0]),
    }
    problem = Problem(squares, BOX, "p", optimum, target=1, x0=[4, 4])
    work = partial(compare, solvers, problem, seeds=8, path=tmp_path)
    for study in (work(), work(), Study.load(tmp_path)):
        summary, areas = study.summary(by="solver"), study.ranking()["area"]
        assert summary["median"].tolist() == [0.9**2, 0, 4]
        assert summary["ert"].tolist() == [1, 2, np.inf]
        assert areas["quick"] == areas["deep"] > areas["no"]
        assert study.rank_tests()["winner"].isna().tolist() == [True, False, False]
        assert study.performance_profile(0, reference="optimum")(2).tolist() == [1, 1, 0]


@pytest.mark.parametrize("optimum", np.linspace(-999, 999, 8))
def test_a_target_at_the_last_precision_is_reached_whatever_the_rounding(optimum):
    target = np.nextafter(optimum + 1e-8, np.inf)
    problem = Problem(lambda x: optimum + squares(x), BOX, "p", optimum, target=target, x0=[4, 4])
    study = compare({"it": visiting([0, 0])}, problem, seeds=1)
    assert (study.records[0].fun, study.target_profile()(1), study.table().iloc[0, 0]) == (
        optimum,
        1,
        "0",
    )


def test_the_best_run_is_no_success_if_it_misses_the_target():
    study = compare(visiting([2, 0]), Problem(squares, BOX, target=1), seeds=2)
    assert study.summary()[["success_rate", "ert"]].to_numpy().tolist() == [[0, np.inf]]
    assert study.summary(within=0.1)["success_rate"].tolist() == [1]


def test_precisions_beyond_the_target_are_not_reached_by_overshooting():
    problem = Problem(squares, BOX, "p", 0, target=1, x0=[4, 4])
    assert compare(visiting([0, 0]), problem, seeds=1).target_profile([2, 0.5])(1) == 0.5


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.floats(-6, 6) | st.integers(-3, 3), min_size=1, max_size=6), max_size=5)
)
def test_a_vectorised_problem_keeps_the_score_of_a_pointwise_one(batches):
    def solver(fun, bounds, **_):
        for batch in batches:
            fun(np.column_stack([batch, batch[::-1]]))

    def study(vectorized):
        above = NonlinearConstraint(lambda x: x[..., 1], -1, np.inf)
        rest = {"constraints": above, "integrality": [True, False], "vectorized": vectorized}
        problem = Problem(lambda x: x[..., 0] + x[..., 1], BOX, **rest)
        return contents(compare(solver, problem, seeds=1, max_evals=12))

    assert study(True) == study(False)


@pytest.mark.parametrize("name", ["SLSQP", "minimize"])
def test_vectorised_constraints_serve_every_solver(name):
    above = NonlinearConstraint(lambda x: x[:, 0], 1, np.inf)
    problem = Problem(lambda x: (x * x).sum(axis=1), BOX, constraints=above, vectorized=True)
    assert only_run(PEERS[name], problem, 600).fun == pytest.approx(1, abs=1e-4)


def test_such_a_study_is_stored_whole_and_its_constraints_are_checked(tmp_path):
    def problem(least):
        above = {"type": "ineq", "fun": lambda x: x[0] - least}
        rest = {"integrality": [False, True], "function": "f", "group": "g", "true_fun": squares}
        return Problem(squares, BOX, "p", constraints=above, **rest)

    work = partial(compare, random_search, seeds=2, max_evals=30, path=tmp_path)
    study, loaded = work(problem(1)), Study.load(tmp_path)
    assert (contents(loaded), loaded.settings) == (contents(study), study.settings)
    assert loaded.runs[["function", "group"]].to_numpy().tolist() == [["f", "g"]] * 2
    assert contents(work(problem(1))) == contents(study)
    with pytest.raises(ValueError, match="constraints have changed"):
        work(problem(0.99))


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("name", ["evolution", "minimize"])
def test_variables_may_go_by_name(name, vectorized):
    problem = Problem(
        lambda count, size: (count - 2.2) ** 2 + size + 0 * np.arange(9)[count],
        {"size": (0, 5), "count": (0, 8)},
        constraints={"type": "ineq", "fun": lambda size, count: size - 1},
        integrality=["count"],
        x0={"count": 7, "size": 4},
        vectorized=vectorized,
    )
    run = only_run(PEERS[name], problem, 600)
    assert (run.error, run.f0) == (None, pytest.approx(4.8**2 + 4))
    assert run.x == pytest.approx([1, 2], abs=0.01)


@pytest.mark.parametrize("name", ["simplex", "pycma", "minimize", "random"])
def test_bounds_may_be_absent_beside_a_start(name, tmp_path):
    problem = Problem(lambda x: squares(x - 30), [(0, None), (None, None)], x0=[20, 40])
    work = partial(compare, {"it": PEERS[name]}, problem, seeds=1, max_evals=600, path=tmp_path)
    (run,) = work().records
    assert (run.error, run.outside, work().records[0].fun) == (None, 0, run.fun)
    assert run.fun < (20 if name == "random" else 1e-4)
    with pytest.raises(ValueError, match="x0"):
        compare(PEERS[name], Problem(squares, [(0, None)]))


def hammering(fun, bounds, *, x0, max_evals, seed):
    for _ in range(max_evals):
        fun([1, 0])


def test_luck_wins_nothing_under_noise_with_no_true_fun(tmp_path):
    noise = np.random.default_rng(0)
    noisy = Problem(lambda x: squares(x) + noise.normal(), BOX, "dice", optimum=0)

    def returning(fun, bounds, **_):
        hammering(fun, bounds, **_)
        return [0, 0]

    solvers = {"lucky": hammering, "right": returning}
    study = compare(solvers, noisy, seeds=20, max_evals=500, path=tmp_path)
    assert study.summary(by="solver")["mean"].tolist() == pytest.approx([1, 0], abs=0.15)
    assert study.summary(by="solver", budget=100)["mean"].min() > 0.4
    assert study.ranking().index[0] == "right"
    assert study.summary()[["success_rate", "ert"]].isna().all(axis=None)
    assert study.summary(within=0.5)["success_rate"].tolist() == pytest.approx([0, 1], abs=0.1)
    assert {(run.nfev, run.draws) for run in study.records} == {(500, 30)}
    (caution,) = Study.load(tmp_path).cautions()
    assert "Noise was found in 1 problem, such as dice" in caution


def test_a_lucky_draw_does_not_reach_the_target():
    noise = np.random.default_rng(0)
    run = only_run(hammering, Problem(lambda x: squares(x) + noise.normal(), BOX, target=0), 500)
    assert (run.nfev, run.fun) == (500, pytest.approx(1, abs=0.6))


@pytest.mark.parametrize("budget", [20, 300])
def test_a_noisy_run_that_ends_at_the_target_is_there_and_succeeds(budget):
    noise = np.random.default_rng(0)
    problem = Problem(lambda x: squares(x) + noise.normal(), [(-2, 2)] * 2, target=1)
    study = compare(random_search, problem, seeds=100, max_evals=budget)
    ended = Study(run for run in study.records if run.nfev < budget)
    assert len(ended.records) > 30
    assert max(squares(run.x) for run in ended.records) < 1
    assert {run.draws for run in study.records if run.fun <= 1} == {30}
    summary = ended.summary().iloc[0]
    assert (summary["success_rate"], summary["ert"]) == (1, ended.runs["nfev"].mean())


def test_a_lucky_first_draw_does_not_end_the_run():
    noise = np.random.default_rng(0)
    problem = Problem(lambda x: squares(x) + noise.normal(), BOX, target=0.5)
    assert set(compare(hammering, problem, seeds=30, max_evals=10).runs["nfev"]) == {10}


@pytest.mark.parametrize("true_fun", [None, squares])
def test_an_answer_does_not_undo_a_target_that_was_reached(true_fun):
    noise = np.random.default_rng(0)
    problem = Problem(lambda x: squares(x) + noise.normal(), BOX, target=5, true_fun=true_fun)
    run = only_run(visiting([4, 0], [0, 0], answer=[4, 4]), problem)
    assert (run.x.tolist(), run.fun) == ([0, 0], pytest.approx(0, abs=0.6))


@pytest.mark.parametrize(
    "spoil",
    [lambda v, u: v, lambda v, u: v * (1 + 1e-15 * u), lambda v, u: np.nan if u < 0.3 else v],
)
def test_rounding_and_random_failures_are_not_noise(spoil):
    random = np.random.default_rng(0)
    problem = Problem(lambda x: spoil(squares(x), random.random()), BOX)
    for run in compare(random_search, problem, seeds=20, max_evals=50).records:
        assert (run.draws, run.fun) == (0, pytest.approx(squares(run.x), rel=1e-14))


def test_an_exact_objective_is_called_once_beyond_the_budget():
    calls = []
    only_run(random_search, Problem(lambda x: calls.append(x) or squares(x), BOX), 50)
    assert len(calls) == 51
