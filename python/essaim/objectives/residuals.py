"""An objective that returns many numbers: residuals, or a model's values at the data."""

import math
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from essaim._core import Misfit
from essaim.arrays import Floats
from essaim.objectives.values import LAYOUT, describe

# Residuals that have failed at every point are named after so many points, and seconds.
_SUSPECT_POINTS, _SUSPECT_SECONDS = 20, 1.0


@dataclass(eq=False)
class Residuals:
    """f is the loss of `(function(...) - data) * weights`, or of `function(...)` with no data.

    A complex number counts as two real ones, side by side.
    """

    function: Any
    loss: tuple[str, float]
    data: Floats = field(default_factory=lambda: np.empty(0))
    weights: Floats = field(default_factory=lambda: np.empty(0))
    """Empty if all are 1."""
    shape: tuple[int, ...] | None = None
    """That of the data, as the user gave them."""
    is_complex: bool = False
    by_position: bool = False
    """Whether the function takes each variable as an argument, by position."""

    @property
    def real_shape(self) -> tuple[int, ...] | None:
        """That of a float array which needs no conversion."""
        return (*self.shape, 2) if self.shape is not None and self.is_complex else self.shape

    def misfit(self) -> Misfit:
        return Misfit(self.loss, self.data, self.weights)

    def convert(self, returned: object, count: int | None = None, dim: int = 0) -> Floats:
        """What the function returned for one point, or for a batch of `count`, as flat floats."""
        values = self._numbers(returned)
        if count is not None and values.shape[:1] != (count,):
            raise ValueError(
                f"{self._name} returned shape {values.shape} for {count} points. {LAYOUT}"
            )
        if self.shape is not None:
            values = self._matching_data(values, () if count is None else (count,), self.shape)
        if values.dtype.kind == "c" or self.is_complex:
            return np.array(values, np.complex128, order="C").ravel().view(np.float64)
        return np.array(values, np.float64, order="C").ravel()

    @property
    def _name(self) -> str:
        return "the function" if self.shape is None else "the model"

    def _numbers(self, returned: object) -> Any:
        try:
            values = np.asanyarray(returned)
        except ValueError:
            values = None
        if values is None or values.dtype.kind not in "biufc":
            raise TypeError(
                f"{self._name} must return an array of numbers, not {describe(returned)}"
            )
        if not isinstance(values, np.ma.MaskedArray):
            return values
        # A masked residual is taken for missing data. A model's masked value has failed.
        return np.ma.filled(values + 0.0, 0 if self.shape is None else np.nan)

    def _matching_data(self, values: Any, batch: tuple[int, ...], shape: tuple[int, ...]) -> Any:
        if values.dtype.kind == "c" and not self.is_complex:
            raise TypeError("the model returned complex numbers, but ydata is real")
        each = values.shape[len(batch) :]
        if not each:
            return np.broadcast_to(values.reshape(-1, 1), (values.size, math.prod(shape)))
        # A column matches a row, but is never broadcast against it.
        long, wanted = ([length for length in axes if length != 1] for axes in (each, shape))
        if long != wanted:
            raise ValueError(f"the model returned shape {each}, but ydata has shape {shape}")
        return values


def warn_of_failures(misfit: Misfit, seconds: float) -> bool:
    """Name the residuals that spoil a long search, and say whether it did.

    The search goes on, since they may be finite in a small part of the box.
    """
    failing = misfit.always_failing() if seconds > _SUSPECT_SECONDS else None
    if failing is None or failing[0] < _SUSPECT_POINTS:
        return False
    points, count, first = failing
    warnings.warn(
        f"{count} of the residuals failed (NaN or infinite) at each of the first {points} points, "
        f"first at index {first}. If data are missing there, stop the search and leave them out",
        RuntimeWarning,
        stacklevel=1,
    )
    return True
