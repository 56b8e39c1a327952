"""The table and the figures that go into a paper, from runs or from imported values."""

import io
import shutil
import subprocess
from itertools import pairwise

import matplotlib.style
import numpy as np
import pandas as pd
import pytest
from essaim import Study, plot, profiles
from essaim.export import tables
from essaim.plot.style import detached_axes
from matplotlib.colors import same_color
from study.kit import AWKWARD_NAMES, run_of


def frame_of(values, solvers="abc"):
    """A long table of `values[problem][solver][seed]`."""
    rows = [(f"p{p}", solvers[s], seed, v) for (p, s, seed), v in np.ndenumerate(values)]
    return pd.DataFrame(rows, columns=["problem", "solver", "seed", "value"])


@pytest.fixture
def study():
    spread = np.arange(6) / 10
    gaps = np.array(
        [[1 + spread, 2 + spread, 1.05 + spread], [3 + spread, 0 * spread, 1e-9 * spread]]
    )
    return Study.from_table(frame_of(1000 + gaps).assign(optimum=1000))


def test_the_table_by_hand(study):
    table = study.table(baseline="a")
    assert table.to_dict("list") == {
        "a": ["1.25e+00 ± 1.9e-01", "3.25e+00 ± 1.9e-01"],
        "b": ["2.25e+00 ± 1.9e-01 \N{MINUS SIGN}", "0 ± 0 +"],
        "c": ["1.30e+00 ± 1.9e-01 =", "0 ± 0 +"],
    }
    assert table.best_cells() == {(0, 0), (1, 1), (1, 2)}
    assert repr(table).split()[-2:] == ["1/0/1", "1/1/0"]
    assert repr(table.iloc[1:]).split()[-2:] == ["1/0/0", "1/0/0"]
    assert tables.to_markdown(table).count("**0 ± 0 +**") == table._repr_html_().count("<b>0") == 2
    assert table.to_latex().count(r"\textbf") == 3
    with pytest.raises(ValueError, match="no solver 'd'"):
        study.table(baseline="d")


def test_values_with_no_optimum_keep_the_digits_that_tell_them_apart():
    frame = frame_of(np.array([[[1000.25] * 2, [1000.0] * 2, [np.nan, 0]]]))
    cells = Study.from_table(frame).table().iloc[0].tolist()
    assert cells == ["1.0002e+03 ± 0", "1.0000e+03 ± 0", "1 of 2 failed"]


def test_means_that_tie_hide_no_digits_of_the_next():
    frame = frame_of(np.array([[[42.02] * 2, [42.02 + 1e-12] * 2, [42.03] * 2]]))
    table = Study.from_table(frame).table()
    assert table.iloc[0].tolist() == ["4.202e+01 ± 0", "4.202e+01 ± 0", "4.203e+01 ± 0"]
    assert table.best_cells() == {(0, 0), (0, 1)}


@pytest.mark.parametrize(
    ("first", "second", "bold"),
    [([0] * 9 + [99], [1] * 10, set()), ([42] * 10, [42 + 1e-12] * 10, {(0, 0)})],
)
@pytest.mark.parametrize(("baseline", "marks"), [("a", "\N{MINUS SIGN}"), ("b", "+")])
def test_a_solver_that_lost_a_test_is_never_bold(first, second, bold, baseline, marks):
    table = Study.from_table(frame_of(np.array([[first, second]], float))).table(baseline)
    assert ("".join(cell.mark for cell in table.iloc[0]), table.best_cells()) == (marks, bold)


@pytest.mark.parametrize(("optimum", "level"), [(None, 3), (1, 2)])
def test_convergence_draws_the_target(optimum, level):
    study = Study([run_of("a", {1: 9, 50: 5}, optimum=optimum, target=3)])
    ax = plot.convergence(study, ax=detached_axes())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "target"]
    assert list(ax.lines[-1].get_ydata()) == [level] * 2
    assert ax.get_ylim()[0] < level


def test_the_exported_summary_shows_gaps_where_it_has_few_digits(study, tmp_path):
    study.export(tmp_path / "t.md")
    header, _, first = (
        line.split("|") for line in (tmp_path / "t.md").read_text().splitlines()[:3]
    )
    row = {name.strip(): cell.strip() for name, cell in zip(header, first, strict=True)}
    assert (row["gap_to"], row["median"]) == ("1000", "1.25")


def wide_table():
    names = [*AWKWARD_NAMES, "(μ+λ)-ES", "W" * 20, "inertia=(0.9, 0.4), population=100"]
    values = np.random.default_rng(0).normal(size=(70, len(names), 2)) * 1e-100
    return Study.from_table(frame_of(values, names)).table(baseline="_a")


