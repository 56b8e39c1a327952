"""Finding the least sum of squares, through every way of calling."""

from concurrent.futures import ThreadPoolExecutor

import essaim
import numba
import numpy as np
import pytest
from fitting.models import BOUNDS, SMALL, TRUTH, T, Y, assert_same_fit, decay, fit, rational
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize
from solve.support import assert_same


def by_columns(t, size, rate, floor):
    return rational(t, size[:, None], rate[:, None], floor[:, None])


def test_every_way_of_calling_gives_the_same_run():
    options = {"batch_size": 1, "loss": "soft_l1"}
    expected = fit(rational, **options)
    with ThreadPoolExecutor(2) as executor:
        for model, way in [
            (rational, {"bounds": list(BOUNDS.values())}),
            (numba.njit(rational), {}),
            (numba.njit(rational), {"workers": 2}),
            (by_columns, {"vectorized": True}),
            (by_columns, {"vectorized": True, "workers": executor}),
            (rational, {"workers": 2}),
        ]:
            result = fit(model, **options, **way)
            assert_same(result, expected)
            np.testing.assert_array_equal(result.jac, expected.jac)
            np.testing.assert_array_equal(result.predict(T), expected.predict(T))


def test_a_broken_fit_resumes_to_the_same_answer(tmp_path):
    calls = []

    def model(t, **params):
        calls.append(params)
        if len(calls) in (3, 30, 100):
            raise KeyboardInterrupt
        return decay(t, **params)

    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            fit(model, checkpoint=tmp_path / "fit", verify_checkpoint=False)
    result = fit(model, checkpoint=tmp_path / "fit", verify_checkpoint=False)
    assert_same(result, fit())
    assert len(calls) == result.nfev + 3
    assert_same_fit(fit(checkpoint=tmp_path / "fit"), result, rtol=0)
    for other in ({"ydata": Y + 0.01}, {"loss": "huber"}):
        with pytest.raises(ValueError, match="checkpoint"):
            fit(checkpoint=tmp_path / "fit", **other)


@pytest.mark.parametrize(
    "bounds", [BOUNDS, None, {"size": (0, None), "rate": None, "floor": (-2, 2)}]
)
def test_a_local_fit_takes_about_scipys_evaluations(bounds):
    start = {"size": 2.5, "rate": 0.8, "floor": 0.6}
    result = essaim.fit(decay, T, Y, bounds, x0=start, restarts=False)
    assert_same_fit(result, fit())
    assert result.success
    assert result.nfev <= 35


def test_a_curved_valley_is_followed_to_an_exact_zero():
    def rosenbrock(x):
        return np.concatenate([10 * (x[1:] - x[:-1] ** 2), 1 - x[:-1]])

    result = essaim.least_squares(rosenbrock, x0=[-1.2, 1], restarts=False)
    assert result.x == pytest.approx([1, 1], abs=1e-12)
    assert result.nfev < 80


def test_large_residuals_do_not_slow_it_down():
    """Brown and Dennis's function, on which Gauss-Newton alone takes hundreds of iterations."""
    t = np.arange(1, 21) / 5

    def residuals(x):
        return (x[0] + t * x[1] - np.exp(t)) ** 2 + (x[2] + x[3] * np.sin(t) - np.cos(t)) ** 2

    result = essaim.least_squares(residuals, [(-50, 50)] * 4, x0=[25, 5, -5, -1], restarts=False)
    assert result.fun == pytest.approx(85822.2016, abs=1e-3)
    assert result.nfev < 200


def test_the_global_fit_is_found_with_no_start():
    t = np.sort(np.random.default_rng(4).uniform(0, 20, 80))

    def model(t, size, centre, width, swing, frequency, phase):
        peak = size * np.exp(-(((t - centre) / width) ** 2))
        return peak + swing * np.sin(frequency * t + phase)

    y = model(t, 5, 13, 0.8, 1, 7.3, 2) + np.random.default_rng(5).normal(0, 0.05, 80)
    bounds = [(0, 100), (0, 20), (0.01, 20), (0, 100), (0.1, 20), (0, 2 * np.pi)]
    options = {"max_evals": 6000, "target": 0.3}
    assert sum(essaim.fit(model, t, y, bounds, seed=s, **options).success for s in range(10)) >= 9


