"""Resample the test set without recomputing a profile.

A resample only changes how often each problem counts. The order of a solver's thresholds stays,
so its resampled curve is a running sum of those counts in that order.
"""

from collections.abc import Iterator
from operator import index

import numpy as np
from scipy.sparse import csr_array

from essaim.arrays import Counts, Floats

MAX_DRAWS = 1_000_000_000
"""The most problems times resamples."""
# Work on this many numbers at a time, so that they stay in the processor's cache.
_BLOCK = 1 << 16
# Draw this many resamples at a time: their counts of one problem fill a cache line.
_WIDTH = 32


class Resamples:
    """Draws of as many problems as there are, with replacement; `groups` maps rows to problems."""

    def __init__(self, groups: Counts, resamples: int, seed: int | None) -> None:
        rows_of = np.bincount(groups)
        problems, resamples = len(rows_of), index(resamples)
        if resamples < 2:
            raise ValueError(f"resamples must be at least 2, not {resamples}")
        if problems * resamples > MAX_DRAWS:
            raise ValueError(
                f"{resamples:,} resamples of {problems:,} problems are past the limit of "
                f"{MAX_DRAWS:,} draws; ask for fewer resamples"
            )
        self._groups = groups
        self._counts = np.empty((problems, resamples), np.uint16)
        self._rows = np.full(resamples, float(len(groups)))
        unequal = rows_of.min() < rows_of.max()
        stream = np.random.SFC64(seed)
        for first in range(0, resamples, _WIDTH):
            block = np.empty((min(_WIDTH, resamples - first), problems), np.uint16)
            for counts in block:
                counts[:] = np.bincount(_draw(stream, problems), minlength=problems)
            self._counts[:, first : first + _WIDTH] = block.T
            if unequal:
                self._rows[first : first + _WIDTH] = block @ rows_of
        # Sums are quickest in 16 bits, which cannot overflow on this many rows.
        self._stride = np.iinfo(np.uint16).max // int(self._counts.max())

    def means(self, scores: Floats) -> Floats:
        """The mean over rows of `scores`, solvers by rows, in each resample."""
        by_problem = np.stack([np.bincount(self._groups, row) for row in scores])
        height = max(_BLOCK // len(self._rows), 1)
        total = np.zeros((len(scores), len(self._rows)))
        for first in range(0, len(self._counts), height):
            block = slice(first, first + height)
            total += by_problem[:, block] @ self._counts[block].astype(np.float64)
        return np.asarray(total / self._rows)

    def shares(self, order: Counts, passed: Counts) -> Iterator[Floats]:
        """The share of each resample that the first `passed` rows in `order` make up.

        `passed` ascends. The answer, `(passed, resamples)`, comes a few rows at a time.
        """
        problems = self._groups[order]
        ends = np.union1d(passed, np.arange(0, passed.max(initial=0), self._stride))
        wanted = np.isin(ends, passed)
        bounds = np.concatenate([[0], ends])
        ones = np.ones(bounds[-1], np.uint16)
        height = max(_BLOCK // len(self._rows), 1)
        so_far = np.zeros(len(self._rows), np.min_scalar_type(int(self._rows.max())))
        for first in range(0, len(ends), height):
            cuts = bounds[first : first + height + 1]
            span = slice(cuts[0], cuts[-1])
            shape = (len(cuts) - 1, len(self._counts))
            between = csr_array((ones[span], problems[span], cuts - cuts[0]), shape)
            totals = (between @ self._counts).astype(so_far.dtype, copy=False)
            for row in totals:  # several times quicker than `cumsum` down the columns
                row += so_far
                so_far = row
            yield totals[wanted[first : first + height]] / self._rows


def _draw(stream: np.random.BitGenerator, count: int) -> Counts:
    """`count` whole numbers below `count`, in half the time of `Generator.integers`.

    Scaling 32 random bits with no rejection step is uneven by at most `count` parts in 2 ** 32.
    """
    draws = stream.random_raw((count + 1) // 2).view(np.uint32)[:count].astype(np.int64)
    draws *= count
    draws >>= 32
    return draws
