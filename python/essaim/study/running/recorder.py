"""The objective that a study hands to a solver, which is not trusted to keep the score.

It counts every evaluation, notes each new best, gives no credit outside the box, and ends the run
at the budget. It is on the path of every evaluation, so it is written for speed.
"""

import math
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn, Self

import numpy as np
from numpy import array, less_equal  # quicker to look up than attributes of `np`

from essaim.arrays import Counts, Floats
from essaim.objectives.values import to_float

# A solver that has been refused this often is catching even `BaseException`, perhaps for ever.
_REFUSALS_BORNE = 1000
_FLOAT = np.dtype(np.float64)


class BudgetSpent(BaseException):
    """Ends a run. Like `KeyboardInterrupt`, it passes through `except Exception`."""


class _Chain(threading.local):
    """Each thread's `[lower, point, upper]`, in which one comparison checks both sides."""

    def __init__(self, lower: Floats, upper: Floats) -> None:
        dim, chain = len(lower), np.concatenate((lower, lower, upper))
        slot, in_order = chain[dim : 2 * dim].data.cast("B"), bytearray(2 * dim)
        self.views = slot, chain[: 2 * dim], chain[dim:], np.frombuffer(in_order, bool), in_order


class Recorder:
    """The score of one run: `nfev`, how many were `outside`, the `best` value and its `x`."""

    def __init__(
        self, fun: Callable[..., object], lower: Floats, upper: Floats, max_evals: int | None
    ) -> None:
        self.nfev = 0
        self.outside = 0
        self.best = math.inf
        self._fun = fun
        self._shape = lower.shape
        self._max_evals = max_evals or sys.maxsize
        self._chain = _Chain(lower, upper)
        self._best_point = b""
        self._improvements: list[tuple[int, float]] = []
        self._refusals = 0

    def evaluate(self, x: Any) -> Any:
        """The value at one point, or the values at `(n, d)` of them."""
        point = array(x, _FLOAT)
        if point.shape != self._shape:
            return self._batch(point)
        if self.nfev >= self._max_evals:
            self._refuse()
        self.nfev += 1
        slot, below, above, mask, mask_bytes = self._chain.views
        slot[:] = asked = point.tobytes()  # kept, as the objective may write to its argument
        less_equal(below, above, mask)
        if 0 in mask_bytes:  # many times quicker than `mask.all()`
            self.outside += 1
            return math.inf
        value = self._fun(point)
        value = float(value) if isinstance(value, float) else to_float(value)
        if value < self.best:
            self.best, self._best_point = value, asked
            self._improvements.append((self.nfev, value))
        return value

    @property
    def x(self) -> Floats | None:
        """The best point, if any had a value below infinity."""
        return np.frombuffer(self._best_point).copy() if self._best_point else None

    def history(self) -> tuple[Counts, Floats]:
        """The evaluation at which each new best was found, and its value."""
        nfev, values = np.array(self._improvements).reshape(-1, 2).T
        return nfev.astype(np.int64), values.copy()

    def run(self, solver: Callable[[Callable[[Any], Any]], object]) -> None:
        """Call `solver` with this objective, until it returns or spends the budget."""
        tracer = sys.gettrace()
        try:
            solver(self.evaluate)
        except BudgetSpent:
            pass
        finally:
            if self._refusals >= _REFUSALS_BORNE:
                sys.settrace(tracer)

    def __deepcopy__(self, memo: object) -> Self:
        """Some libraries copy their objective. The copy must count against the same budget."""
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a study cannot count evaluations in another process: "
            "give workers= to the study, and not to the solver"
        )

    def _batch(self, points: Floats) -> Floats:
        if points.ndim != 2 or points.shape[1:] != self._shape:
            raise ValueError(
                f"the objective takes a point of shape {self._shape}, or one such point a row, "
                f"and was given the shape {points.shape}"
            )
        return np.array([self.evaluate(point) for point in points], np.float64)

    def _refuse(self) -> NoReturn:
        self._refusals += 1
        if self._refusals % _REFUSALS_BORNE == 0:
            _raise_in_handler(sys._getframe(1))
        raise BudgetSpent


def _raise_in_handler(frame: FrameType | None) -> None:
    """Have the line that handles the next exception raise, which its own `try` cannot catch."""

    def on_event(frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            raise BudgetSpent
        return on_event

    callers = []
    while frame is not None and frame.f_code is not Recorder.run.__code__:
        callers.append(frame)
        frame = frame.f_back
    if frame is not None:  # else this is a thread of the solver's own
        for caller in callers:
            caller.f_trace = on_event
        sys.settrace(lambda *_: None)