def test_a_large_table_is_cut_into_blocks_that_lose_no_cell():
    latex = wide_table().to_latex()
    assert latex.count(r"\pm") == 70 * 9
    assert max(line.count("&") - line.count(r"\&") for line in latex.splitlines()) <= 5
    assert max(block.count("\n") for block in latex.split(r"\begin{tabular}")) < 35


def test_each_block_of_a_wide_summary_names_its_rows():
    summary = Study.from_table(frame_of(np.random.default_rng(0).random((2, 3, 2)) / 1e9)).summary()
    blocks = tables.to_latex(summary).split(r"\begin{tabular}")[1:]
    headers = [block.splitlines()[2].removesuffix(r" \\").split(" & ") for block in blocks]
    assert [header[:2] for header in headers] == [["problem", "solver"]] * 2
    assert headers[0][2:] + headers[1][2:] == [name.replace("_", r"\_") for name in summary]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_latex_compiles_and_fits_the_page(study, tmp_path):
    names = ["differential_evolution", "inertia=(0.9, 0.4), population=100", "L-BFGS-B"]
    large = Study.from_table(frame_of(np.random.default_rng(0).normal(size=(20, 3, 2)), names))
    others = [large.short_summary(), large.rank_tests(), large.runs, large.ranking()]
    body = "\n".join(map(tables.to_latex, [wide_table(), study.table("a"), *others]))
    source = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    assert b"Overfull" not in done.stdout


def test_nemenyis_test_has_demsars_critical_difference():
    """His example has 4 classifiers on 14 data sets, and q = 2.569."""
    values = np.arange(4.0)[None, :, None] + np.zeros((14, 1, 1))
    study = Study.from_table(frame_of(values, "abcd"))
    ranks, critical, pairs = study.nemenyi()
    assert ranks.to_dict() == {"a": 1, "b": 2, "c": 3, "d": 4}
    assert critical == pytest.approx(2.569 * (4 * 5 / (6 * 14)) ** 0.5, abs=1e-3)
    assert pairs["winner"].notna().equals(pairs["difference"] > critical)
    ax = plot.critical_difference(study, ax=detached_axes())
    bars = [line.get_xdata().tolist() for line in ax.lines if line.get_linewidth() == 3]
    assert bars == [[1, 2], [2, 3], [3, 4]]


def test_an_imported_table_has_the_statistics_of_the_runs(tmp_path):
    values = np.random.default_rng(0).random((4, 3, 6)) + np.c_[[0, 0.3, 1]]
    frame = frame_of(values)
    made = Study(run_of(s, {1: v}, p, seed, f0=np.nan) for p, s, seed, v in frame.to_numpy())
    frame.to_csv(tmp_path / "t.csv", index=False)
    for source in (frame, frame.drop(columns="seed"), profiles.read_table(tmp_path / "t.csv")):
        study = Study.from_table(source)
        assert study.rank_tests().equals(made.rank_tests())
        assert study.table("a").equals(made.table("a"))
        assert study.ranking().equals(made.ranking())
    study.report(tmp_path / "report.html")
    assert "Evaluations" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    for call in (study.data_profile, study.convergence, lambda: study.table(budget=5)):
        with pytest.raises(ValueError, match="final values"):
            call()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda frame: frame.drop(columns="value"), "the columns problem, solver, value"),
        (lambda frame: frame.assign(value="soon"), "value must hold numbers"),
        (lambda frame: frame.assign(status=[0, 0, 0, 2]), "'status' may say which runs failed"),
        (lambda frame: frame.assign(maxcv=[0, 0, 0, 2]), "broke their constraints"),
        (lambda frame: pd.DataFrame({"a": [1.0], "found": [True]}), "'found' is no solver"),
        (lambda frame: frame.assign(seed=0), "two runs"),
        (lambda frame: frame.assign(solver=None), "solver has an empty cell"),
    ],
)
def test_a_table_that_is_no_study(change, words):
    with pytest.raises(ValueError, match=words):
        Study.from_table(change(frame_of(np.ones((1, 2, 2)))))


@pytest.mark.parametrize(
    "flag",
    [
        {"success": [False, True]},
        {"Feasible": [0, 1], "maxcv": [3, 0]},
        {"timed_out": [True, False], "status": [5, 0]},
    ],
)
def test_an_imported_run_that_is_flagged_as_failed_earns_nothing(flag):
    frame = frame_of(np.array([[[1.0], [2.0]]])).assign(**flag)
    assert Study.from_table(frame).table().iloc[0].tolist() == ["1 of 1 failed", "2.00e+00"]


