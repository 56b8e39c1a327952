"""Rugged problems from physics and engineering, with the best values known for them.

Gaps are relative to the best value or, where that is near 0, to the size of a poor answer.
"""

from collections.abc import Callable
from functools import partial
from math import cos, exp, pi, sin, sqrt, tanh

import numpy as np
import pygmo

from suites.curves import compiled
from suites.task import Floats, Task, box, stream

LENNARD_JONES, MORSE, COULOMB = range(3)


@compiled
def _pair_energy(potential: int, points: Floats) -> Floats:
    """The energy of each row of x, y, z triples. Morse's range parameter is 6."""
    energies = np.zeros(len(points))
    for n, x in enumerate(points):
        for i in range(0, len(x), 3):
            for j in range(0, i, 3):
                r2 = (x[i] - x[j]) ** 2 + (x[i + 1] - x[j + 1]) ** 2 + (x[i + 2] - x[j + 2]) ** 2
                if potential == LENNARD_JONES:
                    energies[n] += 4 / r2**3 * (1 / r2**3 - 1)
                elif potential == MORSE:
                    attraction = exp(6 * (1 - sqrt(r2)))
                    energies[n] += attraction * (attraction - 2)
                else:
                    energies[n] += 1 / sqrt(r2)
    return energies


@compiled
def _thomson(angles: Floats) -> Floats:
    """The energy of unit charges on a sphere, each at a colatitude and a longitude."""
    places = np.empty((len(angles), angles.shape[1] // 2 * 3))
    for n, x in enumerate(angles):
        for i in range(len(x) // 2):
            places[n, 3 * i] = sin(x[2 * i]) * cos(x[2 * i + 1])
            places[n, 3 * i + 1] = sin(x[2 * i]) * sin(x[2 * i + 1])
            places[n, 3 * i + 2] = cos(x[2 * i])
    return _pair_energy(COULOMB, places)


@compiled
def _packing(points: Floats) -> Floats:
    """Minus the least distance between points of the plane."""
    least = np.full(len(points), np.inf)
    for n, x in enumerate(points):
        for i in range(0, len(x), 2):
            for j in range(0, i, 2):
                least[n] = min(least[n], (x[i] - x[j]) ** 2 + (x[i + 1] - x[j + 1]) ** 2)
    return -np.sqrt(least)


@compiled
def _radar(points: Floats) -> Floats:
    """The largest side lobe of a polyphase code (CEC 2011, problem 7)."""
    d = points.shape[1]
    lobes, sums = np.zeros(len(points)), np.zeros(d + 1)
    for n, x in enumerate(points):
        sums[1:] = np.cumsum(x)
        cosines, sines = np.cos(sums), np.sin(sums)
        for lobe in range(1, 2 * d):
            total = 0.0 if lobe % 2 else 0.5
            for j in range(lobe // 2 + 1, d + 1):
                k = abs(lobe - j)
                total += cosines[j] * cosines[k] + sines[j] * sines[k]
            lobes[n] = max(lobes[n], abs(total))
    return lobes


@compiled
def _fm_waves(points: Floats) -> Floats:
    """101 samples of a twice frequency-modulated tone (Das and Suganthan 2010, problem 1)."""
    waves = np.empty((len(points), 101))
    for n, (a1, w1, a2, w2, a3, w3) in enumerate(points):
        for k in range(101):
            t = 2 * pi * k / 100
            waves[n, k] = a1 * sin(w1 * t + a2 * sin(w2 * t + a3 * sin(w3 * t)))
    return waves


@compiled
def _network(inputs: Floats, points: Floats) -> Floats:
    """A layer of tanh units on two inputs. Each unit has two weights, a bias and a gain."""
    outputs = np.zeros((len(points), len(inputs)))
    for n, w in enumerate(points):
        for k, (u, v) in enumerate(inputs):
            for i in range(0, len(w), 4):
                outputs[n, k] += w[i + 3] * tanh(w[i] * u + w[i + 1] * v + w[i + 2])
    return outputs


def _recovery(name: str, model: Callable[[Floats], Floats], truth: Floats, bounds: Floats) -> Task:
    """Find the parameters that reproduce a signal."""
    signal = model(truth[None])[0]

    def fun(points: Floats) -> Floats:
        return ((model(points) - signal) ** 2).sum(axis=1)

    return Task(name, "signals", bounds, fun, optimum=0, scale=signal @ signal)


def _best_known(
    name: str, group: str, fun: Callable[[Floats], Floats], bounds: Floats, best: float
) -> Task:
    return Task(name, group, bounds, fun, optimum=best, scale=abs(best))


def _cec2014(number: int) -> Task:
    """A shifted, rotated hybrid or composition (Liang, Qu and Suganthan 2013)."""
    fitness = pygmo.problem(pygmo.cec2014(number, 10)).fitness

    def fun(points: Floats) -> Floats:
        return np.concatenate([fitness(x) for x in points])

    return Task(f"CEC 2014 f{number}", "CEC 2014", box(-100, 100, 10), fun, 100 * number, 1e3)


def tasks(instance: int, _dim: int) -> list[Task]:
    rng = stream("rugged", instance)

    def cluster(name: str, potential: int, atoms: int, best: float) -> Task:
        bounds = box(-2, 2, 3 * atoms) * rng.uniform(0.8, 1.3, (3 * atoms, 2))
        return _best_known(name, "clusters", partial(_pair_energy, potential), bounds, best)

    network = partial(_network, rng.uniform(-2, 2, (30, 2)))
    sphere = np.tile([[0, pi], [0, 2 * pi]], (16, 1))
    # The energies: Wales and Doye 1997, Doye and Wales 1997, Erber and Hockney 1991.
    return [
        cluster("Lennard-Jones 6", LENNARD_JONES, 6, -12.712062),
        cluster("Lennard-Jones 10", LENNARD_JONES, 10, -28.422532),
        cluster("Morse 8", MORSE, 8, -19.327420),
        _best_known("Thomson 16", "geometry", _thomson, sphere, 92.911655),
        _best_known("packing 7", "geometry", _packing, box(0, 1, 14), 2 * sqrt(3) - 4),
        _best_known("packing 10", "geometry", _packing, box(0, 1, 20), -0.42127954),
        Task("radar 20", "signals", box(0, 2 * pi, 20), _radar, optimum=0.5, scale=5),
        _recovery("FM sound", _fm_waves, np.array([1, 5, -1.5, 4.8, 2, 4.9]), box(-6.4, 6.35, 6)),
        _recovery("network", network, rng.uniform(-3, 3, 16), box(-10, 10, 16)),
        *map(_cec2014, [17, 20, 22, 24]),
    ]
