"""The BBOB problems stated in other ways, and with noise. The best answer is always the same.

A run is scored by the true gap at the point that it returns.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import LinearConstraint, NonlinearConstraint

from suites.task import Floats, box

Objective = Callable[[Floats], Floats]
SOLVED = 0.99e-8
"""A run may stop at this gap, which is under the last target even with slight noise."""


def _same(values: Floats) -> Floats:
    return values


@dataclass(frozen=True)
class Statement:
    """The solver sees `shown(gap(plain(points)))`, or NaN where `defined` is false."""

    bounds: Any
    plain: Objective = _same
    shown: Objective = _same
    defined: Callable[[Floats], Any] | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def objective(self, gap: Objective) -> Objective:
        def fun(points: Floats) -> Floats:
            values = self.shown(gap(self.plain(points)))
            return np.where(self.defined(points), values, np.nan) if self.defined else values

        return fun


def _hashed(points: Floats) -> Floats:
    """A number in [-1, 1) for each point, that changes with every bit of it."""
    bits = np.ascontiguousarray(points).view(np.uint64)
    mixed = (bits ^ (bits >> 31)) @ (np.arange(1, 2 * bits.shape[1], 2, dtype=np.uint64) ** 9)
    mixed = (mixed ^ (mixed >> 29)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> 11) / 2.0**52 - 1


def _six_digits(values: Floats) -> Floats:
    unit = 10 ** (np.floor(np.log10(np.maximum(values, 1e-200))) - 5)
    return np.round(values / unit) * unit


def restatements(solution: Floats, rng: np.random.Generator) -> dict[str, Statement]:
    """Each statement of a problem in [-5, 5]^d with this solution."""
    d = len(solution)
    bounds = box(-5, 5, d)
    units = 10 ** rng.uniform(-12, 12, d)
    start = {"x0": rng.uniform(-4, 4, d)}
    off_grid = solution - np.round(solution * 1e5) / 1e5
    centre = rng.uniform(-85, 85, d)
    # The first two variables are angles whose best values lie 0.02 from a wall.
    angles = np.arange(d) < 2
    best_angles = np.where(rng.random(d) < 0.5, 0.02, 2 * np.pi - 0.02)
    noise = rng.spawn(1)[0]

    def room(points: Floats) -> Floats:
        return 100 - ((points - centre) ** 2).sum(axis=1)

    def wrapped(points: Floats) -> Floats:
        turned = solution + (points - best_angles) * (5 / np.pi)
        return np.where(angles, (turned + 5) % 10 - 5, points)

    def first(points: Floats) -> Floats:
        return points[:, :d]

    return {
        "plain": Statement(bounds),
        "units": Statement(bounds * units[:, None], lambda x: x / units, lambda g: 1e-15 * g),
        "x0 in 1e20": Statement(box(-1e20, 1e20, d), options=start),
        "x0, no bounds": Statement([(None, None)] * d, options=start),
        "wide integers": Statement(
            box(-5e5, 5e5, d), lambda k: k / 1e5 + off_grid, options={"integrality": [True] * d}
        ),
        "idle integer": Statement(
            box(-5, 5, d + 1), first, options={"integrality": [False] * d + [True]}
        ),
        "slack constraint": Statement(
            bounds, options={"constraints": LinearConstraint(np.ones(d), ub=10 * d)}
        ),
        "NaN outside a ball": Statement(
            box(-100, 100, d),
            lambda x: x - centre,
            defined=lambda x: room(x) >= 0,
            options={"constraints": NonlinearConstraint(room, 0, np.inf)},
        ),
        "six digits": Statement(bounds, shown=_six_digits),
        "ripple": _Rippled(bounds),
        "slight noise": Statement(
            bounds, shown=lambda g: g * (1 + 1e-3 * noise.standard_normal(len(g)))
        ),
        "random failures": Statement(bounds, defined=lambda x: noise.random(len(x)) >= 0.1),
        "logarithm": Statement(bounds, shown=lambda g: np.log(np.maximum(g, 0) + 1e-12)),
        "x0, lower bounds": Statement([(-5, None)] * d, options=start),
        "across a seam": Statement(np.where(angles[:, None], [0, 2 * np.pi], bounds), wrapped),
        "offset of 1e6": Statement(bounds, shown=lambda g: g + 1e6),
        "ten decades": Statement(box(1e-5, 1e5, d), np.log10),
        "small equality": Statement(
            np.vstack([bounds, [-5e-9, 5e-9]]),
            first,
            options={"constraints": LinearConstraint([*[1e-9 / d] * d, -1], 0, 0)},
        ),
    }


class _Rippled(Statement):
    """A fixed ripple of 1e-4 of the gap, as an adaptive integrator leaves."""

    def objective(self, gap: Objective) -> Objective:
        return lambda points: gap(points) * (1 + 1e-4 * _hashed(points))


ANOTHER_BOX = {
    "x0 in 1e20",
    "x0, no bounds",
    "NaN outside a ball",
    "x0, lower bounds",
    "across a seam",
}
"""The statements that leave out f5, whose optimum is a corner of the plain box."""

NOISY_FUNCTIONS = {f"f{number:02}" for number in (1, 2, 6, 8, 10, 13, 14, 15, 17, 21)}
NOISY_TARGETS = np.logspace(2, -4, 31)
ADDITIVE_NOISE = 0.3


def noises(rng: np.random.Generator) -> dict[str, Objective]:
    """What each kind of noise makes of the true gaps."""

    def outliers(gaps: Floats) -> Floats:
        wild = 10 * rng.standard_cauchy(len(gaps)) * (rng.random(len(gaps)) < 0.05)
        return gaps + rng.normal(0, 0.03, len(gaps)) + wild

    return {
        "additive": lambda g: g + rng.normal(0, ADDITIVE_NOISE, len(g)),
        "multiplicative": lambda g: (g + 0.01) * rng.lognormal(0, 0.3, len(g)) - 0.01,
        "outliers": outliers,
    }
