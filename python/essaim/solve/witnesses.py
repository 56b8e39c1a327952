"""Pick the points that a checkpoint keeps beside its best, to tell later if the problem changed.

An edit that moves the optimum often leaves the value at the old one alone: a larger capacity, a
mended failure, a looser constraint. It shows at the failed, infeasible or much worse points near
by. A failed or much worse point is kept only if many of its neighbours are as bad. Otherwise it may
be a random failure or an outlier, which an unchanged objective would not repeat.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, zip_longest

import numpy as np

from essaim.arrays import Counts, Flags, Floats
from essaim.sameness import MAX_POINTS

_NEIGHBOURS = 32
# A violation far below the largest may be no more than rounding.
_CLEAR_VIOLATION = 1e-6


def pick_witnesses(
    best: Floats,
    earlier: Floats,
    sample: Floats,
    senses: Sequence[str],
    maximize: bool,
    is_noisy: bool,
) -> Floats:
    """Up to four rows `[x..., f, c...]`, from a `sample` and from those picked `earlier`."""
    table = np.concatenate([earlier, sample])
    dim = len(best) - 1 - len(senses)
    with np.errstate(all="ignore"):
        picker = _Picker(best, table, dim, len(earlier))
        steep, middling = picker.steep(maximize), picker.middling()
        # Noise hides an edit near the best point, and it takes three points to outweigh noise.
        others = [islice(steep, 1), picker.far()] if is_noisy else [steep, picker.far(), middling]
        kinds = [picker.failed(), picker.infeasible(senses), *others]
        in_turn = chain(
            (row for rows in zip_longest(*kinds) for row in rows if row is not None), middling
        )
        return table[list(islice(_distinct(in_turn, table[:, :dim]), MAX_POINTS - 1))]


def _distinct(rows: Iterator[int], points: Floats) -> Iterator[int]:
    seen = set()
    for row in rows:
        if (key := points[row].tobytes()) not in seen:
            seen.add(key)
            yield row


def _is_typical(is_alike: Flags) -> bool:
    """From its neighbours, nearest first. The counts were tuned on simulated random failures."""
    nearest, in_all = int(is_alike[:6].sum()), int(is_alike.sum())
    return nearest >= 4 or (nearest >= 2 and in_all >= max(5, len(is_alike) // 4))


class _Picker:
    """Each method gives the points of one kind, the most telling first."""

    def __init__(self, best: Floats, table: Floats, dim: int, vouched_for: int) -> None:
        offsets = table[:, :dim] / 2 - best[:dim] / 2  # Halves, which cannot overflow.
        self._points = offsets / np.abs(offsets).max(axis=0, initial=np.finfo(float).tiny)
        self._distances = np.linalg.norm(self._points, axis=1)
        self._gaps = table[:, dim] - best[dim]
        self._constraints = table[:, dim + 1 :]
        self._has_failed = ~np.isfinite(table[:, dim]) | np.isnan(self._constraints).any(axis=1)
        self._vouched_for = vouched_for

    def failed(self) -> Iterator[int]:
        return self._typical(self._has_failed, self._distances, lambda _: self._has_failed)

    def infeasible(self, senses: Sequence[str]) -> Iterator[int]:
        excesses = self._constraints[:, [sense != "equality" for sense in senses]]
        largest = np.where(np.isfinite(excesses), excesses, 0).max(axis=0, initial=0)
        is_clear = (excesses > _CLEAR_VIOLATION * largest).any(axis=1) & ~self._has_failed
        rows = np.flatnonzero(is_clear)
        return map(int, rows[np.argsort(self._distances[rows], kind="stable")])

    def steep(self, maximize: bool) -> Iterator[int]:
        rises = -self._gaps if maximize else self._gaps
        is_worse = (rises > 0) & ~self._has_failed
        return self._typical(is_worse, self._distances / rises, self._half_as_far_off)

    def far(self) -> Iterator[int]:
        return self._typical(~self._has_failed, -self._distances, self._half_as_far_off)

    def middling(self) -> Iterator[int]:
        """Those whose values are near the median, which no outlier is."""
        rows = np.flatnonzero(~self._has_failed & (self._distances > 0))
        rows = rows[np.argsort(self._gaps[rows], kind="stable")]
        return map(int, rows[: len(rows) // 2][::-1])

    def _half_as_far_off(self, row: int) -> Flags:
        is_off: Flags = np.abs(self._gaps) >= np.abs(self._gaps[row]) / 2
        return is_off & ~self._has_failed

    def _typical(
        self, is_of_kind: Flags, order: Floats, alike: Callable[[int], Flags]
    ) -> Iterator[int]:
        rows = np.flatnonzero(is_of_kind & (self._distances > 0))
        rows = rows[np.argsort(order[rows], kind="stable")]
        # Those in the places 1, 2, 4, 8... are tried, as points that are close fare alike.
        places = np.arange(1, len(rows) + 1)
        for row in rows[(places & (places - 1) == 0) | (rows < self._vouched_for)].tolist():
            if row < self._vouched_for or _is_typical(alike(row)[self._neighbours(row)]):
                yield row

    def _neighbours(self, row: int) -> Counts:
        offsets = self._points - self._points[row]
        nearest = np.argsort(np.einsum("ij,ij->i", offsets, offsets))[: _NEIGHBOURS + 1]
        others: Counts = nearest[nearest != row][:_NEIGHBOURS]
        return others
