import csv

import numpy as np
import pandas as pd
import pytest
from essaim import Study
from essaim.analysis import ranking, statistics
from essaim.export import tables
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from study.kit import AWKWARD_NAMES, run_of


def study_of(values, **rest):
    """A study whose final values are `values[solver][problem][seed]`."""
    return Study(
        run_of(f"s{solver}", {1: value}, f"p{problem}", seed, **rest)
        for (solver, problem, seed), value in np.ndenumerate(np.array(values, dtype=float))
    )


def test_the_summary_by_hand():
    histories = [{1: 10, 30: 0}, {1: 10, 50: 1e-9}, {1: 10, 20: 2}, {1: 6}]
    study = Study(
        run_of("a", history, seed=seed, optimum=0, seconds=seed)
        for seed, history in enumerate(histories)
    )
    assert study.summary().loc["p", "a"].to_dict() == pytest.approx(
        {
            "runs": 4, "errors": 0, "mean": 2, "std": 8**0.5, "best": 0, "q1": 7.5e-10, "median": 1,
            "q3": 3, "seconds": 1.5, "success_rate": 0.5, "ert": (30 + 50 + 100 + 100) / 2,
        }
    )  # fmt: skip
    early = study.summary(budget=40).iloc[0]
    assert early[["median", "success_rate", "ert"]].tolist() == [4, 0.25, 30 + 3 * 40]
    assert study.summary(within=2)["ert"].item() == pytest.approx((30 + 50 + 20 + 100) / 3)


def test_failures_rank_last_and_are_not_dropped():
    study = Study(
        run_of("a", {1: 1} if seed == 0 else {}, seed=seed, optimum=0) for seed in range(3)
    )
    row = study.summary().iloc[0]
    assert row[["best", "q1", "median", "mean", "ert"]].tolist() == [1] + [np.inf] * 4


def test_a_problem_of_tiny_values_is_not_solved_from_the_start():
    study = study_of([[[1e-30] * 6], [[1e-19] * 6]], f0=1e-18, optimum=0)
    assert study.summary()["success_rate"].tolist() == [1, 0]
    assert study.rank_tests()["winner"].tolist() == ["s0"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=9))
def test_quartiles_are_numpys(values):
    expected = np.quantile(values, [0.25, 0.5, 0.75])
    assert statistics.quartiles(np.array(values)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seeds", [5, 12])
def test_rank_tests_are_scipys_with_holms_correction(seeds):
    values = np.random.default_rng(0).normal(size=(3, 2, seeds)) + np.c_[[0, 0.3, 9]][:, None]
    values[:, 1] = values[:, 1].round()
    tests = study_of(values).rank_tests()
    for problem, family in enumerate((tests[:3], tests[3:])):
        a, b, c = values[:, problem]
        expected = [stats.mannwhitneyu(*pair).pvalue for pair in ((a, b), (a, c), (b, c))]
        assert family["pvalue"].tolist() == pytest.approx(expected)
        assert family["pvalue_holm"].min() == pytest.approx(3 * min(expected))
        assert family["winner"].notna().equals(family["pvalue_holm"] <= 0.05)
        assert family["winner"].tolist()[1:] == ["s0", "s1"]
        assert family["effect"].tolist()[1:] == [1, 1]


def test_holm_by_hand():
    adjusted = statistics.holm(np.array([0.01, 0.04, 0.03, 0.005, 0.6]))
    assert adjusted == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.6])


def test_solvers_that_both_solve_a_problem_tie():
    study = study_of([[[1e-30] * 9], [[1e-12] * 9]], optimum=0)
    assert study.rank_tests()["pvalue"].tolist() == [1]
    assert study.friedman().ranks.tolist() == [1.5, 1.5]
    assert study.rank_tests(within=0)["winner"].tolist() == ["s0"]


def test_friedman_is_scipys_on_the_medians():
    values = np.random.default_rng(1).random((3, 8, 3)) + np.c_[[0, 0.2, 2]][:, None]
    ranks, pvalue = study_of(values).friedman()
    assert pvalue == pytest.approx(stats.friedmanchisquare(*np.median(values, axis=2)).pvalue)
    assert (ranks["s2"], ranks.sum()) == (3, 6)
    assert study_of(values[1:]).friedman().pvalue == pytest.approx(2 / 2**8)


@pytest.fixture
def study():
    return Study(
        [
            run_of("a", {1: 10, 6: 2, 60: 0}, optimum=-10),
            run_of("b", {1: 10, 3: 1}, optimum=-10),
            run_of("a", {1: 20, 9: 5}, seed=1, f0=20, optimum=-10),
        ]
    )


