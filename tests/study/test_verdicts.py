"""Instances are repetitions, and a run that was never made says nothing of its solver."""

import numpy as np
import pandas as pd
import pytest
from essaim import Study, compare, functions, profiles
from essaim.study import random_search
from hypothesis import given, settings
from hypothesis import strategies as st
from study.kit import halving, run_of


def runs_of(solver, gaps, dim=2, optimum=0, **rest):
    """`gaps[function][instance]` are the final gaps of the runs."""
    return [
        run_of(
            solver,
            {1: (optimum or 0) + 10, 50: (optimum or 0) + gap},
            f"{function}-{dim}d-i{instance}",
            seed,
            f0=(optimum or 0) + 10,
            dim=dim,
            optimum=optimum,
            function=function,
            **rest,
        )
        for function, instances in gaps.items()
        for instance, repeats in instances.items()
        for seed, gap in enumerate(repeats)
    ]


def areas(runs):
    return Study(runs).ranking()["area"].to_dict()


def test_instances_that_only_one_solver_ran_win_it_nothing():
    good = runs_of("good", {"f": {1: [0], 2: [0]}})
    bad = runs_of("bad", {"f": {instance: [5] for instance in range(1, 9)}})
    assert areas(good + bad) == areas(good + bad[:2])
    assert len(Study(good + bad).common().records) == 4
    assert "leaves out 6 instances" in Study(good + bad).cautions()[0]


def test_with_no_instance_in_common_the_gaps_are_compared():
    runs = runs_of("good", {"f": {1: [0], 2: [0]}}, optimum=100) + runs_of("bad", {"f": {3: [5]}})
    assert areas(runs) == pytest.approx({"good": 1, "bad": 1 - 0.5**0.2})
    assert Study(runs).table().loc["f-2d"].tolist() == ["0 ± 0", "5.00e+00"]


def test_a_function_that_a_solver_lacks_is_left_out_with_a_warning():
    study = Study(runs_of("a", {"f": {1: [0]}}) + runs_of("b", {"f": {1: [5]}, "g": {1: [0]}}))
    with pytest.warns(UserWarning, match="g-2d-i1, which a lacks"):
        assert study.ranking().index.tolist() == ["a", "b"]
    assert study.friedman().ranks.tolist() == [1, 2]
    assert list(study.split("function")) == ["f"]
    assert study.table().loc["g-2d-i1"].tolist() == ["", "0"]
    with pytest.raises(ValueError, match="no problem was run by all"):
        Study(study.records[::2]).quality_profile()


GAPS = st.lists(st.sampled_from([0, 0.1, 1, 9]), min_size=1, max_size=3)


@settings(max_examples=40)
@given(GAPS, GAPS, GAPS, st.integers(2, 3))
def test_repeating_runs_or_instances_changes_no_profile(a, b, other, times):
    def curves(a_times, instances):
        study = Study(
            runs_of("a", {"f": dict.fromkeys(range(instances), a * a_times), "g": {1: other}})
            + runs_of("b", {"f": dict.fromkeys(range(instances), b), "g": {1: [1]}})
        )
        quality = study.quality_profile()
        return [
            quality.area(5, 2),
            quality.win_probability(50),
            quality.win_probability(50, r2=2),
            quality.test_set_profile(50)([0, 0.5]),
            study.data_profile(0.2)(20),
            study.target_profile()(20),
        ]

    for once, again in zip(curves(1, 1), curves(times, times), strict=True):
        assert again == pytest.approx(once, abs=1e-9)


def test_instances_are_pooled_in_tests_and_resampled_together():
    def gaps(*finals):
        return {f"f{f}": {i: [gap] for i in range(15)} for f, gap in enumerate(finals)}

    study = Study(runs_of("a", gaps(0, 0, 5)) + runs_of("b", gaps(5, 5, 0)))
    assert study.ranking()["beats_next"].iloc[0] == pytest.approx(20 / 27, abs=0.04)
    tests = study.rank_tests().set_index("problem")["winner"]
    assert tests.to_dict() == {"f0-2d": "a", "f1-2d": "a", "f2-2d": "b"}
    assert study.friedman().pvalue == 1
    table = study.runs.pivot(index="problem", columns="solver", values="fun")
    assert profiles.quality(table, 10).problems == 3


