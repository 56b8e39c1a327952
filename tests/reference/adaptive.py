"""One run of each adaptive engine, in a box of width 1, with no integers or constraints."""

import math

import numpy as np

from reference.classic import metropolis


class Basis:
    """C = Q L Q', learnt from the better members.

    `orient` fixes what an eigendecomposition leaves open: the order and signs of the axes.
    """

    def __init__(self, dim, orient):
        self.dim, self.orient, self.drift = dim, orient, 0
        self.C, self.Q, self.L = np.eye(dim) / dim, np.eye(dim), np.full(dim, 1 / dim)

    def learn(self, ranked):
        better = ranked[: max(3, int(0.6 * len(ranked)))]
        V = np.cov(better.T, bias=True)
        self.mean, self.variance = better.mean(axis=0), np.trace(V)
        diagonal = self.dim > 40
        rate = min(0.5, 0.2 * len(ranked) / (self.dim if diagonal else self.dim**2))
        self.C = (1 - rate) * self.C + rate * V / self.variance
        self.drift += rate
        if self.drift > 0.5:
            self.drift = 0
            L, Q = (np.diag(self.C), self.Q) if diagonal else self.orient(*np.linalg.eigh(self.C))
            self.L, self.Q = np.maximum(L, 1e-16), Q

    def scale(self, factors, vector):
        """Scale a vector along the learnt axes."""
        return self.Q @ (factors * (self.Q.T @ vector))


