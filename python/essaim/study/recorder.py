"""The objective that a study hands to a solver, which is not trusted to keep the score.

It counts every evaluation, notes each new best, gives no credit outside the box, and ends the run
at the budget. It is on the path of every evaluation, so it is written for speed.
"""

import math
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn, Self

import numpy as np

from essaim.arrays import Counts, Floats
from essaim.objectives.values import to_float

# A solver that has been refused this often is catching even `BaseException`, perhaps for ever.
_REFUSALS_BORNE = 1000


class BudgetSpent(BaseException):
    """Ends a run. Like `KeyboardInterrupt`, it passes through `except Exception`."""


class Recorder:
    """Call it as `fun`, with one point or with `(n, d)` of them."""

    def __init__(
        self, fun: Callable[..., object], lower: Floats, upper: Floats, max_evals: int | None
    ) -> None:
        self.nfev = 0
        self.outside = 0
        self.best = math.inf
        self._fun = fun
        self._lower = lower
        self._upper = upper
        self._shape = lower.shape
        self._max_evals = max_evals or sys.maxsize
        self._all = b"\1" * len(lower)
        self._best_point = b""
        self._improvements: list[tuple[int, float]] = []
        self._refusals = 0

    def __call__(self, x: Any) -> Any:
        point = np.array(x, np.float64)
        if point.shape != self._shape:
            return self._batch(point)
        if self.nfev >= self._max_evals:
            self._refuse()
        self.nfev += 1
        # Comparing the bytes of a mask takes a tenth of the time of `all()`. NaN is outside.
        if not (point >= self._lower).tobytes() == (point <= self._upper).tobytes() == self._all:
            self.outside += 1
            return math.inf
        asked = point.tobytes()  # the objective may write to its argument
        value = self._fun(point)
        if type(value) is not float:
            value = to_float(value)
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

    def run(self, solver: Callable[["Recorder"], object]) -> None:
        """Call `solver` with this objective, until it returns or spends the budget."""
        tracer = sys.gettrace()
        try:
            solver(self)
        except BudgetSpent:
            pass
        finally:
            if self._refusals >= _REFUSALS_BORNE:
                sys.settrace(tracer)

    def __deepcopy__(self, memo: object) -> Self:
        """Some libraries copy their objective. The copy must count against the same budget."""
        return self

    def __copy__(self) -> Self:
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
        return np.array([self(point) for point in points], np.float64)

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