def test_instances_with_other_optima_are_summarised_as_gaps():
    runs = runs_of("a", {"f": {1: [1]}}, optimum=500) + runs_of("a", {"f": {2: [3]}}, optimum=-70)
    assert Study(runs).summary(by="function")["mean"].to_dict() == {"f": 2}


def test_a_study_splits_by_dimension_function_and_group():
    problems = [f.problem(d) for f in (functions.sphere, functions.levy) for d in (2, 3)]
    study = compare([halving, random_search], problems, seeds=2, max_evals=lambda dim: 10 * dim)
    assert study.select(dims=3, groups=["multimodal"]).problems == ("levy-3d-i0",)
    assert study.select(functions="sphere", dims=[2]).problems == ("sphere-2d-i0",)
    by_dim = study.ranking(by="dim")
    assert by_dim.loc[3].equals(study.select(dims=3).ranking())
    half = study.summary(budget=lambda dim: 5 * dim)["mean"]
    for dim in (2, 3):
        part = study.select(dims=dim).summary(budget=5 * dim)["mean"]
        assert half[part.index].equals(part)
    with pytest.raises(ValueError, match="no group 'flat'; it has unimodal, multimodal"):
        study.select(groups="flat")


def test_a_ranking_of_logs_with_unequal_budgets_says_so():
    def study(gap):
        brief, long = (
            runs_of("brief", {"f": {1: [gap]}}),
            runs_of("long", {"f": {1: [1]}}, nfev=900),
        )
        return Study(brief + long, source="logs")

    with pytest.warns(
        UserWarning, match="brief stopped by 100 evaluations and long went on to 900"
    ):
        study(5).ranking()
    assert study(5).cautions(budget=100) == study(0).cautions() == []


def test_weights_count_as_repeated_rows():
    values, weights = np.random.default_rng(0).random((5, 3)), np.array([1, 3, 0, 2, 1])
    repeated = values.repeat(weights, axis=0)
    for make in (profiles.performance, lambda *a, **k: profiles.quality(*a, 2, **k)):
        levels = np.linspace(0, 3, 60)
        assert make(values, weights=weights)(levels) == pytest.approx(make(repeated)(levels))
    with pytest.raises(ValueError, match="weights"):
        profiles.performance(pd.DataFrame(values), weights=-weights)


def test_runs_below_a_wrong_optimum_are_not_tied():
    spread = np.arange(6) / 100
    study = Study(
        runs_of("a", {"f": {1: [-2, -2, -2, -2, -2, -2 + 1e-12]}}, optimum=7)
        + runs_of("b", {"f": {1: spread - 1}}, optimum=7)
    )
    assert study.table("a").iloc[0].tolist() == [
        "-2.00e+00 ± 0",
        "-9.75e-01 ± 1.9e-02 \N{MINUS SIGN}",
    ]
    assert "on f-2d-i1 it is 7, and a run reached 5." in study.cautions()[0]


def test_runs_below_a_rounded_optimum_are_tied():
    study = Study(
        runs_of("a", {"f": {1: [-3e-5]}}, optimum=-1.0316)
        + runs_of("b", {"f": {1: [-2e-5]}}, optimum=-1.0316)
    )
    assert study.table().iloc[0].tolist() == ["0", "0"]
    assert not study.cautions()


def test_one_problem_makes_no_lead_sure():
    study = Study(runs_of("a", {"f": {1: [1, 4]}}) + runs_of("b", {"f": {1: [2, 3.9]}}))
    assert study.ranking()["beats_next"].isna().all()
