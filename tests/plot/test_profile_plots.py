"""What the profile plots draw, and what they leave alone."""

import io
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from essaim import profiles
from essaim.plot import style
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy import inf, nan
from numpy.testing import assert_allclose

NAMES = ["<b>", "$x_1", "_a", r"$\nonsense{$", "=1+1"]
VALUES = 10 ** np.random.default_rng(0).uniform(-9, 0, (40, 5))
QUALITY = profiles.quality(VALUES, 1, solvers=NAMES)
PLOTS = {
    "quality": (QUALITY, {}),
    "quality, root": (QUALITY, {"r1": 5, "band": True}),
    "quality, power": (QUALITY, {"r1": 0.3}),
    "quality, log": (QUALITY, {"r1": 5, "log": True}),
    "test set": (QUALITY.test_set_profile(), {"log": True}),
    "performance": (profiles.performance(VALUES, solvers=NAMES), {}),
    "data": (profiles.data(1 / VALUES, 3, solvers=NAMES), {}),
    "data, linear": (profiles.data(1 / VALUES, 3, solvers=NAMES), {"log": False}),
}


def rendered(ax):
    image = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(image, format="svg")
    return image.getvalue()


@pytest.mark.parametrize(("profile", "options"), PLOTS.values(), ids=PLOTS)
def test_curves_run_from_edge_to_edge_under_their_own_names(profile, options):
    settings, figures = dict(matplotlib.rcParams.copy().items()), pyplot.get_fignums()
    ax = Figure().add_subplot()
    assert profile.plot(ax=ax, **options) is ax
    for solver, line in enumerate(ax.lines):
        levels, heights = line.get_data()
        assert (levels[0], levels[-1]) == ax.get_xlim()
        assert_allclose(heights, profile(levels)[:, solver])
        assert_allclose(heights[-1], profile(inf)[solver])
    image = rendered(ax)
    assert all(f">{name.replace('<', '&lt;').replace('>', '&gt;')}<" in image for name in NAMES)
    assert (dict(matplotlib.rcParams.copy().items()), pyplot.get_fignums()) == (settings, figures)


def test_without_axes_each_plot_has_a_new_figure():
    first, second = QUALITY.plot(), QUALITY.plot()
    assert {first.figure.number, second.figure.number} <= set(pyplot.get_fignums())
    assert first.figure is not second.figure
    pyplot.close(first.figure)
    pyplot.close(second.figure)


def test_scaling_places_precisions_at_their_root_and_raises_shares():
    ax = QUALITY.plot(r1=5, r2=2, ax=style.detached_axes())
    assert (ax.transScale + ax.transLimits).transform([0.5**5, 0])[0] == pytest.approx(0.5)
    levels, heights = ax.lines[0].get_data()
    assert_allclose(heights, QUALITY(levels)[:, 0] ** 2)


def test_a_gap_of_zero_shows_on_the_logarithmic_axis():
    ax = profiles.quality([[0, 1e-12]], 1).plot(log=True, ax=style.detached_axes())
    to_axes = ax.transScale + ax.transLimits
    assert to_axes.transform([0, 0])[0] == 0
    assert to_axes.transform([1e-12, 0])[0] > 0.1
    assert [line.get_ydata()[0] for line in ax.lines] == [1, 0]


def test_the_band_is_the_test_set_profile():
    q = profiles.quality([[0]] * 50 + [[nan]] * 50, 1)
    band = q.plot(band=True, ax=style.detached_axes()).collections[0].get_paths()[0].vertices[:, 1]
    assert_allclose([band.min(), band.max()], [0.5 - 1.96 * 0.05, 0.5 + 1.96 * 0.05], atol=0.006)


def test_a_large_profile_draws_no_more_than_can_be_seen():
    q = profiles.quality(np.random.default_rng(0).random((100_000, 1)), 1, reference=0)
    assert 1000 < len(q.plot(ax=style.detached_axes()).lines[0].get_xdata()) < 2200


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("values", [[[nan, nan]], [[1, 1]], [[5e-324, 1e308]], [[1e-310, 1e-300]]])
def test_degenerate_tables(values, log):
    quality = profiles.quality(values, 1e308)
    others = [quality.test_set_profile(), profiles.performance(values), profiles.data(values, 1)]
    for profile in [quality, *others]:
        ax = profile.plot(log=log, ax=Figure().add_subplot())
        ax.figure.draw_without_rendering()
        assert all(np.isfinite(line.get_xydata()).all() for line in ax.lines)


@pytest.mark.parametrize(("count", "length"), [(10, 8), (10, 70), (40, 12)])
def test_the_legend_leaves_room_for_the_curves(count, length):
    names = [f"{index:x>{length}}" for index in range(count)]
    ax = profiles.performance(np.ones((1, count)), solvers=names).plot(ax=style.detached_axes())
    ax.figure.draw_without_rendering()
    legend, page = ax.get_legend().get_window_extent(), ax.figure.bbox
    assert page.contains(*legend.min) and page.contains(*legend.max)
    assert not legend.overlaps(ax.bbox)
    assert ax.bbox.width > page.width / 2 and ax.bbox.height > page.height / 3


def test_styles_differ_without_their_colours():
    looks = [style.line_style(index) for index in range(30)]
    for key in ("color", "marker"):
        assert len({look[key] for look in looks[:10]}) == 10
    for one, other in combinations(looks, 2):
        assert (one["marker"], one["linestyle"]) != (other["marker"], other["linestyle"])


def test_a_taller_test_set_profile_widens_shared_axes():
    left, right = Figure().subplots(1, 2, sharey=True)
    for ax, copies in ((left, 50), (right, 1)):
        variances = profiles.quality([[0, 1], [2, 0]] * copies, f0=4).test_set_profile()
        variances.plot(ax=ax)
    bottom, top = left.get_ylim()
    assert bottom == 0
    assert top > variances(0).max() > 0.1
