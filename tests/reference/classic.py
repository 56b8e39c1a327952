"""The textbook engines. Brackets follow the core's, so that both round alike."""

import numpy as np
from essaim._core import exp, ln


def turns(population, updating):
    """Who moves together. Their candidates are all built before any of them is judged."""
    everyone = range(population)
    return [everyone] if updating == "deferred" else [[i] for i in everyone]


def pso(
    search,
    draws,
    population=30,
    inertia=0.7,
    cognitive=1.5,
    social=1.5,
    topology="global",
    updating="deferred",
):
    """Kennedy and Eberhart (1995), with the inertia of Shi and Eberhart (1998)."""
    p, f = search.populate(draws.positions, population)
    x, v = p.copy(), (draws.velocities(population, search.dim) - 0.5) / 2 * search.width
    leader = f.argmin()
    first, last = np.broadcast_to(inertia, 2)

    for progress in search.iterations():
        w = first + (last - first) * progress
        for turn in turns(population, updating):
            for i in turn:
                ring = [i, i - 1, (i + 1) % population]
                g = p[leader if topology == "global" else ring[f[ring].argmin()]]
                r1, r2 = draws.pulls(search.dim)
                v[i] = w * v[i] + (cognitive * r1 * (p[i] - x[i]) + social * r2 * (g - x[i]))
                unbounded = x[i] + v[i]
                x[i] = search.clip(unbounded)
                v[i, x[i] != unbounded] *= -0.5
            for i in turn:
                value = search.evaluate(x[i])
                if value < f[leader]:
                    leader = i
                if value < f[i]:
                    p[i], f[i] = x[i], value


def abc(search, draws, population=50, limit=None, updating="deferred"):
    """Karaboga (2005)."""
    x, f = search.populate(draws.points, population)
    failures = np.zeros(population, dtype=int)
    limit = limit or population * search.dim

    def candidate(**bee):
        i, k, j, u = draws.visit(population, search.dim, **bee)
        y = x[i].copy()
        y[j] += (2 * u - 1) * (x[i, j] - x[k, j])
        return i, search.clip(y)

    def select(candidates):
        before = f.copy()
        for place, (i, y) in enumerate(candidates):
            value = search.evaluate(y)
            if value < before[i]:
                failures[i] = 0
            elif not f[i] < before[i] or place % 2:
                failures[i] += 1
            if value < f[i]:
                x[i], f[i] = y, value

    def weigh_sources():
        sums = np.cumsum([1 / (1 + value) if value >= 0 else 1 + abs(value) for value in f])
        return lambda spin: np.searchsorted(sums, spin * sums[-1])

    for _ in search.iterations():
        for employed in turns(population, updating):
            select([candidate(source=i) for i in employed])
        roulette = weigh_sources()
        for onlookers in turns(population, updating):
            select([candidate(roulette=roulette) for _ in onlookers])
        for i in np.flatnonzero(failures > limit):
            (x[i],), (f[i],) = search.scatter(draws.points, 1)
            failures[i] = 0


def metropolis(draws, temperature, old, new):
    """True with probability exp(-rise / T): the chance that an exponential draw is above that."""
    allowed = temperature * draws.exponential()
    return new <= old or new - old < allowed


def sa(
    search,
    draws,
    population=1,
    temperature=None,
    step=0.05,
    move="coordinate",
    plateau=1,
    updating="deferred",
):
    """Kirkpatrick, Gelatt and Vecchi (1983), in independent chains."""
    x, f = search.populate(draws.points, population)
    reach = step * search.width
    # With no schedule given, moves are greedy until 20 of them have changed f.
    changes, start, fall = [], None, ln(1e-4)
    if temperature:
        start, fall = temperature[0], ln(temperature[1]) - ln(temperature[0])
    heat, moves_since_start = 0.0, 0

    def neighbour(point):
        if move == "gaussian":
            return search.clip(point + draws.normals(search.dim) * reach)
        j, u = draws.axis_and_factor(search.dim)
        y = point.copy()
        y[j] += (2 * u - 1) * reach[j]
        return search.clip(y)

    for progress in search.iterations():
        if start is None and len(changes) >= 20:
            start = np.median(changes[:20])
        if start is not None:
            if moves_since_start % plateau == 0:
                heat = start * exp(fall * progress)
            moves_since_start += 1
        for turn in turns(population, updating):
            for i, y in [(i, neighbour(x[i])) for i in turn]:
                value = search.evaluate(y)
                if value != f[i] and max(value, f[i]) < np.inf:
                    changes.append(abs(value - f[i]))
                if metropolis(draws, heat, f[i], value):
                    x[i], f[i] = y, value
