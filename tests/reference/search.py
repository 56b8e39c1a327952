"""What lies round an engine: the box, the budget, and a record of every evaluation."""

import math
from contextlib import suppress

import numpy as np


class BudgetSpent(Exception):
    pass


class Search:
    def __init__(self, fun, bounds, max_iter=math.inf, max_evals=math.inf):
        self.fun, self.max_iter, self.max_evals = fun, max_iter, max_evals
        self.lower, self.upper = np.array(bounds, dtype=float).T
        self.width, self.dim = self.upper - self.lower, len(bounds)
        self.points, self.values = [], []
        self.best_after = []
        """The least value after 0, 1, 2... iterations."""

    def run(self, engine, draws, **options):
        with suppress(BudgetSpent):
            engine(self, draws, **options)
        return self

    def evaluate(self, x):
        if len(self.values) == self.max_evals:
            raise BudgetSpent
        value = self.fun(x)
        self.points.append(x.copy())
        self.values.append(math.inf if math.isnan(value) else value)
        return self.values[-1]

    def scatter(self, draw, count):
        """Uniform points and their values."""
        points = self.lower + draw(count, self.dim) * self.width
        return points, np.array([self.evaluate(x) for x in points])

    def populate(self, draw, count):
        """The first members. While none has a finite value, an iteration draws them all again."""
        points, values = self.scatter(draw, count)
        while np.isinf(values).all():
            next(self.iterations())
            points, values = self.scatter(draw, count)
        return points, values

    def clip(self, x):
        return np.clip(x, self.lower, self.upper)

    def iterations(self):
        """The used share of the run at the start of each iteration. The last starts at 1."""
        while True:
            done = len(self.best_after)
            self.best_after.append(min(self.values))
            if done == self.max_iter:
                raise BudgetSpent
            yield max(len(self.values) / self.max_evals, done / max(self.max_iter - 1, 1))