def test_quality_is_measured_against_the_best_of_all_seeds(study):
    assert study.quality_profile()([0, 0.1, 0.25]).tolist() == [[0.5, 0], [0.5, 1], [1, 1]]
    assert study.quality_profile(budget=10)([0, 0.12]).tolist() == [[0, 1], [0.5, 1]]
    assert study.quality_profile(reference="optimum")([0.49, 0.5]).tolist() == [[0, 0], [1, 0]]
    assert "unequal numbers of runs" in study.cautions()[0]


def test_costs_are_first_evaluations_counted_from_one(study):
    # a takes 6 and 9 evaluations, and both of its runs meet b's only one, which takes 3.
    assert study.performance_profile(0.25)([1, 2, 3]).tolist() == [[0, 1], [0.5, 1], [1, 1]]
    assert study.data_profile(0.25)([1, 2, 3]).tolist() == [[0, 1], [0.5, 1], [1, 1]]
    assert study.target_profile([10, 15])([1, 20]).tolist() == [[0, 0.5], [0.75, 0.5]]


def test_convergence_by_hand(study):
    assert study.convergence([1, 6, 60]).loc["a", "median"].tolist() == [15, 11, 2.5]
    pooled = Study([run_of("a", {1: 10, 5: 1}, optimum=0), run_of("a", {5: 7}, "q", optimum=0)])
    assert pooled.convergence([1, 5])["median"].tolist() == pytest.approx([np.inf, 0.4])


def test_solvers_that_all_end_above_the_start_get_no_credit():
    study = study_of([[[11]], [[12]]])
    assert study.quality_profile()(1).tolist() == [0, 0]
    assert study.data_profile()(1e9).tolist() == [0, 0]


def test_the_seeds_of_one_problem_are_resampled_together():
    study = study_of([[[0, 9, 0, 9]] * 6, [[9, 0, 8, 0]] * 6])
    assert study.quality_profile().test_set_profile()(0.5).tolist() == [0, 0]
    assert "100% of test sets" in ranking.verdict(study.ranking(), 6)
    assert "too few" in ranking.verdict(study.ranking(), 2)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda study: study.select("c"), "no solver 'c'"),
        (lambda study: study.summary(by="limit"), "no column 'limit'"),
        (lambda study: study.summary(within=-1), "within"),
        (lambda study: study.quality_profile(budget=0), "budget"),
        (lambda study: study.quality_profile(reference="worst"), "reference"),
        (lambda study: study.data_profile(2), "tolerance"),
        (lambda study: study.rank_tests(alpha=5), "alpha"),
        (lambda study: study.export("table.doc"), ".csv"),
        (lambda study: Study(study.records * 2), "two runs"),
    ],
)
def test_bad_arguments_are_refused(study, call, words):
    with pytest.raises(ValueError, match=words):
        call(study)


def test_csv_keeps_every_digit_and_runs_no_formula(tmp_path):
    Study(run_of(name, {1: -1 / 3}) for name in AWKWARD_NAMES).export(tmp_path / "t.csv")
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert [row["solver"] for row in rows] == [n.replace("=", "'=") for n in AWKWARD_NAMES]
    assert float(rows[0]["mean"]) == -1 / 3


def test_markdown_renders_names_as_typed():
    markdown = pytest.importorskip("markdown")
    from xml.etree import ElementTree

    names = [*AWKWARD_NAMES, "*a* _b_ `c` [d](e) \\ ~f~ &amp;"]
    page = markdown.markdown(tables.to_markdown(pd.DataFrame({"n": names})), extensions=["tables"])
    assert [cell.text for cell in ElementTree.fromstring(page).iter("td")] == names


def test_latex_escapes_names():
    table = pd.DataFrame({"a_b": [1 / 3, np.nan]}, index=["$x_1 & 5%", r"[<\>]"])
    assert [" ".join(line.split()) for line in tables.to_latex(table).splitlines()] == [
        r"\begin{tabular}{lr}",
        r"\hline",
        r"index & a\_b \\",
        r"\hline",
        r"\$x\_1 \& 5\% & 0.3333 \\",
        r"{[}\textless{}\textbackslash{}\textgreater{}] & \\",
        r"\hline",
        r"\end{tabular}",
    ]


def test_unbounded_and_failed_runs_are_summarised_together():
    study = Study([run_of("a", {1: -np.inf}), run_of("a", {}, seed=1), run_of("a", {1: 2}, seed=2)])
    row = study.summary(by="solver", gaps=True).loc["a"]
    assert (row["runs"], row["best"], row["median"]) == (3, -np.inf, 0)
