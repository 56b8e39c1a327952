"""A small fit that the tests of fitting share. Workers can import it."""

import essaim
import numpy as np

T = np.linspace(0, 10, 40)
TRUTH = [3, 0.7, 0.5]
BOUNDS = {"size": (0, 10), "rate": (0, 5), "floor": (-2, 2)}
SMALL = {"seed": 1, "max_evals": 300}


def decay(t, size, rate, floor):
    return size * np.exp(-rate * t) + floor


def rational(t, size, rate, floor):
    """Uses only arithmetic that rounds in the same way in NumPy and numba."""
    return size / (1 + rate * t * t) + floor


Y = decay(T, *TRUTH) + np.random.default_rng(0).normal(0, 0.05, len(T))


def fit(model=decay, xdata=T, ydata=Y, bounds=BOUNDS, **options):
    return essaim.fit(model, xdata, ydata, bounds, **(SMALL | options))


def assert_same_fit(result, expected, rtol=1e-5):
    for name in ("x", "fun", "stderr"):
        np.testing.assert_allclose(
            getattr(result, name), getattr(expected, name), rtol, err_msg=name
        )