@pytest.mark.parametrize("keep_feasible", [False, True])
def test_a_constrained_fit_is_slsqps(keep_feasible):
    def model(t, size, rate, floor):
        assert size * rate <= 1.8 or not keep_feasible
        return decay(t, size, rate, floor)

    limit = optimize.NonlinearConstraint(lambda x: x[0] * x[1], 0, 1.8, keep_feasible=keep_feasible)
    result = fit(model, bounds=list(BOUNDS.values()), constraints=limit, max_evals=600)
    limit.keep_feasible = False
    expected = optimize.minimize(
        lambda x: ((decay(T, *x) - Y) ** 2).sum(),
        TRUTH,
        method="SLSQP",
        constraints=limit,
        tol=1e-14,
    )
    assert result.success
    assert result.fun == pytest.approx(expected.fun, rel=1e-7)
    assert np.isfinite(result.stderr).all()


def test_integers_move_with_the_reals():
    def model(t, count, share, power):
        return count * share * t**power + count * np.exp(-t)

    y = model(T, 4321, 0.03, 2) + np.random.default_rng(6).normal(0, 0.05, 40)
    bounds = {"count": (1, 10**5), "share": (0, 1), "power": (0, 4)}
    result = fit(model, T, y, bounds, integrality=["count", "power"], max_evals=1000)
    assert result.params == {"count": 4321, "share": pytest.approx(0.03, rel=1e-4), "power": 2}
    whole = essaim.least_squares(lambda x: x - [3.2, 7.9], [(0, 50)] * 2, integrality=True, seed=1)
    assert whole.x.tolist() == [3, 8]


def test_a_model_that_fails_in_part_of_the_box():
    def model(t, size, rate, floor):
        return decay(t, size, rate, floor) * (1 if 0.4 < rate < 0.714 else np.nan)

    assert_same_fit(fit(model, max_evals=1000), fit())
    failed = fit(lambda t, **params: t * np.nan)
    assert not failed.success
    assert "no errors" in repr(failed)


@pytest.mark.parametrize(
    "options", [{"method": "abc"}, {"variant": "classic"}, {"refine": False}], ids=str
)
def test_the_engines_fit_too(options):
    assert_same_fit(fit(max_evals=5000, **options), fit(), rtol=1e-3)


def test_a_fit_that_is_stopped_early_has_its_errors():
    with ThreadPoolExecutor(2) as executor:
        for options in ({}, {"workers": executor}):
            result = fit(callback=lambda result: result.fun < 0.1, **options)
            assert result.nfev < SMALL["max_evals"] / 2
            assert result.stderr == pytest.approx(fit().stderr, rel=0.5)


def test_a_vectorised_model_is_never_asked_for_a_huge_batch():
    t, sizes = np.linspace(0, 1, 400_000), []

    def model(t, slope):
        sizes.append(len(slope))
        return slope[:, None] * t

    result = fit(
        model, t, 2 * t, {"slope": (0, 9)}, vectorized=True, variant="classic", max_evals=20
    )
    assert (max(sizes), sum(sizes)) == (2, result.nfev)


@pytest.mark.parametrize("batch_size", [2, 7, 40])
def test_lanes_share_the_workers_and_give_one_answer(batch_size):
    options = {
        "batch_size": batch_size,
        "max_evals": None,
        "x0": [9, 4, -1],
        "keep_evaluations": True,
    }
    expected = fit(rational, **options)
    assert_same_fit(expected, fit(rational))
    assert expected.evaluations.x[0].tolist() == options["x0"]
    assert expected.nfev < 5000
    assert_same(fit(by_columns, vectorized=True, **options), expected)
    with ThreadPoolExecutor(3) as executor:
        assert_same(fit(rational, workers=executor, **options), expected)


