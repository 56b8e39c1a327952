"""Resample the test set without recomputing a profile.

A resample only changes how often each problem counts. The order of a solver's thresholds stays,
so its resampled curve is a running sum of those counts in that order.
"""

from collections.abc import Iterator
from functools import cached_property
from math import factorial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from essaim.arguments import read_count
from essaim.arrays import Counts, Floats

MAX_DRAWS = 1_000_000_000
"""The most problems times resamples."""
# Work on this many numbers at a time, so that they stay in the processor's cache.
_BLOCK = 1 << 16


class Resamples:
    """Draws of as many problems as there are, with replacement; `groups` maps rows to problems."""

    def __init__(self, groups: Counts, resamples: int, seed: int | None) -> None:
        rows_of = np.bincount(groups)
        problems, resamples = len(rows_of), read_count("resamples", resamples, least=2)
        if problems * resamples > MAX_DRAWS:
            raise ValueError(
                f"{resamples:,} resamples of {problems:,} problems are past the limit of "
                f"{MAX_DRAWS:,} draws; ask for fewer resamples"
            )
        self._groups = groups
        self._counts = _draw_counts(problems, resamples, np.random.default_rng(seed))
        self._rows = np.full(resamples, float(len(groups)))
        if rows_of.min() < rows_of.max():
            self._rows = self._weighted(rows_of[None].astype(np.float64))[0]
        # Sums are quickest in 16 bits, which cannot overflow on this many rows.
        self._stride = np.iinfo(np.uint16).max // int(self._counts.max())

    def means(self, scores: Floats, weights: Floats | None = None) -> Floats:
        """The mean over rows of `scores`, solvers by rows, in each resample."""
        if weights is None:
            return np.asarray(self._sums(scores) / self._rows)
        return np.asarray(self._sums(scores * weights) / self._sizes(weights))

    def shares(
        self, order: Counts, passed: Counts, weights: Floats | None = None
    ) -> Iterator[Floats]:
        """The share of each resample that the first `passed` rows in `order` make up.

        `passed` ascends. The answer, `(passed, resamples)`, comes a few rows at a time.
        """
        problems = self._groups[order]
        ends = np.union1d(passed, np.arange(0, passed.max(initial=0), self._stride))
        wanted = np.isin(ends, passed)
        bounds = np.concatenate([[0], ends])
        counted: NDArray[Any] = np.ones(bounds[-1], np.uint16)
        sizes = self._rows
        so_far = np.zeros(len(sizes), np.min_scalar_type(int(sizes.max())))
        if weights is not None:
            counted, sizes = weights[order], self._sizes(weights[None])[0]
            so_far = np.zeros(len(sizes))
        for block in _blocks(len(ends), len(sizes)):
            cuts = bounds[block.start : block.stop + 1]
            span = slice(cuts[0], cuts[-1])
            shape = (len(cuts) - 1, len(self._counts))
            between = csr_array((counted[span], problems[span], cuts - cuts[0]), shape)
            counts = self._counts if weights is None else self._float_counts
            totals = (between @ counts).astype(so_far.dtype, copy=False)
            for row in totals:  # several times quicker than `cumsum` down the columns
                row += so_far
                so_far = row
            yield totals[wanted[block]] / sizes

    @cached_property
    def _float_counts(self) -> Floats:
        return self._counts.astype(np.float64)

    def _sums(self, scores: Floats) -> Floats:
        by_problem = np.array([np.bincount(self._groups, row) for row in scores], np.float64)
        return self._weighted(by_problem)

    def _sizes(self, weights: Floats) -> Floats:
        """The weight of each resample. One that has none is given a little, and so no share."""
        return np.maximum(self._sums(weights), np.finfo(np.float64).tiny)

    def _weighted(self, by_problem: Floats) -> Floats:
        """The sum of each row of `by_problem` over the problems of each resample."""
        total = np.zeros((len(by_problem), len(self._rows)))
        for block in _blocks(*self._counts.shape):
            total += by_problem[:, block] @ self._counts[block].astype(np.float64)
        return total


def _blocks(rows: int, columns: int) -> Iterator[slice]:
    height = max(_BLOCK // columns, 1)
    return (slice(first, first + height) for first in range(0, rows, height))


def _draw_counts(problems: int, resamples: int, random: np.random.Generator) -> NDArray[np.uint16]:
    """How often each problem is drawn in each resample, in half the time of drawing one by one.

    Independent Poisson counts are, given their total, those of so many uniform draws. So look
    such counts up from 16 random bits each, with a mean that leaves the total a little short, and
    make only the remaining draws singly.
    """
    mean = max(1 - 3 / problems**0.5, 0)
    at_most = np.cumsum([mean**count / factorial(count) for count in range(12)]) * np.exp(-mean)
    table = np.searchsorted(at_most, (np.arange(1 << 16) + 0.5) / (1 << 16)).astype(np.uint16)
    counts = np.empty((problems, resamples), np.uint16)
    drawn = np.zeros(resamples, np.int64)
    for rows in _blocks(problems, resamples):
        block = counts[rows]
        bits = random.bit_generator.random_raw(block.size // 4 + 1).view(np.uint16)
        np.take(table, bits[: block.size].reshape(block.shape), out=block, mode="clip")
        drawn += block.sum(axis=0, dtype=np.uint32)
    overshot = drawn > problems  # about one in a thousand, which start again from nothing
    counts[:, overshot] = drawn[overshot] = 0
    remaining = problems - drawn
    for columns in _blocks(resamples, int(remaining.mean()) + 1):
        places = np.repeat(np.arange(*columns.indices(resamples)), remaining[columns])
        places += resamples * random.integers(problems, size=len(places))
        np.add.at(counts.reshape(-1), places, np.uint16(1))
    return counts