class Adaptive:
    """What the three share. Constructing one runs it."""

    def __init__(self, search, draws, orient, population=None, **options):
        self.search, self.draws, self.dim = search, draws, search.dim
        first = population or max(8, int(search.max_evals / (64 * math.sqrt(self.dim))))
        last = population or 8
        self.p, self.f = search.populate(draws.points, first)
        self.order, self.basis = range(first), Basis(self.dim, orient)
        self.gain, self.count = {"full": 1, "coordinate": 1}, {"full": 5, "coordinate": 5}
        self.start(**options)
        for self.progress in search.iterations():
            self.generation(int(last + (first - last) * (1 - self.progress) + 0.5))

    def generation(self, size):
        p, f = self.p, self.f
        self.order = sorted(self.order, key=lambda i: (f[i], i))[:size]
        self.spread = f[self.order[size // 2]] - f[self.order[0]] + 1e-300
        self.basis.learn(p[self.order])
        coordinate_share = self.choose_moves()
        self.begin()
        for i, kind, y in self.trials(size, coordinate_share):
            value = self.search.evaluate(y)
            accepted = self.accepts(i, kind, f[i], value)
            self.count[kind] += 1
            self.gain[kind] += accepted * np.clip((f[i] - value) / self.spread, -1, 1)
            if accepted:
                p[i], f[i] = y, value
            self.settle(i, kind, accepted)

    def choose_moves(self):
        q = {kind: (max(self.gain[kind], 0) / self.count[kind] + 1e-9) ** 2 for kind in self.gain}
        for kind in q:
            self.gain[kind] *= 0.9
            self.count[kind] *= 0.9
        return 0.1 + 0.8 * q["coordinate"] / sum(q.values())

    def trials(self, size, coordinate_share):
        """The full moves by rank, and then the coordinate moves in the opposite order."""
        full, coordinate = [], []
        for rank in range(size):
            toss, axis = self.draws.pair()
            i, is_forced = self.assign(rank)
            is_full = is_forced or toss >= coordinate_share
            (full if is_full else coordinate).append((i, int(axis * self.dim)))
        trials = [(i, "full", self.full_move(i)) for i, _ in full]
        for i, j in reversed(coordinate):
            y = self.p[i].copy()
            y[j] = self.coordinate_move(i, j)
            trials.append((i, "coordinate", self.repair(y, self.p[i])))
        return trials

    def repair(self, y, parent):
        """A component that has left the box goes halfway from its parent to the wall."""
        wall = self.search.clip(y)
        return np.where(y == wall, y, (parent + wall) / 2)

    def coordinate_move(self, i, j):
        a, b = self.draws.indices(len(self.order), len(self.order) - 1)
        a, b = self.p[self.order[a], j], self.p[self.order[b + (b >= a)], j]
        return a + (2 * self.draws.uniform() - 1) * (a - b)

    def elite(self, share):
        return max(2, int(share * len(self.order)))

    def assign(self, rank):
        """Who makes this trial, and whether it must be a full move."""
        return self.order[rank], False

    def accepts(self, i, kind, old, new):
        return new <= old

    def start(self):
        pass

    def begin(self):
        pass

    def settle(self, i, kind, accepted):
        pass


class Swarm(Adaptive):
    def start(self, inertia=0.5, cognitive=1.6, social=1.6):
        self.inertia, self.cognitive, self.social = inertia, cognitive, social
        self.x, self.is_recalled = self.p.copy(), {}
        self.v = (self.search.lower + self.draws.points(*self.p.shape) - self.x) / 2

    def full_move(self, i):
        rank, toss = self.draws.indices(self.elite(0.15), 2)
        g, self.is_recalled[i] = self.p[self.order[rank]], toss == 0
        x, (r1, r2) = self.x[i].copy(), self.draws.pulls(self.dim)
        to_own_best = self.basis.scale(self.cognitive * r1, self.p[i] - x)
        to_guide = self.basis.scale(self.social * r2, g - x)
        y = self.repair(x + self.inertia * self.v[i] + to_own_best + to_guide, x)
        self.x[i], self.v[i] = y, y - x
        return y

    def settle(self, i, kind, accepted):
        if accepted or (kind == "full" and self.is_recalled[i]):
            self.x[i] = self.p[i]


class Colony(Adaptive):
    def start(self, limit=None):
        self.limit, self.failures, self.onlookers = limit, np.zeros(len(self.p), dtype=int), True

    def begin(self):
        self.onlookers = not self.onlookers
        self.centre = self.p[self.order[: math.ceil(len(self.order) / 2)]].mean(axis=0)
        worst = max(reversed(self.order), key=self.failures.__getitem__)
        exhausted = self.failures[worst] > (self.limit or len(self.order) * self.dim)
        may_leave = not self.onlookers and worst != self.order[0]
        self.scout = worst if exhausted and may_leave else None

    def assign(self, rank):
        if self.onlookers:
            return self.order[int(len(self.order) * self.draws.uniform() ** 2)], False
        return self.order[rank], self.order[rank] == self.scout

    def directions(self, i):
        """Away from a partner, and towards the good sources."""
        partner, leader = self.draws.indices(len(self.order) - 1, self.elite(0.1))
        k = self.order[-1 if self.order[partner] == i else partner]
        return self.p[i] - self.p[k], (self.centre + self.p[self.order[leader]]) / 2 - self.p[i]

    def full_move(self, i):
        if i == self.scout:
            return self.search.lower + self.draws.points(1, self.dim)[0]
        (away, towards), (r1, r2) = self.directions(i), self.draws.pulls(self.dim)
        step = self.basis.scale(2 * r1 - 1, away) + self.basis.scale(2 * r2, towards)
        return self.repair(self.p[i] + step, self.p[i])

    def coordinate_move(self, i, j):
        (away, towards), (r1, r2) = self.directions(i), self.draws.pair()
        return self.p[i, j] + (2 * r1 - 1) * away[j] + 2 * r2 * towards[j]

    def accepts(self, i, kind, old, new):
        return new <= old or i == self.scout

    def settle(self, i, kind, accepted):
        self.failures[i] = 0 if accepted else self.failures[i] + 1


class Chains(Adaptive):
    def full_move(self, i):
        p, basis = self.p[i], self.basis
        size = (1 + 0.8 / math.sqrt(self.dim)) * math.sqrt(basis.variance)
        step = basis.Q @ (np.sqrt(basis.L) * self.draws.normals(self.dim))
        return self.repair(p + 0.75 * (basis.mean - p) + size * step, p)

    def accepts(self, i, kind, old, new):
        temperature = 0.2 * self.spread * (1 - self.progress) * (1 if kind == "full" else 0.1)
        return metropolis(self.draws, temperature, old, new)
