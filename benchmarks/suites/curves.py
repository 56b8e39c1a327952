"""Curves as sums of terms, and their misfit to data. One compiled kernel serves every model."""

from enum import IntEnum
from math import cos, exp, log, pi, sin

import numpy as np
from numba import njit

from suites.task import Floats

compiled = njit(cache=True, error_model="numpy")


class Term(IntEnum):
    CONSTANT = 0
    SLOPE = 1
    DECAY = 2
    LIFETIME = 3
    STRETCHED = 4
    ABSORPTION = 5
    GAUSSIAN = 6
    LORENTZIAN = 7
    LOGNORMAL = 8
    HILL = 9
    INHIBITION = 10
    PADE = 11
    RESONANCE = 12
    DEBYE = 13
    SINE = 14
    DAMPED = 15
    CHIRP = 16
    HARMONICS = 17
    LOGISTIC = 18
    GOMPERTZ = 19
    POWER = 20
    ARRHENIUS = 21
    CARREAU = 22


@njit(inline="always")
def _term(kind: int, p: Floats, i: int, t: float) -> float:
    """The term whose parameters start at p[i], over its amplitude p[i]."""
    if kind == Term.CONSTANT:
        return 1.0
    if kind == Term.SLOPE:
        return t
    b = p[i + 1]
    if kind == Term.DECAY:
        return exp(-b * t)
    if kind == Term.LIFETIME:
        return exp(-t / b)
    if kind == Term.DEBYE:
        return 1 / (1 + (b * t) ** 2)
    if kind == Term.POWER:
        return t**b
    c = p[i + 2]
    if kind == Term.STRETCHED:
        return exp(-((t / b) ** c))
    if kind == Term.ABSORPTION:
        return b / (b - c) * (exp(-c * t) - exp(-b * t))
    if kind == Term.GAUSSIAN:
        return exp(-0.5 * ((t - b) / c) ** 2)
    if kind == Term.LORENTZIAN:
        return 1 / (1 + ((t - b) / c) ** 2)
    if kind == Term.LOGNORMAL:
        return exp(-0.5 * (log(t / b) / c) ** 2)
    if kind == Term.HILL:
        return 1 / (1 + (b / t) ** c)
    if kind == Term.INHIBITION:
        return t / (b + t + t * t / c)
    if kind == Term.RESONANCE:
        return 1 / ((1 - (t / b) ** 2) ** 2 + (t / (b * c)) ** 2) ** 0.5
    if kind == Term.SINE:
        return sin(2 * pi * b * t + c)
    if kind == Term.LOGISTIC:
        return 1 / (1 + exp(-c * (t - b)))
    if kind == Term.GOMPERTZ:
        return exp(-b * exp(-c * t))
    if kind == Term.ARRHENIUS:
        return exp(b / (t + c))
    d = p[i + 3]
    if kind == Term.PADE:
        return (1 + b * t) / (1 + c * t + d * t * t)
    if kind == Term.DAMPED:
        return exp(-d * t) * cos(2 * pi * b * t + c)
    if kind == Term.CHIRP:
        return sin(2 * pi * (b + d * t) * t + c)
    if kind == Term.HARMONICS:
        return sin(2 * pi * t / b + c) + d * sin(2 * (2 * pi * t / b + c))
    return (1 + (b * t) ** d) ** ((c - 1) / d)  # Carreau-Yasuda


@compiled
def curve(terms: np.ndarray, p: Floats, times: Floats, out: Floats) -> Floats:
    """Fill `out`. A row of `terms` is a `Term` and the index of its first parameter."""
    out[:] = 0.0
    for row in range(len(terms)):
        kind, first = terms[row, 0], terms[row, 1]
        for k in range(len(times)):
            out[k] += p[first] * _term(kind, p, first, times[k])
    return out


@compiled
def misfit(terms: np.ndarray, times: Floats, data: Floats, weights: Floats, ps: Floats) -> Floats:
    """The weighted sum of squares for each row of parameters."""
    sums, model = np.zeros(len(ps)), np.empty(len(times))
    for i in range(len(ps)):
        curve(terms, ps[i], times, model)
        for k in range(len(times)):
            sums[i] += (weights[k] * (model[k] - data[k])) ** 2
    return sums
