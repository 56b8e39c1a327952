"""The covariance of a fit, and what the result says where there is none."""

import essaim
import numpy as np
import pytest
from fitting.models import BOUNDS, SMALL, TRUTH, T, Y, assert_same_fit, decay, fit
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

TIGHT = {"ftol": 1e-14, "xtol": 1e-14, "gtol": 1e-14}
SIGMAS = {
    "none": None,
    "number": 0.05,
    "each": 0.02 + 0.01 * T,
    "matrix": 0.0025 * 0.6 ** abs(np.subtract.outer(T, T)),
}


def assert_as_scipy(result, x, covariance):
    errors = np.sqrt(covariance.diagonal())
    np.testing.assert_allclose((result.x - x) / errors, 0, atol=1e-3)
    np.testing.assert_allclose(result.stderr, errors, rtol=5e-4)
    np.testing.assert_allclose(result.correlation, covariance / np.outer(errors, errors), atol=5e-4)


@pytest.mark.parametrize("sigma", SIGMAS)
@pytest.mark.parametrize("absolute_sigma", [False, True])
def test_the_errors_are_those_of_curve_fit(sigma, absolute_sigma):
    options = {"sigma": SIGMAS[sigma], "absolute_sigma": absolute_sigma}
    result = fit(**options)
    if sigma == "number":  # The oldest SciPy takes none.
        options["sigma"] = np.full(len(T), options["sigma"])
    assert_as_scipy(result, *optimize.curve_fit(decay, T, Y, TRUTH, **options, **TIGHT))
    assert result.fun == pytest.approx(result.residuals @ result.residuals)
    assert (result.jac.shape, result.dof, result.warnings) == ((40, 3), 37, [])


@pytest.mark.parametrize("loss", ["soft_l1", "huber", "cauchy", "arctan"])
def test_a_robust_loss_is_scipys(loss):
    spoilt, options = Y + 2 * (np.arange(40) % 13 == 5), {"loss": loss, "f_scale": 0.1}
    result = fit(ydata=spoilt, max_evals=1000, **options)
    scipy = optimize.least_squares(lambda p: decay(T, *p) - spoilt, TRUTH, **options, **TIGHT)
    assert result.fun == pytest.approx(2 * scipy.cost, rel=1e-8)
    np.testing.assert_allclose(result.residuals, scipy.fun, atol=1e-4)
    options |= {"method": "trf", **TIGHT}
    assert_as_scipy(result, *optimize.curve_fit(decay, T, spoilt, TRUTH, **options))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(-12, 12), st.integers(-9, 9), st.integers(1, 4))
def test_a_linear_model_has_its_exact_covariance_in_any_units(seed, size, unit, dim):
    random = np.random.default_rng(seed)
    units = 10.0 ** (unit * random.random(dim))
    design = random.normal(size=(12, dim)) / units * 10.0**size
    y = design @ (units * random.normal(size=dim)) + 0.1 * 10.0**size * random.normal(size=12)
    bounds = [(-50 * each, 50 * each) for each in units]
    result = essaim.least_squares(lambda x: design @ x - y, bounds, seed=seed, max_evals=100 * dim)
    inverse = np.linalg.pinv(design * units) * units[:, np.newaxis]
    variance = ((design @ (inverse @ y) - y) ** 2).sum() / (12 - dim)
    assert_as_scipy(result, inverse @ y, variance * inverse @ inverse.T)


def test_a_parameter_at_zero_or_far_from_it_has_its_error():
    t, noise = np.linspace(-3, 3, 41), np.random.default_rng(1).normal(0, 0.01, 41)

    def peak(t, centre, floor):
        return np.exp(-((t - centre) ** 2)) + floor

    options = {"sigma": np.full(len(t), 0.01), "absolute_sigma": True}
    exact = fit(peak, t, peak(t, 0, 0), [(-2, 2), (-1, 1)], **options)
    _, covariance = optimize.curve_fit(peak, t, peak(t, 1e-3, 1), [1e-3, 1], **options)
    np.testing.assert_allclose(exact.stderr, np.sqrt(covariance.diagonal()), rtol=1e-3)
    near = fit(peak, t, peak(t, 0, 0) + noise, [(-2, 2), (-1, 1)])
    far = fit(peak, t + 1.7e9, peak(t, 0, 0) + noise, [(1.7e9 - 2, 1.7e9 + 2), (-1, 1)])
    np.testing.assert_allclose(far.stderr, near.stderr, rtol=1e-3)


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize(
    ("model", "lost"),
    [
        (lambda t, a, b, rate: a * b * np.exp(-rate * t), "ab"),
        (lambda t, a, b, rate: np.exp(a + b - rate * t), "ab"),
        (lambda t, a, b, rate: a * np.exp(-rate * t), "b"),
    ],
    ids=["product", "sum", "unused"],
)
def test_what_the_data_cannot_fix_is_named_and_spares_the_rest(model, lost, noise):
    y = 3 * np.exp(-0.7 * T) + np.random.default_rng(1).normal(0, noise, 40)
    options = {"sigma": 0.05, "absolute_sigma": True}
    result = fit(model, T, y, [(0.1, 5)] * 3, **options)
    assert [name for name, error in zip("ab", result.stderr, strict=False) if error == np.inf] == [
        *lost
    ]
    assert result.warnings == [f"{name} is not determined by the data." for name in lost]
    plain = fit(lambda t, a, rate: a * np.exp(-rate * t), T, y, [(0.1, 5)] * 2, **options)
    assert result.stderr[2] == pytest.approx(plain.stderr[1], rel=1e-3)
    np.testing.assert_allclose(result.predict_stderr(T), plain.predict_stderr(T), rtol=1e-3)
    assert np.isinf(fit(model, T, y, [(0.1, 5)] * 3).stderr[1])


