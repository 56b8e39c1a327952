"""Data and bounds as users have them."""

import essaim
import numpy as np
import pandas as pd
import pytest
from fitting.models import BOUNDS, SMALL, TRUTH, T, Y, assert_same_fit, decay, fit
from scipy import optimize

GAPS = np.arange(40) % 9 == 4
PAIRS = list(BOUNDS.values())
LOWS, HIGHS = map(list, zip(*PAIRS, strict=True))


def gappy(values, filler=np.nan):
    return np.where(GAPS, filler, values)


@pytest.mark.parametrize(
    "form",
    [
        list,
        tuple,
        lambda v: pd.Series(v, index=range(40, 0, -1)),
        np.ma.array,
        lambda v: v[:, None],
    ],
    ids=["list", "tuple", "series", "masked", "column"],
)
def test_forms_of_data(form):
    assert_same_fit(fit(xdata=form(T), ydata=form(Y)), fit())
    assert_same_fit(fit(ydata=form(Y), sigma=form(np.ones(40))), fit())


@pytest.mark.parametrize(
    "data",
    [
        {"ydata": gappy(Y)},
        {"ydata": [None if gap else y for gap, y in zip(GAPS, Y, strict=True)]},
        {"ydata": pd.Series(gappy(Y)).astype("Float64")},
        {"ydata": np.ma.array(gappy(Y, 99), mask=GAPS)},
        {"xdata": np.ma.array(gappy(T, 99), mask=GAPS)},
        {"xdata": gappy(T), "ydata": gappy(Y), "sigma": gappy(1.0, 0)},
        {"sigma": gappy(1.0, np.inf)},
        {"sigma": np.ma.array(gappy(1.0, 0), mask=GAPS)},
        {"ydata": gappy(Y), "sigma": np.eye(40)},
    ],
    ids=lambda data: "-".join(f"{name}:{type(value).__name__}" for name, value in data.items()),
)
def test_missing_data_are_left_out_and_counted(data):
    result = fit(**data)
    assert_same_fit(result, fit(xdata=T[~GAPS], ydata=Y[~GAPS]))
    assert result.residuals.shape == (36,)
    assert result.warnings == ["Left out as NaN or masked: 4 of the data."]


def test_xdata_goes_to_the_model_as_it_is():
    for xdata in ({"t": T}, pd.DataFrame({"t": T})):
        assert_same_fit(fit(lambda x, **p: decay(x["t"], **p), xdata), fit())
    mended = fit(lambda t, **p: decay(np.where(np.isnan(t), T, t), **p), gappy(T))
    assert_same_fit(mended, fit())
    assert_same_fit(fit(lambda t, unit, **p: decay(t * unit, **p), T / 2, args=(2,)), fit())


def test_data_of_any_shape():
    assert_same_fit(fit(xdata=T.reshape(5, 4, 2), ydata=Y.reshape(5, 4, 2)), fit())
    assert_same_fit(fit(xdata=T.reshape(8, 5).T, ydata=Y.reshape(8, 5).T), fit())
    assert fit(lambda t, level: level, bounds=[(0, 9)]).x == pytest.approx(Y.mean())


def test_complex_data_count_as_their_two_parts():
    def wave(t, size, rate, floor):
        return size * np.exp((2j - rate) * t) + floor

    def parts(values):
        return np.concatenate([values.real, values.imag])

    z = wave(T, *TRUTH) + np.random.default_rng(3).normal(0, 0.05, (40, 2)) @ [1, 1j]
    for sigma, as_parts in [(None, None), (1 + 2j, np.repeat([1, 2], 40))]:
        expected = fit(lambda t, **p: parts(wave(t, **p)), ydata=parts(z), sigma=as_parts)
        assert_same_fit(fit(wave, ydata=z, sigma=sigma), expected)
    direct = essaim.least_squares(lambda **p: wave(T, **p) - z, BOUNDS, **SMALL)
    assert_same_fit(direct, fit(wave, ydata=z))


@pytest.mark.parametrize(
    "bounds",
    [PAIRS, np.array(PAIRS), (LOWS, HIGHS), (-2, [10, 5, 2]), (-2, 10), optimize.Bounds(-2, 10)],
    ids=str,
)
def test_forms_of_bounds(bounds):
    result = fit(bounds=bounds, max_evals=1000)
    assert_same_fit(result, fit())
    assert list(result.params) == list(BOUNDS)


