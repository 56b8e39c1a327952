"""Quality profiles and test set profiles (Fasano, Piermarini and Roma, arXiv:2607.16798).

Solver s is credited with a problem at precision tau if f_s - f_L <= tau (f0 - f_L), so its
threshold is the share of the starting gap that it left: (f_s - f_L) / (f0 - f_L).
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from essaim.arguments import read_positive
from essaim.arrays import Counts, Floats
from essaim.profiles.curves import StepCurves
from essaim.profiles.table import Table, Values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from essaim.profiles.bootstrap import Resamples

# Areas that agree this closely differ only by the rounding of their sums.
_TIE = 1e-12
# A normal variable lies within this many standard deviations of its mean 95% of the time.
_BAND_DEVIATIONS = 1.96


class QualityProfile(StepCurves):
    """The share of problems that each solver solves to a precision tau, from 0 to 1.

    `problems` is their number, with the rows of a group counted as one.
    """

    def __init__(
        self, gaps: Floats, solvers: tuple[str, ...], groups: Counts, weights: Floats | None
    ) -> None:
        super().__init__(gaps, solvers, "tau", 0, weights)
        self._gaps = gaps
        self._groups = groups
        self.problems = int(groups.max()) + 1

    def area(self, r1: float = 1, r2: float = 1) -> Floats:
        """Each solver's exact integral of Q(t ** r1) ** r2 over t from 0 to 1; 1 is the best.

        A larger `r1` gives more weight to high accuracy, and a larger `r2` to reliability.

        >>> from essaim import profiles
        >>> profiles.quality([[0, 1], [2, 0]], f0=[4, 4]).area().tolist()
        [0.75, 0.875]
        """
        root = 1 / read_positive("r1", r1)
        even = np.arange(self._rows + 1)[None] / self._rows
        rises = np.diff((even if self._shares is None else self._shares) ** read_positive("r2", r2))
        rises = np.broadcast_to(rises, self._gaps.shape)
        return np.array(
            [
                (1 - gaps**root) @ row[: len(gaps)]
                for gaps, row in zip(self._steps, rises, strict=True)
            ]
        )

    def test_set_profile(
        self, resamples: int = 1000, seed: int | None = 0, *, r2: float = 1
    ) -> "TestSetProfile":
        """The variance of Q(tau) ** r2 over test sets drawn from this one with replacement.

        >>> from essaim import profiles
        >>> q = profiles.quality([[0, 1], [2, 0]], f0=[4, 4])
        >>> q.test_set_profile()(0.3).round(1).tolist()
        [0.1, 0.0]
        """
        draws = self._resample(resamples, seed)
        return TestSetProfile(self, draws, read_positive("r2", r2))

    def win_probability(
        self, resamples: int = 1000, seed: int | None = 0, *, r1: float = 1, r2: float = 1
    ) -> Floats:
        """At `[i, j]`, the share of resampled test sets on which solver i has the larger area.

        All solvers meet the same resamples, and a tie counts half.

        >>> from essaim import profiles
        >>> profiles.quality([[0, 1], [0, 2]], f0=[4, 4]).win_probability().tolist()
        [[0.5, 1.0], [0.0, 0.5]]
        """
        r1, r2 = read_positive("r1", r1), read_positive("r2", r2)
        draws = self._resample(resamples, seed)
        # Compare the areas above the curves: 1 - area would round small gaps away.
        places = np.minimum(self._gaps, 1) ** (1 / r1)
        if r2 == 1:
            above = draws.means(places, self._weights)
        else:
            above = np.stack(
                [_area_above(row, draws, r2, self._weights_of(i)) for i, row in enumerate(places)]
            )
        wins = np.stack([(mine < above * (1 - _TIE)).mean(axis=1) for mine in above])
        return np.asarray((1 + (wins - wins.T)) / 2)

    def plot(
        self,
        r1: float = 1,
        r2: float = 1,
        *,
        log: bool = False,
        band: bool = False,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw Q(tau) ** r2 on `ax` or a new figure.

        `r1` above 1 widens the accurate end of the axis; `log` makes it logarithmic instead, with
        a place for zero. `band` shades 1.96 standard deviations of the test set profile.

        >>> from essaim import profiles
        >>> ax = profiles.quality([[0, 1], [2, 0]], f0=[4, 4]).plot(r1=5, band=True)
        >>> len(ax.lines)
        2
        """
        from essaim.plot import steps

        r2 = read_positive("r2", r2)
        curves = [
            replace(curve, height=partial(_scaled, curve.height, 1, r2)) for curve in self._curves()
        ]
        if band:
            variances = self.test_set_profile(r2=r2)._curves()
            curves = [
                replace(curve, spread=partial(_scaled, variance.height, _BAND_DEVIATIONS, 0.5))
                for curve, variance in zip(curves, variances, strict=True)
            ]
        ax = _precision_axes(self, ax, r1, log, "Share of problems solved", r2)
        steps.share_axis(ax)
        steps.draw(ax, curves)
        return ax

    def _resample(self, resamples: int, seed: int | None) -> "Resamples":
        from essaim.profiles.bootstrap import Resamples  # SciPy is slow to import

        return Resamples(self._groups, resamples, seed)


