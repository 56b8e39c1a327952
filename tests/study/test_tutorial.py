"""What the tutorial says of its runs is what they show."""

import contextlib
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from essaim import sweep
from matplotlib import pyplot

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    names = {}
    with contextlib.chdir(tmp_path_factory.mktemp("tutorial")):
        for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S):
            exec(block, names)
    pyplot.close("all")
    return SimpleNamespace(**names)


def medians(study, *by):
    return study.summary(by)["median"]


def test_most_of_the_swarm_ends_in_the_central_dimple(page):
    assert (abs(page.film.result.population).max(axis=1) < 0.5).mean() > 0.5


def test_inertia(page):
    short, long = (
        s.summary(within=1e-4)["success_rate"].to_numpy() for s in (page.short, page.long)
    )
    assert short.argmax() == 0
    assert 2 < short[3] / short[1] < 5
    assert long[2] < 0.2 < long[0] < 0.97 < min(long[1], long[3])


def test_pulls_and_swarm_size(page):
    cells = medians(page.weights, "social", "cognitive").unstack()
    best = cells.min(axis=None)
    assert min(cells.loc[0].min(), cells.loc[2.5, 2.5]) > 5 * best
    assert cells[0].min() > 2 * best
    sizes = medians(page.sizes, "population", "dim").unstack()
    assert sizes.idxmin().between(10, 160).all()
    assert (np.diff(sizes, axis=1) > 0).all()


def test_limit_and_colony_size(page):
    limits = medians(page.limits, "limit")
    assert 5 < limits[5] / limits[20] < 20
    assert 0.5 < limits[100] / limits[200] < 2
    assert medians(page.equal_cycles, "population").idxmin() == 200
    assert medians(page.equal_cost, "population").idxmax() == 200


def test_the_three_on_rastrigin(page):
    rates = page.aligned.summary(["solver", "dim"], within=0.01)["success_rate"].unstack()
    assert (rates > 0.5).sum(axis=1).to_dict() == {"abc": 3, "pso": 1, "sa": 0}
    rotated = page.rotated.summary("solver", within=0.01)
    assert rotated.loc["abc", "success_rate"] == 0
    assert 2 * rotated["median"].iloc[3] < rotated["median"].iloc[:3].min()


def test_profiles(page):
    orders = [page.study.ranking(budget).index.tolist() for budget in (300, 1000, 10_000)]
    assert [orders[0], orders[1][0], orders[2]] == [
        ["pso", "sa", "abc"],
        "pso",
        ["pso", "abc", "sa"],
    ]
    levels = np.logspace(-8, -2)
    whole, half = (s.quality_profile().test_set_profile()(levels) for s in (page.study, page.half))
    assert 1.5 < half.mean() / whole.mean() < 2.5


@pytest.mark.parametrize("limit", [5, 10])
def test_a_small_limit_does_about_as_well_deferred_as_in_the_textbooks_order(page, limit):
    grid = {"updating": ["deferred", "immediate"]}
    study = sweep(page.abc, grid, page.valley, seeds=30, max_iter=200, limit=limit)
    deferred, immediate = study.summary("updating")["mean"]
    assert 0.5 < deferred / immediate < 2
