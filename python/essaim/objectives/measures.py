"""A measure calls the objective and the constraints from Python, and gives rows `[f, c...]`.

It is what travels to a worker, so the functions of one point are always called one after the
other in one place. It learns how many values each constraint has from the first point it sees.
"""

import math
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import numpy as np

from essaim._core import Function
from essaim.arrays import Floats
from essaim.objectives.constraints import Constraint, Standardiser
from essaim.objectives.values import LAYOUT, to_batch, to_columns, to_components, to_float


class Measure:
    """What the pointwise and the vectorised form share."""

    def __init__(
        self, fun: Callable[..., Any], args: tuple[object, ...], constraints: Sequence[Constraint]
    ) -> None:
        self._fun = fun
        self._args = args
        self._constraints = constraints
        self._functions = [(c.fun, c.args, c.name) for c in constraints if c.fun is not None]
        self._matrices = [c.matrix for c in constraints if c.matrix is not None]
        self._widths: list[int] | None = None
        self.equalities: list[bool] = []

    def evaluate(self, points: Floats, deadline: float, keep: Callable[[Floats], None]) -> None:
        """Hand `keep` the rows of the first points: those done by the deadline or an exception."""
        raise NotImplementedError

    def __call__(self, points: Floats) -> Floats:
        """The rows of all the points."""
        parts: list[Floats] = []
        self.evaluate(points, math.inf, parts.append)
        return np.concatenate(parts)

    def _learn(self, widths: list[int]) -> None:
        """Note how many values each constraint function returned, which must never change."""
        if self._widths is None:
            all_widths = widths + [len(matrix) for matrix in self._matrices]
            self._standardise = Standardiser(self._constraints, all_widths)
            self.equalities = self._standardise.equalities
            self._widths = widths
        for (_, _, name), before, now in zip(self._functions, self._widths, widths, strict=True):
            if before != now:
                raise ValueError(
                    f"{name} returned {before} values at one point and {now} at another"
                )

    def _complete(self, points: Floats, rows: Floats) -> Floats:
        """From the results of the functions to `[f, c...]`."""
        if not self._constraints:
            return rows
        if self._matrices:
            # One product a point: the bits of the user's own `A @ x`, however a batch is split.
            with np.errstate(all="ignore"):
                products = [(matrix @ points[:, :, None])[:, :, 0] for matrix in self._matrices]
            rows = np.concatenate([rows, *products], axis=1)
        return self._standardise(rows)


class PointMeasure(Measure):
    """Each function takes one point, and gets its own copy of it."""

    def evaluate(self, points: Floats, deadline: float, keep: Callable[[Floats], None]) -> None:
        fun, args, functions = self._fun, self._args, self._functions
        values: list[float] = []
        done, count = 0, len(points)
        try:
            for x in points:
                value = fun(x.copy(), *args)
                row = [value if isinstance(value, float) else to_float(value)]
                widths = []
                for function, its_args, name in functions:
                    value = function(x.copy(), *its_args)
                    if isinstance(value, float):
                        row.append(value)
                        widths.append(1)
                    else:
                        components = to_components(value, name)
                        row += components
                        widths.append(len(components))
                if widths != self._widths:
                    self._learn(widths)
                values += row
                done += 1
                # Running off the end of an array costs NumPy an IndexError.
                if done == count or perf_counter() > deadline:
                    break
        finally:
            if done:
                width = 1 + sum(self._widths or ())
                rows = np.fromiter(values, np.float64, done * width).reshape(done, width)
                keep(self._complete(points[:done], rows))


class BatchMeasure(Measure):
    """Each function takes `(n, d)` points, and gets its own copy of them."""

    def __init__(
        self, fun: Callable[..., Any], args: tuple[object, ...], constraints: Sequence[Constraint]
    ) -> None:
        super().__init__(fun, args, constraints)
        self._layout_proven = isinstance(fun, Function) and not self._functions

    def evaluate(self, points: Floats, deadline: float, keep: Callable[[Floats], None]) -> None:
        n, d = points.shape
        if n == d > 1 and not self._layout_proven:
            # On a square batch, a function that takes columns for points would go unnoticed.
            keep(self._rows(points[:-1]))
            points = points[-1:]
        keep(self._rows(points))

    def _rows(self, points: Floats) -> Floats:
        n, d = points.shape
        columns = [to_batch(self._call(self._fun, points, self._args), n, d)[:, None]]
        for function, args, name in self._functions:
            columns.append(to_columns(self._call(function, points, args), n, d, name))
        self._learn([column.shape[1] for column in columns[1:]])
        self._layout_proven = True
        return self._complete(points, np.concatenate(columns, axis=1))

    def _call(self, function: Callable[..., object], points: Floats, args: Any) -> object:
        try:
            return function(points.copy(), *args)
        except Exception as error:
            if not self._layout_proven:
                error.add_note(f"This first call had points of shape {points.shape}. {LAYOUT}")
            raise