class TestSetProfile(StepCurves):
    """How much each solver's quality profile owes to the choice of problems, as a variance."""

    __test__ = False  # or pytest would collect it from any test module that imports it

    def __init__(self, quality: QualityProfile, draws: "Resamples", r2: float) -> None:
        gaps = quality._gaps
        super().__init__(gaps, quality.solvers, "tau", 0, quality._weights)
        self.looks = quality.looks
        self._orders = np.argsort(gaps, axis=1)
        self._draws = draws
        self._r2 = r2

    def plot(self, r1: float = 1, *, log: bool = False, ax: "Axes | None" = None) -> "Axes":
        """Draw the variances on `ax` or a new figure, with the axis of `QualityProfile.plot`.

        >>> from essaim import profiles
        >>> t = profiles.quality([[0, 1], [2, 0]], f0=[4, 4]).test_set_profile()
        >>> t.plot(log=True).get_ylabel()
        'Variance of the share solved'
        """
        from essaim.plot import steps

        ax = _precision_axes(self, ax, r1, log, "Variance of the share solved", self._r2)
        steps.draw(ax, self._curves())
        steps.variance_axis(ax)
        return ax

    def _height(self, solver: int, passed: Counts) -> Floats:
        distinct, places = np.unique(passed, return_inverse=True)
        variances = [np.empty(0)]
        for shares in self._draws.shares(self._orders[solver], distinct, self._weights_of(solver)):
            if self._r2 != 1:
                shares **= self._r2
            shares -= shares.mean(axis=1, keepdims=True)
            variances.append(np.einsum("ij,ij->i", shares, shares) / (shares.shape[1] - 1))
        return np.concatenate(variances)[places]


def quality(
    values: Values,
    f0: ArrayLike | None = None,
    strong: bool = False,
    reference: ArrayLike | None = None,
    *,
    groups: Any = None,
    weights: ArrayLike | None = None,
    solvers: Iterable[object] | None = None,
) -> QualityProfile:
    """The share of problems on which each solver ends within tau of the gap from start to best.

    `values` holds each solver's least value, problems by solvers; one that is not finite is a
    failure. `f0` is the value at each problem's start point; a `strong` profile puts the worst
    solver's value in its place. `reference` holds known optima; without it, or where it is NaN,
    the best value of any solver stands in. Both default to the table's columns of those names.

    `groups` labels each row with its problem, where a problem has several rows, such as one for
    each seed. They then share their best value, and are resampled together. A table indexed by
    `problem` and `seed` is grouped so by default, and instances, named like `f-i1` and `f-i2`, are
    resampled together. `weights` says how much each row counts, or each value. `solvers` names the
    columns of an array.

    >>> from essaim import profiles
    >>> q = profiles.quality({"a": [0.0, 5.0], "b": [0.001, 1.0]}, f0=[10, 9])
    >>> q.solvers, q(1e-3).tolist()
    (('a', 'b'), [0.5, 1.0])
    """
    table = Table.of(values, "values", solvers)
    problems = _problem_numbers(table, groups)
    found = table.values
    np.copyto(found, np.nan, where=np.isinf(found))
    best = _references(table, found, problems, reference)
    start = np.fmax.reduce(found, axis=0) if strong else _start_values(table, f0, best)
    gaps, counts = _into_gap_ratios(found, start, best), table.weights(weights)
    if counts is not None:
        gaps[counts == 0] = np.inf
    functions = table.function_numbers(problems) if groups is None else problems
    return QualityProfile(gaps, table.solvers, functions, counts)