def test_an_imported_table_may_name_its_columns_as_a_file_may():
    frame = frame_of(np.arange(12.0).reshape(2, 2, 3))
    renamed = frame.set_axis(["Function", "Algorithm", "Run", "Best"], axis=1)
    assert Study.from_table(renamed).runs.equals(Study.from_table(frame).runs)


@pytest.fixture
def runs():
    names = ["minimize", "differential_evolution", "L-BFGS-B", "random"]
    return Study(
        run_of(name, {1: 10, 50: 10.0 ** -(k + 9 * p)}, f"p{p}", optimum=0)
        for k, name in enumerate(names)
        for p in range(5)
    )


DRAWINGS = {
    "root": lambda study, ax: study.quality_profile().plot(5, ax=ax),
    "log": lambda study, ax: study.quality_profile().plot(log=True, ax=ax),
    "variance": lambda study, ax: study.quality_profile().test_set_profile().plot(log=True, ax=ax),
    "performance": lambda study, ax: study.performance_profile().plot(ax=ax),
    "targets": lambda study, ax: plot.targets(study, ax=ax),
    "convergence": lambda study, ax: plot.convergence(study, ax=ax),
    "ranks": lambda study, ax: plot.critical_difference(study, ax=ax),
}


@pytest.mark.parametrize("draw", DRAWINGS.values(), ids=DRAWINGS)
def test_a_figure_is_legible_in_a_column_and_keeps_each_solvers_colour(runs, draw):
    def colours(ax):
        return {
            line.get_label(): line.get_color() for line in ax.lines if line.get_label()[0] != "_"
        }

    ax = detached_axes()
    ax.figure.set_size_inches(3.5, 2.6)
    whole = colours(draw(runs, ax))
    ax.figure.draw_without_rendering()
    assert ax.figure.bbox.padded(1).count_contains(ax.get_tightbbox().corners()) == 4
    assert (
        ax.bbox.width > 0.4 * ax.figure.bbox.width and ax.bbox.height > 0.4 * ax.figure.bbox.height
    )
    low, high = ax.get_xlim()
    shown = [label for label in ax.get_xticklabels() if low <= label.get_position()[0] <= high]
    boxes = [label.get_window_extent() for label in shown]
    assert all(left.x1 <= right.x0 for left, right in pairwise(boxes))
    part = colours(draw(runs.select(["L-BFGS-B", "random"]), detached_axes()))
    assert part == {name: whole[name] for name in ("L-BFGS-B", "random")}


def test_a_pdf_has_truetype_fonts_and_no_curve_hides_on_black(runs):
    with matplotlib.style.context("dark_background"):
        ax = plot.targets(runs, ax=detached_axes())
    assert not any(same_color(line.get_color(), "black") for line in ax.lines)
    ax.figure.savefig(pdf := io.BytesIO(), format="pdf")
    assert b"/FontFile2" in pdf.getvalue() and b"/Type3" not in pdf.getvalue()


@pytest.mark.parametrize(
    "draw",
    [
        lambda runs, ax: plot.heatmap(runs, "solver", "dim", ax=ax),
        lambda runs, ax: plot.convergence(runs, runs.problems[0], ax=ax),
        lambda runs, ax: plot.landscape(sum, [(0, 1)] * 2, resolution=5, ax=ax),
    ],
)
def test_titles_and_colour_bars_shrink_with_the_other_type(runs, draw):
    ax = detached_axes()
    ax.figure.set_size_inches(3.5, 2.6)
    draw(runs, ax)
    texts = [t for a in ax.figure.axes for t in (a.title, a.yaxis.label, *a.get_yticklabels())]
    assert max(text.get_fontsize() for text in texts) < 9


def test_latex_goes_to_an_open_file_or_to_a_path(tmp_path):
    table, file = Study.from_table(frame_of([[[1], [2], [3]]])).table(), io.StringIO()
    table.to_latex(file)
    table.to_latex(tmp_path / "table.tex")
    assert file.getvalue() == (tmp_path / "table.tex").read_text("utf-8") == table.to_latex()


def test_solvers_keep_their_colours_on_the_problems_that_all_ran():
    frame = pd.DataFrame({"problem": [*"qpp"], "solver": [*"bab"], "value": [3, 1, 2]})
    assert Study.from_table(frame).common().looks == {"b": 0, "a": 1}
