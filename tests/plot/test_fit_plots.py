"""The plots of a fit, and of a search's minima."""

import essaim
import numpy as np
import pandas as pd
import pytest
from essaim import plot
from essaim.plot.style import detached_axes
from fitting.models import BOUNDS, SMALL, T, Y, decay, fit


def drawn(result):
    ax = plot.fit(result, ax=detached_axes())
    ax.figure.canvas.draw()
    return ax.figure.axes


def test_data_curve_band_and_residuals():
    y = pd.Series(np.where(np.arange(40) == 3, np.nan, Y), name="$mV")
    result = fit(xdata=pd.Series(T, name="time"), ydata=y, sigma=0.05)
    above, below = drawn(result)
    points, curve = above.lines
    np.testing.assert_array_equal(points.get_ydata(), y)
    x = curve.get_xdata()
    assert len(x) > 500
    np.testing.assert_array_equal(curve.get_ydata(), result.predict(x))
    top = above.collections[-1].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx((result.predict([0]) + 2 * result.predict_stderr([0])).item())
    np.testing.assert_allclose(np.delete(below.lines[1].get_ydata(), 3), -result.residuals)
    assert (above.get_ylabel(), below.get_xlabel()) == ("$mV", "time")


@pytest.mark.parametrize(
    "model",
    [lambda t, **p: decay(T, **p), lambda t, **p: decay(np.arange(len(t)) * T[1], **p)],
    ids=["its own data", "step by step"],
)
def test_a_model_that_cannot_fill_in_is_drawn_at_the_data(model):
    np.testing.assert_array_equal(drawn(fit(model))[0].lines[1].get_xdata(), T)


@pytest.mark.parametrize(
    ("model", "xdata", "ydata", "series"),
    [
        (lambda t, **p: decay(t, **p) * (1 + 2j), T, Y * (1 + 2j), 2),
        (lambda t, **p: np.outer(decay(t, **p), [1, 2, 3]), T, np.outer(Y, [1, 2, 3]), 3),
        (lambda t, **p: np.outer([1, 2], decay(t, **p)), T, np.outer([1, 2], Y), 2),
        (lambda t, **p: decay(t["t"], **p), {"t": T}, Y, 1),
        (decay, T.reshape(5, 8), Y.reshape(5, 8), 1),
        (lambda t, **p: decay(T, **p), np.datetime64("2020-01-01") + np.arange(40), Y, 1),
    ],
    ids=["complex", "columns", "rows", "dict", "image", "dates"],
)
def test_other_data(model, xdata, ydata, series):
    result = fit(model, xdata, ydata)
    misses = [line.get_ydata() for line in drawn(result)[1].lines[1:]]
    assert len(misses) == series
    assert np.square(misses).sum() == pytest.approx(result.fun)


def test_least_squares_has_only_residuals_and_minimize_none():
    result = essaim.least_squares(lambda **p: decay(T, **p) - Y, BOUNDS, **SMALL)
    (ax,) = drawn(result)
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), result.residuals)
    with pytest.raises(TypeError, match=r"essaim\.fit"):
        plot.fit(essaim.minimize(sum, [(0, 1)], max_evals=5))


def test_each_minimum_is_a_step_as_long_as_its_count():
    result = essaim.minimize(lambda x: (x[0] ** 2 - 1) ** 2 + x[0] / 4, [(-2, 2)], seed=1)
    steps = [line.get_ydata().tolist() for line in plot.minima(result, ax=detached_axes()).lines]
    assert steps == [[minimum.fun] * minimum.count for minimum in result.minima]
    with pytest.raises(ValueError, match="no minima"):
        plot.minima(essaim.minimize(lambda x: np.nan, [(0, 1)], max_evals=5))
