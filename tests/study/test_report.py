import html
import json
import os
import re
import shutil
import subprocess
from functools import partial

import essaim
import matplotlib as mpl
import numpy as np
import pytest
from essaim import Problem, Study, compare, functions, plot, sweep
from essaim.plot.style import detached_axes
from essaim.study import random_search
from study.kit import AWKWARD_NAMES, bowl, halving, run_of

# Runs in a page of the test's own, which frames the report and writes down what it sees there.
PROBE = """<pre id="seen"></pre>
<iframe style="width: 400px" srcdoc="%s" onload="
  const page = this.contentDocument, all = (query) => [...page.querySelectorAll(query)];
  seen.textContent = JSON.stringify({
    headings: all('h1, h2').map((heading) => heading.textContent),
    ranked: all('#section-1 tbody td:first-child').map((cell) => cell.textContent),
    drawn: all('img').map((image) => image.naturalWidth > 0),
    injected: all('script, b').length,
    fetched: this.contentWindow.performance.getEntriesByType('resource').length,
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  })"></iframe>"""


def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    assert found, "CI must have Chromium"
    return found


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_report_in_a_browser(tmp_path):
    browser = chromium()
    solvers = {name: partial(halving, factor=0.4 + 0.1 * n) for n, name in enumerate(AWKWARD_NAMES)}
    study = compare(solvers, [bowl(2, "<b>$"), bowl(3)], seeds=4, max_evals=20)
    study.report(tmp_path / "report.html", title="<b>Mine")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert set(re.findall(r'(?:src|href)="(data:|.)', page)) == {"data:", "#"}
    (tmp_path / "probe.html").write_text(PROBE % html.escape(page), encoding="utf-8")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'profile'}", *offline]
    command = [browser, *flags, "--dump-dom", (tmp_path / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert json.loads(html.unescape(re.search('id="seen">(.*?)</pre>', dom)[1])) == {
        "headings": [
            "<b>Mine",
            "Ranking",
            "Profiles",
            "By dimension",
            "Convergence",
            "Tables",
            "Settings",
        ],
        "ranked": AWKWARD_NAMES,
        "drawn": [True] * 11,
        "injected": 0,
        "fetched": 0,
        "overflows": False,
    }


@pytest.mark.parametrize(
    ("objective", "words"),
    [
        (lambda x: np.nan, "no finite value"),
        (lambda x: 1 / 0, "crashed in 2 runs: ZeroDivisionError"),
        (lambda x: -3.0, "tie for first place"),
        (lambda x: -np.inf if x[0] < 0.3 else 1e308 * x[0], "1 problem"),
    ],
)
def test_a_degenerate_study_has_a_report_that_says_so(tmp_path, objective, words):
    study = compare([halving, random_search], Problem(objective, [(0, 1)]), seeds=2, max_evals=9)
    study.report(tmp_path / "report.html")
    assert words in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_report_of_a_wide_sweep(tmp_path):
    def solver(fun, bounds, *, mode, **settings):
        halving(fun, bounds, **settings)

    grid = {"factor": np.linspace(0.1, 0.9, 7), "mode": ["$", ("a", 1)]}
    sweep(solver, grid, bowl(), seeds=2, max_evals=5).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "each factor and mode" in page
    assert "only the best 12 solvers" in page


def test_convergence_draws_the_median_gap_with_names_as_typed():
    study = Study(
        run_of(name, {1: 11, 50: 1 + gap}, seed=seed, optimum=1)
        for name in AWKWARD_NAMES
        for seed, gap in enumerate([0, 0.125, 4])
    )
    before = dict(mpl.rcParams.copy().items())
    for draw in (plot.targets, plot.convergence):
        ax = detached_axes()
        assert draw(study, ax=ax) is ax
        ax.figure.draw_without_rendering()
        assert legend(ax) == AWKWARD_NAMES
    assert ax.lines[0].get_xydata()[[0, -1]].tolist() == [[1, 10], [100, 0.125]]
    assert (len(ax.collections), ax.get_yscale()) == (len(AWKWARD_NAMES), "log")
    assert dict(mpl.rcParams.copy().items()) == before


@pytest.fixture
def swept():
    return Study(
        run_of(f"{a} {b}", {1: a * b}, optimum=0, options={"a": a, "b": b})
        for a in (100, 1, 10)
        for b in (0, 2)
    )


def test_sweep_curves(swept):
    ax = plot.sweep(swept, "a", ax=detached_axes())
    assert (legend(ax), ax.get_xscale()) == (["b=0", "b=2"], "log")
    assert ax.lines[1].get_xydata().tolist() == [[1, 2], [10, 20], [100, 200]]
    ax = plot.sweep(swept, "a", "success_rate", by="problem", within=50, ax=detached_axes())
    assert ax.lines[0].get_ydata().tolist() == [1, 1, 0.5]
    with pytest.raises(ValueError, match="no column 'c'"):
        plot.sweep(swept, "c", ax=detached_axes())


def test_heat_map(swept):
    ax = plot.heatmap(swept, "a", "b", ax=detached_axes())
    assert ax.images[0].get_array().tolist() == [[1e-8] * 3, [2, 20, 200]]
    assert [text.get_text() for text in ax.texts] == ["0", "0", "0", "2", "20", "200"]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "10", "100"]


def test_the_convergence_of_one_run_is_its_history():
    values = iter([900, 1000, 30, 40, 1, 2])
    result = essaim.pso(lambda x: next(values), [(0, 1)], max_evals=6, seed=1)
    ax = plot.convergence(result, ax=detached_axes())
    corners = [[1, 900], [3, 900], [3, 30], [5, 30], [5, 1], [6, 1]]
    assert (ax.lines[0].get_xydata().tolist(), ax.get_yscale()) == (corners, "log")
    failed = essaim.pso(lambda x: np.nan, [(0, 1)], max_evals=6)
    drawn = plot.convergence(failed, ax=detached_axes()).lines[0].get_ydata()
    assert not np.isfinite(drawn).any()


def test_several_results_are_drawn_together():
    results = {name: essaim.pso(lambda x: x[0], [(0, 1)], max_evals=40) for name in AWKWARD_NAMES}
    assert legend(plot.convergence(results, ax=detached_axes())) == AWKWARD_NAMES
    ax = plot.convergence(list(results.values())[:2], ax=detached_axes())
    assert (legend(ax), ax.lines[1].get_ydata()[-1]) == (["run 1", "run 2"], results["$x_1"].fun)


def test_a_sweep_of_means_has_a_band_of_one_deviation():
    study = Study(
        run_of(f"{a}", {1: a + gap}, seed=seed, optimum=0, options={"a": a})
        for a in (10, 20)
        for seed, gap in enumerate([-2, 0, 2])
    )
    band = plot.sweep(study, "a", "mean", ax=detached_axes()).collections[0].get_paths()[0]
    assert set(band.vertices[:, 1]) == {8, 12, 18, 22}


def test_the_report_splits_its_problems_and_says_when_no_test_can_be_won(tmp_path):
    problems = [f.problem(d) for f in (functions.sphere, functions.levy) for d in (2, 3)]
    compare([halving, random_search], problems, seeds=3, max_evals=9).report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    for words in ("at least 4 runs", "3 variables", "profile, multimodal", "Ahead of the next"):
        assert words in page
    assert not re.search(r"<th[^>]*>\w+_\w+<", page.replace("random_search", ""))
