"""What a fit says when its answer is not the only one, or when it has none."""

import io
import math
import time
from concurrent.futures import ThreadPoolExecutor

import essaim
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

T = np.linspace(0, 24, 50)
NOISE = np.random.default_rng(0).normal(0, 0.05, len(T))
BOUNDS = {"size": (0, 10), "rate": (0, 100)}


def decay(t, size, rate):
    return size * np.exp(-rate * t)


def dose(t, size, uptake, loss):
    return size * uptake / (uptake - loss) * (np.exp(-loss * t) - np.exp(-uptake * t))


Y = decay(T, 2, 0.3) + NOISE


@pytest.mark.parametrize("noise", [NOISE, 0], ids=["noisy", "exact"])
def test_a_second_minimum_that_fits_as_well_is_named(noise):
    y, bounds = dose(T, 10, 1.2, 0.15) + noise, [(0, 1000), (0, 100), (0, 100)]
    result = essaim.fit(dose, T, y, bounds, max_evals=3000, seed=1)
    (warning,) = [it for it in result.warnings if "Another minimum" in it]
    assert f"size = {result.minima[1].x[0]:.6g}" in warning
    assert warning in repr(result)
    chosen = essaim.fit(dose, T, y, [(0, 1000), (0.5, 100), (0, 0.5)], seed=1)
    assert not chosen.warnings


def test_terms_that_swap_places_are_no_rivals():
    def both(t, a, k, b, m):
        return decay(t, a, k) + decay(t, b, m)

    y = both(T, 5, 1, 3, 0.1) + NOISE
    result = essaim.fit(both, T, y, [(0, 10)] * 4, max_evals=4000, seed=1)
    assert result.minima[1].fun == pytest.approx(result.fun)
    assert not result.warnings


def test_starts_along_a_level_valley_agree_on_the_value():
    result = essaim.fit(lambda t, a, b, k: decay(t, a * b, k), T, Y, [(0, 10)] * 3, seed=1)
    assert "more on its value" in repr(result)
    assert not any("Another minimum" in it for it in result.warnings)


@pytest.mark.parametrize("is_pooled", [False, True])
def test_the_residual_that_spoils_a_search_is_named(is_pooled):
    y, calls = np.where(np.arange(50) == 7, np.nan, Y), []

    def residuals(**params):
        calls.append(params)
        return decay(T, **params) - y

    with ThreadPoolExecutor(2) as pool:
        options = {"max_evals": 200, "keep_evaluations": True, "workers": pool if is_pooled else 1}
        result = essaim.least_squares(residuals, BOUNDS, seed=1, **options)
    assert not result.success
    assert "1 of the 50 residuals failed (NaN or infinite), first at index 7" in result.message
    assert result.nfev == len(calls) == len(result.evaluations.fun) <= 200


@pytest.mark.parametrize("is_data", [True, False])
def test_a_slow_search_names_a_nan_early_unless_it_moves(is_data, monkeypatch, recwarn):
    def residuals(size, rate):
        time.sleep(0.002)
        return np.where(np.arange(len(T)) == (7 if is_data else int(rate) % 50), np.nan, size)

    monkeypatch.setattr("essaim.objectives.residuals._SUSPECT_SECONDS", 0)
    result = essaim.least_squares(residuals, BOUNDS, seed=1, max_evals=120)
    assert result.nfev > 100
    assert ["first at index 7" in str(it.message) for it in recwarn] == [True] * is_data


def test_the_datum_at_which_a_model_always_fails_is_named():
    y = np.where(T == 0, np.nan, Y)
    result = essaim.fit(lambda t, a: a * np.log(abs(t - T[9])), T, y, [(1, 2)], seed=1)
    assert "1 of the 50 model's values failed (NaN or infinite), first at index 9" in result.message


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bounds": [1, 1]}, "pass them as x0"),
        ({"bounds": np.ones(2)}, "pass them as x0"),
        ({"bounds": None, "p0": [1, 1]}, "did you mean 'x0'"),
        ({"bounds": {"size": (0, 9), "rate": (0, None)}}, "'rate' lacks a finite bound"),
        ({"ydata": pd.Series([*Y[:3], "n.d.", *Y[4:]])}, "'n.d.' at index 3"),
        ({"ydata": [*Y[:3], "<0.1", *Y[4:]]}, "'<0.1' at index 3"),
        ({"xdata": pd.Series(T.astype(str))}, "xdata holds text"),
    ],
)
def test_an_error_names_its_cause(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        essaim.fit(decay, **{"xdata": T, "ydata": Y, "bounds": BOUNDS, **changes})


def test_an_overflow_in_math_comes_with_advice():
    def growth(t, size, rate):
        return [size * math.exp(rate * moment) for moment in t]

    with pytest.raises(OverflowError, match="return NaN") as caught:
        essaim.fit(growth, T, Y, BOUNDS, seed=1)
    assert hasattr(caught.value, "partial_result")


def test_column_names_with_dollar_signs_are_drawn_as_typed():
    x, y = pd.Series(T, name="from $a_$ <b>"), pd.Series(Y, name=r"$\foo$ < 5")
    figure = Figure(layout="constrained")
    essaim.plot.fit(essaim.fit(decay, x, y, BOUNDS, seed=1), ax=figure.add_subplot())
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert (figure.axes[1].get_xlabel(), figure.axes[0].get_ylabel()) == (x.name, y.name)
