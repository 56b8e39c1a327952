"""The benchmark functions of one point, as the textbooks write them."""

import numpy as np
from numpy import cos, exp, pi, sin, sqrt


def sphere(x):
    return np.sum(x**2)


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def rastrigin(x):
    return 10 * len(x) + np.sum(x**2 - 10 * cos(2 * pi * x))


def ackley(x):
    return 20 + np.e - 20 * exp(-0.2 * sqrt(np.mean(x**2))) - exp(np.mean(cos(2 * pi * x)))


def griewank(x):
    return 1 + np.sum(x**2) / 4000 - np.prod(cos(x / sqrt(np.arange(1, len(x) + 1))))


def schwefel(x):
    return np.sum(418.9828872724337 - x * sin(sqrt(abs(x))))


def levy(x):
    w = 1 + (x - 1) / 4
    middle = np.sum((w[:-1] - 1) ** 2 * (1 + 10 * sin(pi * w[:-1] + 1) ** 2))
    return sin(pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + sin(2 * pi * w[-1]) ** 2)


def zakharov(x):
    s = np.sum(0.5 * np.arange(1, len(x) + 1) * x)
    return np.sum(x**2) + s**2 + s**4


def styblinski_tang(x):
    return np.sum(x**4 - 16 * x**2 + 5 * x) / 2


def ellipsoid(x):
    return np.sum(np.logspace(0, 6, len(x)) * x**2)


def bent_cigar(x):
    return x[0] ** 2 + 1e6 * np.sum(x[1:] ** 2)


def discus(x):
    return 1e6 * x[0] ** 2 + np.sum(x[1:] ** 2)


def different_powers(x):
    return np.sum(abs(x) ** np.linspace(2, 6, len(x)))


def sharp_ridge(x):
    return x[0] ** 2 + 100 * sqrt(np.sum(x[1:] ** 2))


def max_abs(x):
    return np.max(abs(x))


def step(x):
    return np.sum(np.round(x) ** 2)


def alpine(x):
    return np.sum(abs(x * sin(x) + 0.1 * x))


def salomon(x):
    r = sqrt(np.sum(x**2))
    return 1 - cos(2 * pi * r) + 0.1 * r


def lunacek(x):
    s = 1 - 1 / (2 * sqrt(len(x) + 20) - 8.2)
    decoy = -sqrt((2.5**2 - 1) / s)
    funnels = min(np.sum((x - 2.5) ** 2), len(x) + s * np.sum((x - decoy) ** 2))
    return funnels + 10 * np.sum(1 - cos(2 * pi * (x - 2.5)))
