"""A model with its data: what a result needs to predict, and a plot to draw."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from essaim.arrays import Floats
from essaim.fitting.data import Data, read_xdata
from essaim.objectives.variables import Variables


@dataclass(eq=False)
class Curve:
    model: Any
    xdata: Any
    args: tuple[object, ...]
    data: Data
    variables: Variables
    vectorized: bool

    def at(self, x: Floats, xdata: Any) -> NDArray[Any]:
        """The model's values for the parameters `x`, called as the search called it."""
        values: list[Any] = [
            int(value) if is_integer else value
            for value, is_integer in zip(x, self.variables.integers, strict=True)
        ]
        if self.vectorized:
            values = [np.array([value]) for value in values]
        args = read_xdata(xdata, self.model), *self.args
        if self.variables.by_keyword:
            returned = self.model(
                *args, **dict(zip(self.variables.names or (), values, strict=True))
            )
        else:
            returned = self.model(*args, *values)
        predicted: NDArray[Any] = np.asanyarray(returned)
        return predicted[0, ...] if self.vectorized else predicted