def _problem_numbers(table: Table, groups: Any) -> Counts:
    if groups is None:
        return table.problem_numbers()
    labels = pd.Index(table.aligned(groups, "groups"))
    table.check_length(labels.shape, "groups")
    return np.asarray(labels.factorize(use_na_sentinel=False)[0])


def _references(
    table: Table, found: Floats, problems: Counts, reference: ArrayLike | None
) -> Floats:
    least = np.full(len(problems), np.nan)
    with np.errstate(invalid="ignore"):
        np.fmin.at(least, problems, np.fmin.reduce(found, axis=0))
    given = table.column("reference") if reference is None else reference
    if given is None:
        return least[problems]
    known = table.numbers(given, "reference")
    if np.isinf(known).any():
        raise ValueError(
            f"reference is infinite in {table.name_rows(np.isinf(known))}; "
            "use NaN where the optimum is not known"
        )
    return np.where(np.isnan(known), least[problems], known)


def _start_values(table: Table, f0: ArrayLike | None, best: Floats) -> Floats:
    given = table.column("f0") if f0 is None else f0
    if given is None:
        raise ValueError(
            "a weak quality profile needs f0, the value at each problem's start point; "
            "a strong one (strong=True) does without"
        )
    start = table.numbers(given, "f0")
    start = np.where(np.isfinite(start), start, np.nan)
    if (best > start).any():
        raise ValueError(
            f"the reference, or the best value of any solver, is above f0 in "
            f"{table.name_rows(best > start)}; profiles are for minimisation from a common start"
        )
    return start


def _into_gap_ratios(found: Floats, start: Floats, best: Floats) -> Floats:
    """Overwrite `found` with (found - best) / (start - best), or infinity if no credit is due."""
    failed, above_best = ~(found <= start), found > best
    with np.errstate(all="ignore"):
        scale = np.where(np.isinf(start - best), 0.5, 1.0)  # halves cannot overflow
        found *= scale
        found -= best * scale
        found /= np.abs(start * scale - best * scale)
    # Raise negative gaps and 0 / 0 to zero, and keep a gap that underflowed above it.
    np.fmax(found, 0.0, out=found)
    found[above_best & (found == 0)] = np.finfo(np.float64).smallest_subnormal
    found[failed] = np.inf
    return found


def _area_above(places: Floats, draws: "Resamples", r2: float, weights: Floats | None) -> Floats:
    """The area above one solver's curve, which steps at `places`, in each resample."""
    order = np.argsort(places)
    widths = np.diff(places[order], prepend=0, append=1)
    passed = np.flatnonzero(widths)
    total: Any = 0.0
    first = 0
    for shares in draws.shares(order, passed, weights):
        total += widths[passed[first : first + len(shares)]] @ (1 - shares**r2)
        first += len(shares)
    return np.asarray(total)


def _scaled(height: Any, factor: float, power: float, levels: Floats) -> Floats:
    return np.asarray(factor * height(levels) ** power)


def _precision_axes(
    curves: StepCurves, ax: "Axes | None", r1: float, log: bool, height: str, r2: float
) -> "Axes":
    from essaim.plot import steps, style

    r1 = read_positive("r1", r1)
    ax = style.axes_or_new(ax)
    power = "" if r2 == 1 else f", to the power {r2:g}"
    style.label_axes(ax, "Share of the starting gap left", height + power)
    steps.precision_axis(ax, curves._all_steps(), r1, log)
    return ax