def test_parameters_by_position_take_their_names_from_the_model():
    result = fit(lambda t, size, *p: decay(t, size, *p), bounds=PAIRS, x0={"size": 1})
    assert list(result.params) == ["size", "p0", "p1"]
    result = fit(lambda t, size, rate, floor=0.5: decay(t, size, rate, floor), bounds=PAIRS[:2])
    assert list(result.params) == ["size", "rate"]


def two(t, size, rate):
    return decay(t, size, rate, 0.5)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        ({"xdata": T[:-1]}, r"shape \(39,\), but ydata has shape \(40,\)"),
        ({"xdata": T.reshape(8, 5), "ydata": Y.reshape(5, 8)}, r"shape \(8, 5\)"),
        ({"xdata": gappy(T)}, "xdata is NaN at index 4"),
        ({"ydata": gappy(Y, np.inf)}, "infinite at index 4"),
        ({"ydata": Y * np.nan}, "no values"),
        ({"xdata": [], "ydata": []}, "no values"),
        ({"ydata": ["1.5"] * 40}, "ydata must be an array of numbers"),
        ({"sigma": gappy(1.0, 0)}, "sigma must be above zero, but is 0.0 at index 4"),
        ({"sigma": gappy(1.0)}, "sigma must be above zero, but is nan"),
        ({"sigma": -1}, "sigma must be above zero"),
        ({"sigma": np.ones(39)}, r"sigma has shape \(39,\)"),
        ({"sigma": np.ones((40, 40))}, "positive definite"),
        ({"model": lambda t, **p: None}, "not None"),
        ({"model": lambda t, **p: t * 1j}, "complex"),
        ({"bounds": BOUNDS | {"rat": (0, 1)}}, "no parameter 'rat'; did you mean 'rate'"),
        ({"bounds": {"size": (0, 1), "rate": (0, 1)}}, "'floor' is not in bounds"),
        ({"bounds": PAIRS[1:] + PAIRS}, "but bounds has 5"),
        ({"bounds": None}, "needs bounds or x0"),
        ({"bounds": (LOWS, HIGHS[:2])}, "3 lows and 2 highs"),
        ({"model": two, "bounds": ([0, 0], [5, 10])}, r"\(lows, highs\)"),
        ({"model": two, "bounds": ((0, 1), (5, 10))}, r"\(lows, highs\)"),
        ({"model": two, "bounds": [(0, 0), (5, 10)]}, r"\(lows, highs\)"),
        ({"model": two, "bounds": (1, 2)}, "pair for each"),
        ({"loss": "l1"}, "'soft_l1'"),
        ({"f_scale": 0}, "f_scale"),
        ({"maximize": True}, "maximize"),
        ({"p0": TRUTH}, "did you mean 'x0'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named_by_the_first_call(call, named):
    with pytest.raises((TypeError, ValueError), match=named) as caught:
        fit(**call)
    assert (
        getattr(caught.value, "partial_result", None) is None
        or not caught.value.partial_result.nfev
    )


def test_residuals_that_change_length_are_refused():
    with pytest.raises(ValueError, match=r"\d+ residuals at one point and \d+ at another"):
        essaim.least_squares(lambda x: (Y - x[0])[x[0] < Y], [(0, 3)], **SMALL)


@pytest.mark.parametrize("vectorized", [False, True])
def test_residuals_returned_to_minimize_point_to_least_squares(vectorized):
    with pytest.raises((TypeError, ValueError), match=r"essaim\.least_squares"):
        essaim.minimize(lambda x: x - Y, [(0, 3)], vectorized=vectorized)


@pytest.mark.parametrize("count", [2, 96, 97, 250])
def test_correlated_errors_are_whitened_at_any_size(count):
    random = np.random.default_rng(count)
    mixing = random.normal(size=(count, 2 * count))
    sigma, t, y = mixing @ mixing.T, *random.normal(size=(2, count))
    result = essaim.fit(lambda t, slope: slope * t, t, y, x0=[1], sigma=sigma, restarts=False)
    whitened = np.linalg.solve(np.linalg.cholesky(sigma), result.x * t - y)
    np.testing.assert_allclose(result.residuals, whitened, atol=1e-12)
    sigma[-1, 0] += 0.1
    with pytest.raises(ValueError, match="symmetric"):
        essaim.fit(lambda t, slope: slope * t, t, y, x0=[1], sigma=sigma)