def test_it_ends_once_its_starts_agree_and_lists_the_minima():
    result = fit(max_evals=None)
    assert result.nfev < 1500
    assert result.minima[0].count >= 8
    assert f"{result.minima[0].count} of {result.starts} starts agreed" in repr(result)
    wells = essaim.least_squares(lambda x: [x[0] ** 2 - 1, 0.1 * (x[0] - 2)], [(-3, 3)], seed=1)
    assert [minimum.x.round(1).item() for minimum in wells.minima] == [1, -1]


@pytest.mark.parametrize("bounds", [None, [(0, None)] * 3, [(-1e30, 1e30)] * 3], ids=str)
def test_a_guess_far_from_the_answers_scale_will_do(bounds):
    result = fit(xdata=T * 1e-3, ydata=Y * 1e5, bounds=bounds, x0=[1, 1, 1], max_evals=3000)
    np.testing.assert_allclose(result.x, fit().x * [1e5, 1e3, 1e5], rtol=1e-5)


RANGES = [
    (0, 10),
    (1e-6, 1e4),
    (-3, 3),
    (-1e30, 1e30),
    (0, None),
    (None, None),
    (1, 1),
    (1, 1 + 1e-15),
]
LIMITS = [
    optimize.LinearConstraint([1, 1, 1], ub=3.5),
    optimize.LinearConstraint([1, -1, 0], 0.5, 0.5),
    optimize.NonlinearConstraint(lambda x: x[0] * x[1], -np.inf, 0.9, keep_feasible=True),
    optimize.NonlinearConstraint(lambda x: np.inf if x[0] > 2 else x[1], 0.5, np.inf),
]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    bounds=st.lists(st.sampled_from(RANGES), min_size=3, max_size=3),
    fault=st.sampled_from(["none", "noise", "hole", "steps", "flat"]),
    options=st.fixed_dictionaries(
        {"seed": st.integers(0, 99), "max_evals": st.integers(1, 1500)},
        optional={
            "integrality": st.lists(st.booleans(), min_size=3, max_size=3),
            "constraints": st.lists(st.sampled_from(LIMITS), max_size=2),
            "batch_size": st.integers(1, 12),
            "restarts": st.booleans(),
            "loss": st.sampled_from(["huber", "arctan"]),
        },
    ),
)
def test_any_fit_keeps_its_promises(bounds, fault, options):
    calls, random = [], np.random.default_rng(0)

    def residuals(x):
        calls.append(x)
        values = decay(T, *x) - Y
        if fault == "noise":
            return values + random.normal(0, 0.01, 40)
        if fault == "hole" and x[0] > 2.5:
            return values * np.nan
        return {"steps": values.round(1), "flat": Y}.get(fault, values)

    result = essaim.least_squares(residuals, bounds, x0=[1, 1, 1], **options)
    assert result.nfev == len(calls) <= options["max_evals"]
    low, high = np.nan_to_num(np.array(bounds, float), nan=np.inf).T
    assert all(((np.where(low == np.inf, -np.inf, low) <= x) & (x <= high)).all() for x in calls)
    assert not (result.stderr < 0).any()
    assert str(result.nfev) in repr(result)
    if fault != "noise" and "loss" not in options and len(result.residuals):
        assert result.fun == pytest.approx(result.residuals @ result.residuals)


@pytest.mark.parametrize("bounds", [None, (0, 10)])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_number_of_named_starts_is_not_that_of_the_parameters(bounds, count):
    starts = [{"rate": 1, "size": 1 + place} for place in range(count)]
    for x0 in (starts, starts[0]):
        result = fit(lambda t, size, rate: size * t**rate, T, 2 * T**0.5, bounds, x0=x0)
        assert result.params == pytest.approx({"size": 2, "rate": 0.5})
