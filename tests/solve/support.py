"""Objectives, solvers and checks that the tests of solving share. Workers can import it."""

import os
import subprocess
import sys
import textwrap
import time
from functools import partial

import essaim
import numpy as np
import psutil
import pytest

BOX = [(-5, 5), (-5, 5)]
METHODS = ["pso", "abc", "sa"]


def _solver(method, variant, **options):
    name = "-".join([method, variant, *map(str, options.values())])
    return pytest.param(
        partial(essaim.minimize, method=method, variant=variant, **options), id=name
    )


ADAPTIVE = [_solver(method, "adaptive") for method in METHODS]
BATCHED = [*ADAPTIVE, _solver("pso", "classic"), _solver("abc", "classic")]
BATCHED.append(_solver("sa", "classic", population=8))
ONE_AT_A_TIME = [_solver(method, "classic", updating="immediate") for method in ("pso", "abc")]
ONE_AT_A_TIME.append(_solver("sa", "classic"))

every_solver = pytest.mark.parametrize("solve", BATCHED + ONE_AT_A_TIME)
batched_solvers = pytest.mark.parametrize("solve", BATCHED)
adaptive_solvers = pytest.mark.parametrize("solve", ADAPTIVE)

SLACK = {"type": "ineq", "fun": lambda x: 1.0}


def sphere(x):
    return float((x * x).sum())


def bumpy(x):
    """Uses only arithmetic that rounds in the same way in NumPy, numba and C."""
    total = 0.0
    for i in range(len(x)):
        total += (x[i] - 1) * (x[i] - 1) + abs(x[i] * x[0] - 0.5)
    return total


def killing(x):
    """A sphere with a point that ends the process."""
    return os._exit(1) if x[0] == 4.25 else sphere(x)


def by_rows(fun):
    return lambda points, *args: np.array([fun(x, *args) for x in points])


class Recorder:
    """Notes every call of `fun`, and raises `error` in place of call number `fail_at`."""

    def __init__(self, fun=sphere, fail_at=None, error=ValueError):
        self.fun, self.fail_at, self.error = fun, fail_at, error
        self.points, self.values = [], []

    def __call__(self, x):
        if len(self.values) + 1 == self.fail_at:
            raise self.error("planned")
        point = x.copy()
        self.values.append(self.fun(x))
        self.points.append(point)
        return self.values[-1]


def assert_same(result, expected):
    """The same run, bit for bit."""
    assert (result.nfev, result.nit, result.message) == (
        expected.nfev,
        expected.nit,
        expected.message,
    )
    for name in ("x", "fun", "maxcv", "population"):
        np.testing.assert_array_equal(getattr(result, name), getattr(expected, name), name)
    np.testing.assert_array_equal(result.history.nfev, expected.history.nfev)
    np.testing.assert_array_equal(result.history.fun, expected.history.fun)


def script(source):
    return [sys.executable, "-c", textwrap.dedent(source)]


def run_script(source, **options):
    finished = subprocess.run(
        script(source), capture_output=True, text=True, timeout=120, **options
    )
    assert finished.returncode == 0, finished.stderr
    return finished


def wait_until_gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 20
    while any(map(alive, processes)):
        assert time.monotonic() < deadline
        time.sleep(0.05)
