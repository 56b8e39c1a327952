"""Correlated errors: if their covariance is L L', those of inv(L) r are independent."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from essaim.arrays import Floats

# NumPy has no triangular solver, and to invert all of L would take many times as long as a fit.
# So it is solved by forward substitution, on blocks of so many rows.
_BLOCK = 96
_ASYMMETRY = 1e-8
_REFUSAL = "a matrix as sigma must be real, symmetric and positive definite"


class Whitener:
    def __init__(self, covariance: NDArray[Any]) -> None:
        blocks = [slice(start, start + _BLOCK) for start in range(0, len(covariance), _BLOCK)]
        allowed = _ASYMMETRY * np.abs(covariance.diagonal()).max(initial=0)
        gaps = (abs(covariance[: it.stop, it] - covariance[it, : it.stop].T).max() for it in blocks)
        if np.iscomplexobj(covariance) or not all(gap <= allowed for gap in gaps):
            raise ValueError(_REFUSAL)
        try:
            self._lower = np.linalg.cholesky(covariance)
        except np.linalg.LinAlgError:
            raise ValueError(_REFUSAL) from None
        self._inverses = [(rows, np.linalg.inv(self._lower[rows, rows])) for rows in blocks]

    def __call__(self, residuals: Floats) -> Floats:
        """inv(L) r for each of a stack of columns r."""
        solved = np.empty_like(residuals)
        for rows, inverse in self._inverses:
            known = self._lower[rows, : rows.start] @ solved[:, : rows.start]
            solved[:, rows] = inverse @ (residuals[:, rows] - known)
        return solved
