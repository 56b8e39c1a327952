"""The one type behind every profile: a step curve for each solver.

Each problem has a threshold for each solver: the least level, be it a precision, a ratio or a
budget, at which the solver is credited with it, or infinity if it never is. A curve's height
depends only on how many thresholds a level has passed, so sorting them once makes it exact.
"""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from essaim.arrays import Counts, Floats

if TYPE_CHECKING:
    from essaim.plot.steps import Curve


class StepCurves:
    """A step curve for each of `solvers`. Call it with a level to read their heights."""

    def __init__(
        self,
        thresholds: Floats,
        solvers: tuple[str, ...],
        level: str,
        start: float,
        weights: Floats | None = None,
    ) -> None:
        self.solvers = solvers
        # The place of each solver's colour, which a study sets so that it holds in every figure.
        self.looks = list(range(len(solvers)))
        self._level = level
        self._start = start
        self._rows = thresholds.shape[1]
        self._weights = weights
        self._shares: Floats | None = None
        if weights is not None:
            thresholds = np.where(weights > 0, thresholds, np.inf)
            order = np.argsort(thresholds, axis=1)
            sums = np.cumsum(np.take_along_axis(weights, order, axis=1), axis=1)
            self._shares = np.pad(sums / sums[:, -1:], [(0, 0), (1, 0)])
        self._steps = [row[: np.searchsorted(row, np.inf)] for row in np.sort(thresholds, axis=1)]

    def __call__(self, level: ArrayLike) -> Floats:
        """One height for each solver, in the order of `solvers`; `(levels, solvers)` for many.

        >>> from essaim import profiles
        >>> profiles.performance([[1, 2], [3, 1]])([1, 2, 3]).tolist()
        [[0.5, 0.5], [0.5, 1.0], [1.0, 1.0]]
        """
        levels = np.asarray(level, dtype=np.float64)
        if np.isnan(levels).any():
            raise ValueError(f"{self._level} must be a number, not NaN")
        heights = np.empty((len(self.solvers), levels.size))
        for solver, row in enumerate(heights):
            row[:] = self._at(solver, levels.ravel())
        return heights.T.reshape(*levels.shape, len(self.solvers))

    def to_frame(self) -> pd.DataFrame:
        """The exact curves: a row for each level at which any steps, which holds until the next.

        >>> from essaim import profiles
        >>> profiles.performance({"a": [1, 3], "b": [2, 1]}).to_frame()["b"].to_dict()
        {1.0: 0.5, 2.0: 1.0, 3.0: 1.0}
        """
        levels = np.union1d(self._all_steps(), [self._start])
        index = pd.Index(levels, name=self._level)
        return pd.DataFrame(self(levels), index=index, columns=list(self.solvers), copy=False)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {', '.join(self.solvers)} on {self._rows} problems>"

    def _height(self, solver: int, passed: Counts) -> Floats:
        """The solver's height once it has passed so many thresholds."""
        return np.asarray(
            passed / self._rows if self._shares is None else self._shares[solver, passed]
        )

    def _weights_of(self, solver: int) -> Floats | None:
        return None if self._weights is None else self._weights[solver]

    def _at(self, solver: int, levels: Floats) -> Floats:
        return self._height(solver, np.searchsorted(self._steps[solver], levels, side="right"))

    def _all_steps(self) -> Floats:
        return np.concatenate(self._steps)

    def _curves(self) -> "list[Curve]":
        from essaim.plot.steps import Curve

        return [
            Curve(name, self._steps[solver], partial(self._at, solver), self.looks[solver])
            for solver, name in enumerate(self.solvers)
        ]
