"""Curve fits with known answers, on the boxes of a user who does not know the answer.

An instance draws the truth, the sample times, the noise and the box. The noise is made orthogonal
to the Jacobian at the truth, which is then a stationary point of the sum of squares; a local
least-squares solve from there gives the value to reach.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import least_squares

from suites.curves import Term, curve, misfit
from suites.task import Floats, Task, stream

Parameter = Callable[[np.random.Generator], tuple[float, float, float]]
"""Draws a true value, and its lower and upper bounds."""


def positive(typical: float, above: float = 3, signed: bool = False) -> Parameter:
    """Bounded from 0, or over decades, or (if `signed`) on both sides of 0."""

    def draw(rng: np.random.Generator) -> tuple[float, float, float]:
        truth = typical * rng.uniform(0.75, 1.3)
        lows = [0.0, truth / 10 ** rng.uniform(1, 4), -truth * 10 ** rng.uniform(0, 2)]
        return truth, lows[rng.integers(2 + signed)], truth * 10 ** rng.uniform(above / 4, above)

    return draw


def size(typical: float) -> Parameter:
    """An amplitude, whose sign the user may not know."""
    return positive(typical, above=2, signed=True)


def rate(typical: float) -> Parameter:
    """A frequency, or an exponent: known to within a decade or so from above."""
    return positive(typical, above=1.2)


def offset(typical: float) -> Parameter:
    """Of either sign."""

    def draw(rng: np.random.Generator) -> tuple[float, float, float]:
        below, above = abs(typical) * 10 ** rng.uniform(0.5, 3, 2)
        return typical * rng.uniform(0.75, 1.3), -below, above

    return draw


def within(typical: float, low: float, high: float) -> Parameter:
    """A place in a range that the data show."""
    return lambda rng: (typical + (high - low) * rng.uniform(-0.015, 0.015), low, high)


def phase(rng: np.random.Generator) -> tuple[float, float, float]:
    low = rng.choice([0, -np.pi])
    return low + rng.uniform(0.2, 6.1), low, low + 2 * np.pi


@dataclass(frozen=True)
class Model:
    """`relative` data have noise in proportion to their size, and are weighted to match."""

    name: str
    times: Floats
    terms: Sequence[tuple[Term, *tuple[Parameter, ...]]]
    relative: bool = False


def even(start: float, stop: float, count: int = 40) -> Floats:
    return np.linspace(start, stop, count)


def decades(start: float, stop: float, count: int = 30) -> Floats:
    return np.geomspace(start, stop, count)


T = Term
# fmt: off
MODELS = {
    "exponentials": [
        Model("two decays", even(0, 30), [
            (T.DECAY, size(800), positive(1.1)), (T.DECAY, size(150), positive(0.09))]),
        Model("three decays", decades(1e-2, 300), [
            (T.DECAY, size(40), positive(8)), (T.DECAY, size(6), positive(0.4)),
            (T.DECAY, size(0.9), positive(0.012))], relative=True),
        Model("four decays", decades(1e-4, 50, 40), [
            (T.DECAY, size(5), positive(2e3)), (T.DECAY, size(3), positive(70)),
            (T.DECAY, size(2), positive(2.5)), (T.DECAY, size(1), positive(0.08))]),
        Model("fluorescence", even(1e-10, 4e-8), [
            (T.LIFETIME, size(3e4), positive(1.2e-9)), (T.LIFETIME, size(5e3), positive(7e-9)),
            (T.CONSTANT, size(60))], relative=True),
        Model("rise and fall", even(0, 400), [
            (T.DECAY, offset(2), positive(0.008)), (T.DECAY, offset(-1.5), positive(0.05)),
            (T.CONSTANT, offset(0.4))]),
        Model("stretched", decades(1, 1e5), [
            (T.STRETCHED, size(2e-3), positive(900), rate(0.55)), (T.CONSTANT, offset(1e-4))]),
        Model("oral dose", decades(0.1, 96), [
            (T.ABSORPTION, size(12), positive(2.2), positive(0.3)),
            (T.DECAY, size(1.5), positive(0.025))]),
    ],
    "peaks": [
        Model("narrow line", even(4000, 7000, 60), [
            (T.GAUSSIAN, size(3e-15), within(6100, 4000, 7000), positive(70, 2)),
            (T.CONSTANT, offset(1e-15)), (T.SLOPE, offset(-1e-19))]),
        Model("doublet", even(0, 100), [
            (T.GAUSSIAN, size(900), within(42, 0, 100), positive(6, 2)),
            (T.GAUSSIAN, size(500), within(58, 0, 100), positive(8, 2))]),
        Model("triplet", even(0, 20, 50), [
            (T.GAUSSIAN, size(1), within(6, 0, 20), positive(1.1, 2)),
            (T.GAUSSIAN, size(3), within(9.5, 0, 20), positive(1.3, 2)),
            (T.GAUSSIAN, size(0.6), within(13.5, 0, 20), positive(1, 2))]),
        Model("peaks on a decay", even(0, 250, 50), [
            (T.DECAY, size(100), positive(0.011)),
            (T.GAUSSIAN, size(90), within(105, 0, 250), positive(15, 2)),
            (T.GAUSSIAN, size(70), within(155, 0, 250), positive(13, 2))]),
        Model("Raman bands", even(1000, 2000, 60), [
            (T.LORENTZIAN, size(4e3), within(1350, 1000, 2000), positive(70, 2)),
            (T.LORENTZIAN, size(9e3), within(1590, 1000, 2000), positive(35, 2)),
            (T.CONSTANT, offset(600))]),
        Model("aerosol modes", decades(3e-9, 1e-5, 40), [
            (T.LOGNORMAL, size(2e9), positive(3e-8), rate(0.5)),
            (T.LOGNORMAL, size(4e8), positive(2.5e-7), rate(0.6))]),
    ],
    "rational": [
        Model("substrate inhibition", decades(1e-7, 1e-1), [
            (T.INHIBITION, size(350), positive(4e-5), positive(3e-3))]),
        Model("Pade", even(0, 12), [
            (T.PADE, offset(20), offset(0.9), offset(-0.35), positive(0.14, signed=True)),
            (T.CONSTANT, offset(-6))]),
        Model("two binding sites", decades(1e-11, 1e-3), [
            (T.HILL, size(60), positive(2e-9), rate(1.1)),
            (T.HILL, size(140), positive(5e-6), rate(1.6))]),
        Model("two resonances", decades(20, 5e3, 60), [
            (T.RESONANCE, size(2e-6), positive(140, 2), positive(5, 2)),
            (T.RESONANCE, size(3e-7), positive(900, 2), positive(8, 2))], relative=True),
        Model("three relaxations", decades(1, 1e9, 40), [
            (T.DEBYE, size(900), positive(5e-3)), (T.DEBYE, size(70), positive(1e-5)),
            (T.DEBYE, size(12), positive(3e-8)), (T.CONSTANT, size(3))], relative=True),
    ],
    "periodic": [
        Model("sine on a trend", even(0, 10), [
            (T.SINE, size(3), rate(0.7), phase), (T.SLOPE, offset(1.5)),
            (T.CONSTANT, offset(320))]),
        Model("two tones", even(0, 0.02, 50), [
            (T.SINE, size(0.8), rate(170), phase), (T.SINE, size(0.3), rate(440), phase)]),
        Model("ring-down", even(0, 2e-5, 50), [
            (T.DAMPED, size(0.05), rate(3e5), phase, positive(1.2e5, 2)),
            (T.CONSTANT, offset(0.004))]),
        Model("two modes", even(0, 3, 60), [
            (T.DAMPED, size(10), rate(1.3), phase, positive(0.6, 2)),
            (T.DAMPED, size(6), rate(3.4), phase, positive(1.4, 2))]),
        Model("chirp", even(0, 1, 50), [(T.CHIRP, size(1e-21), rate(3), phase, rate(4))]),
        Model("light curve", even(0, 60, 50), [
            (T.HARMONICS, size(0.4), positive(9, 2), phase, offset(0.35)),
            (T.CONSTANT, offset(14))]),
    ],
    "growth": [
        Model("two waves", even(0, 300), [
            (T.LOGISTIC, size(2e5), within(80, 0, 300), positive(0.11, 2)),
            (T.LOGISTIC, size(7e5), within(200, 0, 300), positive(0.06, 2))]),
        Model("Gompertz", even(0, 48), [
            (T.GOMPERTZ, size(3e9), positive(9, 2), positive(0.17, 2)),
            (T.CONSTANT, size(1e8))]),
        Model("two power laws", decades(1, 1e7), [
            (T.POWER, size(0.5), within(-0.65, -3, 1)),
            (T.POWER, size(6e-3), within(-0.1, -3, 1))], relative=True),
        Model("thermistor", even(0, 150, 20), [
            (T.ARRHENIUS, positive(0.02), positive(4e3, 1.5), positive(290, 1.5))]),
        Model("shear thinning", decades(1e-3, 1e5), [
            (T.CARREAU, size(4e3), positive(2), within(0.35, 0, 1), rate(1.4)),
            (T.CONSTANT, size(8))], relative=True),
    ],
}
# fmt: on


def tasks(instance: int, _dim: int) -> list[Task]:
    return [_fit(model, group, instance) for group in MODELS for model in MODELS[group]]


def _fit(model: Model, group: str, instance: int) -> Task:
    rng = stream(model.name, instance)
    drawn = np.array([draw(rng) for _, *parameters in model.terms for draw in parameters])
    truth, bounds = drawn[:, 0].copy(), drawn[:, 1:].copy()
    firsts = np.cumsum([0, *(len(term) - 1 for term in model.terms[:-1])])
    terms = np.column_stack([[term[0] for term in model.terms], firsts])
    # Uneven samples, so that no alias of a frequency fits as well as the true one.
    places = np.arange(len(model.times))
    times = np.interp(places + rng.uniform(-0.4, 0.4, len(places)), places, model.times)

    def predict(factors: Floats) -> Floats:
        return curve(terms, truth * factors, times, np.empty(len(times)))

    ones = np.ones(len(truth))
    clean = predict(ones)
    weights = 1 / clean if model.relative else np.ones(len(times))
    steps = 1e-6 * np.diag(ones)
    jacobian = np.column_stack([weights * (predict(ones + h) - predict(ones - h)) for h in steps])
    tangent = np.linalg.qr(jacobian).Q
    sigma = 10 ** rng.uniform(-3, -1.5) * (1 if model.relative else clean.std())
    noise = rng.normal(0, sigma, len(times))
    data = clean + (noise - tangent @ (tangent.T @ noise)) / weights

    factors = least_squares(lambda f: weights * (predict(f) - data) / sigma, ones, method="lm").x
    fun = partial(misfit, terms, times, data, weights)
    solution = np.clip(truth * factors, *bounds.T)
    least = fun(solution[None])[0]

    def residuals(x: Floats) -> Floats:
        return weights * (curve(terms, x, times, np.empty(len(times))) - data)

    return Task(
        model.name, group, bounds, fun, least, least, solution=solution, residuals=residuals
    )