def test_a_parameter_on_a_bound_has_no_error_bar_and_none_is_tried_beyond():
    floors = []

    def model(t, size, rate, floor):
        floors.append(floor)
        return decay(t, size, rate, floor)

    result = fit(model, bounds=BOUNDS | {"floor": (0.6, 2)})
    assert result.params["floor"] == min(floors) == 0.6
    assert np.isinf(result.stderr).tolist() == [False, False, True]
    assert result.warnings == ["floor is on its lower bound."]
    assert result.nfev == len(floors) <= SMALL["max_evals"]


def test_an_error_as_large_as_its_value_is_pointed_out():
    bounds = {"size": (0, 1e3), "rate": (0, 5), "floor": (-1e3, 1e3)}
    result = fit(xdata=T[:4], ydata=[3.5, 3.2, 2.8, 2.6], bounds=bounds, max_evals=2000)
    assert result.stderr[1] > result.x[1] / 2
    assert "rate is poorly determined." in result.warnings


def test_fixed_and_integer_parameters_are_held():
    expected = fit(lambda t, rate: decay(t, 3, rate, 0.5), bounds=[(0, 5)])
    result = fit(bounds=BOUNDS | {"floor": (0.5, 0.5)}, integrality=["size"])
    assert result.params == {"size": 3, "rate": pytest.approx(expected.x[0]), "floor": 0.5}
    np.testing.assert_allclose(result.stderr, [np.nan, expected.stderr[0], 0], rtol=1e-5)
    assert result.warnings == []


def test_an_equality_constraint_takes_away_a_degree_of_freedom():
    result = fit(constraints=optimize.LinearConstraint([1, 0, 1], 3.4, 3.4), max_evals=1000)
    expected = fit(lambda t, size, rate: decay(t, size, rate, 3.4 - size), bounds=[(0, 10), (0, 5)])
    np.testing.assert_allclose(result.x[:2], expected.x, rtol=1e-4)
    np.testing.assert_allclose(result.stderr, expected.stderr[[0, 1, 0]], rtol=1e-4)


def test_an_active_inequality_is_pointed_out():
    for most, count in [(1.8, 1), (9, 0)]:
        limit = {"type": "ineq", "fun": lambda size, rate, floor, most=most: most - size * rate}
        result = fit(constraints=limit, max_evals=1500)
        assert result.success
        assert sum("constraint is active" in warning for warning in result.warnings) == count


def test_as_many_parameters_as_data_have_errors_only_from_sigma():
    data = {"xdata": T[::15], "ydata": Y[::15]}
    assert np.isinf(fit(**data).stderr).all()
    assert any("no more data" in warning for warning in fit(**data).warnings)
    assert np.isfinite(fit(**data, sigma=0.05, absolute_sigma=True).stderr).all()


@pytest.mark.parametrize("kind", ["random", "ripple", "single precision"])
def test_a_rough_model_has_about_the_errors_of_the_smooth_one(kind):
    random = np.random.default_rng(2)

    def model(t, size, rate, floor):
        clean = decay(t, size, rate, floor)
        if kind == "random":
            return clean + random.normal(0, 1e-4, len(t))
        return clean + 1e-5 * np.sin(1e9 * clean) if kind == "ripple" else clean.astype(np.float32)

    assert_same_fit(fit(model, max_evals=1000), fit(), rtol=0.02)


@pytest.mark.parametrize("max_evals", [1, 2, 13, 14, 15, 40])
def test_the_jacobian_is_within_the_budget(max_evals):
    calls = []
    result = fit(
        lambda t, *p: calls.append(p) or decay(t, *p),
        bounds=[*BOUNDS.values()],
        max_evals=max_evals,
    )
    assert result.nfev == len(calls) <= max_evals
    assert np.isnan(result.stderr).all() == (max_evals < 14) == ("no errors" in repr(result))


def test_the_band_is_the_covariance_carried_through_the_model():
    result = fit()
    expected = np.sqrt(np.einsum("ni,ij,nj->n", result.jac, result.covariance, result.jac))
    np.testing.assert_allclose(result.predict_stderr(T), expected, rtol=1e-4)
    np.testing.assert_allclose(result.predict(T.tolist()) - Y, result.residuals, atol=1e-15)


def test_the_table_shows_names_as_text():
    name = "<b>$rate$"
    result = essaim.least_squares(
        lambda **p: decay(T, 3, p[name], 0.5) - Y, {name: (0, 5)}, **SMALL
    )
    value, error = repr(result).splitlines()[1].removeprefix(name).split()[:3:2]
    assert float(error) == pytest.approx(result.stderr[0], rel=0.05)
    assert float(value) == pytest.approx(result.x[0], abs=result.stderr[0] / 10)
    assert "&lt;b&gt;$rate$" in result._repr_html_()
    assert "<b>" not in result._repr_html_()
