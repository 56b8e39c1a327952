"""Sources of random draws. An engine asks for them by role, so it runs on either stream."""

import math
from itertools import cycle

import numpy as np
from essaim import _core

MASK = 2**64 - 1


def splitmix64(state):
    while True:
        state = (state + 0x9E3779B97F4A7C15) & MASK
        z = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & MASK
        z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
        yield z ^ z >> 31


def xoshiro256pp(a, b, c, d):
    def rotate(word, bits):
        return (word << bits | word >> 64 - bits) & MASK

    while True:
        yield (rotate((a + d) & MASK, 23) + a) & MASK
        a, b, c, d = a ^ d ^ b, b ^ c ^ a, c ^ a ^ (b << 17 & MASK), rotate(d ^ b, 45)


class CoreDraws:
    """The core's stream: eight xoshiro256++ generators, read in turn.

    A 64-bit word makes one uniform draw of 52 bits, or a pair of 32 bits each.
    """

    def __init__(self, seed):
        seeder = splitmix64(seed)
        generators = [xoshiro256pp(*(next(seeder) for _ in range(4))) for _ in range(8)]
        self.words = map(next, cycle(generators))
        self.exponentials = []

    def uniform(self):
        return (next(self.words) >> 12) / 2**52

    def pair(self):
        high, low = divmod(next(self.words), 2**32)
        return high / 2**32, low / 2**32

    def indices(self, first, second):
        high, low = self.pair()
        return int(high * first), int(low * second)

    def points(self, count, dim):
        return np.array([[self.uniform() for _ in range(dim)] for _ in range(count)])

    positions = velocities = points

    def pulls(self, dim):
        """Two uniform factors for each coordinate: the cognitive and the social."""
        return np.array([self.pair() for _ in range(dim)]).T

    def visit(self, count, dim, source=None, roulette=None):
        """A bee's source (by `roulette` if it has none), partner, coordinate and factor."""
        partner, axis = self.indices(count - 1, dim)
        spin, factor = self.pair()
        source = roulette(spin) if source is None else source
        return source, partner + (partner >= source), axis, factor

    def axis_and_factor(self, dim):
        high, low = self.pair()
        return int(high * dim), low

    def normals(self, dim):
        """Box and Muller's transform."""
        pairs = [self.pair() for _ in range(dim)]
        return np.array([math.sqrt(-2 * _core.ln(1 - u)) * _core.cos_turns(v) for u, v in pairs])

    def exponential(self):
        """The core draws these ahead, 128 at a time."""
        if not self.exponentials:
            self.exponentials = [-_core.ln(1 - self.uniform()) for _ in range(128)]
        return self.exponentials.pop(0)


class DotNetDraws:
    """.NET's seeded System.Random, in the order of the Search-11b notebooks of jsboige/CoursIA.

    It is Knuth's subtractive generator, x[n] = x[n - 55] - x[n - 34].
    """

    MODULUS = 2**31 - 1

    def __init__(self, seed):
        table = [0] * 55
        previous, value = 161803398 - seed, 1
        table[54] = previous
        for i in range(1, 55):
            table[21 * i % 55 - 1] = value
            previous, value = value, (previous - value) % self.MODULUS
        for i in list(range(55)) * 4:
            table[i] = (table[i] - table[(i + 31) % 55]) % self.MODULUS
        self.recent = table

    def uniform(self):
        self.recent.append((self.recent[0] - self.recent[21]) % self.MODULUS)
        del self.recent[0]
        return self.recent[-1] * (1 / self.MODULUS)

    def below(self, count):
        return int(self.uniform() * count)

    points = CoreDraws.points

    def positions(self, count, dim):
        """Each coordinate of a particle is followed in the stream by its velocity."""
        self.swarm = self.points(count, 2 * dim)
        return self.swarm[:, 0::2]

    def velocities(self, count, dim):
        return self.swarm[:, 1::2]

    def pulls(self, dim):
        return self.points(dim, 2).T

    def visit(self, count, dim, source=None, roulette=None):
        source = partner = roulette(self.uniform()) if source is None else source
        while partner == source:
            partner = self.below(count)
        return source, partner, self.below(dim), self.uniform()
