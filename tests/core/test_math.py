"""The core's own exp, ln and cos, against mpmath at 40 digits."""

import math
import sys

import mpmath
import numpy as np
import pytest
from essaim import _core

EPSILON = sys.float_info.epsilon


def uniform(low, high):
    return np.random.default_rng(0).uniform(low, high, 1000).tolist()


def worst_error(ours, exact, arguments, relative=True):
    with mpmath.workdps(40):
        pairs = [(ours(x), exact(mpmath.mpf(x))) for x in arguments]
        return float(max(abs(got - want) / (abs(want) if relative else 1) for got, want in pairs))


def test_exp():
    arguments = [*uniform(-708, 709), *uniform(-1, 1), *uniform(-1e-9, 1e-9), 709.78]
    assert worst_error(_core.exp, mpmath.exp, arguments) < 2 * EPSILON


@pytest.mark.parametrize(
    ("x", "expected"),
    [(0, 1), (710, math.inf), (math.inf, math.inf), (-745, 5e-324), (-746, 0), (-math.inf, 0)],
)
def test_exp_at_its_ends(x, expected):
    assert _core.exp(x) == expected


def test_ln():
    near_one = [*uniform(0.5, 2), *uniform(1 - 1e-9, 1 + 1e-9)]
    far = [*np.exp(uniform(-708, 709)).tolist(), sys.float_info.min, sys.float_info.max]
    assert worst_error(_core.ln, mpmath.log, near_one + far) < 2 * EPSILON
    assert _core.ln(1) == 0


def test_cos_turns():
    arguments = [*uniform(-1, 1), *uniform(-1e6, 1e6), *uniform(1e14, 1e16), 0.25, 0.5, 1e300]
    error = worst_error(_core.cos_turns, lambda x: mpmath.cospi(2 * x), arguments, relative=False)
    assert error < 10 * EPSILON
    assert _core.cos_turns(0) == _core.cos_turns(-7) == 1


def test_nan_passes_through():
    assert math.isnan(_core.exp(math.nan))
    assert math.isnan(_core.cos_turns(math.nan))
