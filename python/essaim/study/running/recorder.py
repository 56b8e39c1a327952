"""The objective that a study hands to a solver, which is not trusted to keep the score.

It counts every evaluation, notes each new best, gives no credit to an infeasible point, and ends
the run at the budget. It is on the path of every evaluation, so it is written for speed.
"""

import math
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, Self

import numpy as np
from greenlet import getcurrent, greenlet
from numpy import array, less_equal  # quicker to look up than attributes of `np`

from essaim.arrays import Counts, Floats
from essaim.objectives.values import to_batch, to_float
from essaim.study.running.cases import Case
from essaim.study.running.noise import (
    TARGET_DRAWS,
    draws_for,
    estimate_if_noisy,
    mean_if_below,
    mean_score,
)

# A solver that has been refused this often is catching even `BaseException`.
_REFUSALS_BORNE = 1000
# So many errors with no evaluation between them, as from a point of the wrong length, end a run.
_MISTAKES_BORNE = 1000
_MOST_SAMPLES = 16
_SAMPLE_SPACING = 1.2
# If the objective proves noisy, so many of the latest gains are evaluated afresh.
_GAINS_KEPT = 100
_FLOAT = np.dtype(np.float64)


class RunOver(BaseException):
    """Ends a run. Like `KeyboardInterrupt`, it passes through `except Exception`."""


class _Chain(threading.local):
    """Each thread's `[lower, point, upper]`, in which one comparison checks both sides."""

    def __init__(self, lower: Floats, upper: Floats) -> None:
        dim, chain = len(lower), np.concatenate((lower, lower, upper))
        slot, in_order = chain[dim : 2 * dim].data.cast("B"), bytearray(2 * dim)
        self.views = slot, chain[: 2 * dim], chain[dim:], np.frombuffer(in_order, bool), in_order


class Recorder:
    """The score of one run: `nfev`, how many were `outside`, the best `x`, and the history.

    If `sampled`, it also keeps a few points that were no gain, with their values.
    """

    def __init__(self, case: Case, sampled: bool = False) -> None:
        self.nfev = 0
        self.outside = 0
        self._case = case
        self._fun = case.begin_run()
        self._shape = case.lower.shape
        self._is_narrowed = case.integers is not None or case.is_guarded
        self._is_plain = not (self._is_narrowed or case.vectorized)
        self._max_evals = case.max_evals or sys.maxsize
        self._chain = _Chain(case.lower, case.upper)
        self._best = math.inf
        self._best_point = b""
        self._first_point = b""
        self._gain_points: deque[bytes] = deque(maxlen=_GAINS_KEPT)
        self._improvements: list[tuple[int, float]] = []
        self._samples: deque[tuple[bytes, float]] = deque(maxlen=_MOST_SAMPLES)
        self._next_sample = 0.0 if sampled else math.inf
        self._refusals = 0
        self._is_at_target = False
        self._target_estimate: float | None = None
        # What the solver may have caught.
        self._interrupt: KeyboardInterrupt | None = None
        self._error: Exception | None = None
        self._nfev_at_error = self._mistakes = 0
        self._has_value = False

    def evaluate(self, x: Any) -> Any:
        """The value at one point, or the values at `(n, d)` of them."""
        try:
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
            if not self._is_plain:
                if self._is_narrowed and not self._case.admits(point[None])[0]:
                    self.outside += 1
                    return math.inf
                if self._case.vectorized:
                    point = point[None]
            value = self._fun(point)
            value = float(value) if isinstance(value, float) else to_float(value)
            if value < self._best:
                self._has_value = True
                if self._case.feasibility is None or self._case.is_feasible(np.frombuffer(asked)):
                    self._credit(self.nfev, asked, value)
            elif self.nfev >= self._next_sample:
                self._sample(asked, value)
            return value
        except (Exception, KeyboardInterrupt) as error:
            self._note(error)
            raise

    @property
    def x(self) -> Floats | None:
        """The best point, if any was feasible with a value below infinity."""
        return np.frombuffer(self._best_point).copy() if self._best_point else None

    def history(self) -> tuple[Counts, Floats]:
        """The evaluation at which each new best was found, and its true value."""
        nfev, values = np.array(self._improvements).reshape(-1, 2).T
        return nfev.astype(np.int64), values.copy()

    def value_if_first(self, point: Floats) -> float | None:
        """The value at `point`, if that was the first gain."""
        return self._improvements[0][1] if point.tobytes() == self._first_point else None

    def samples(self) -> Floats | None:
        """Rows `[x..., value]`, by which a later call can tell that the objective has changed."""
        rows = [[*np.frombuffer(point), value] for point, value in self._samples]
        return np.array(rows) if rows else None

    def run(self, solver: Callable[[Callable[[Any], Any]], object]) -> object:
        """What `solver` returns when given this objective, or None if it had to be stopped.

        Even if the solver caught them, it raises Ctrl-C, and an error that kept the run from
        having any value or from going on.
        """
        # A greenlet is a call on this thread that can be left with no exception to catch.
        self._caller, self._solving = getcurrent(), greenlet(solver)
        self._solving.gr_context = self._caller.gr_context
        try:
            answer = self._solving.switch(self.evaluate)
        except RunOver:
            answer = None
        finally:
            if self._interrupt is not None:
                raise self._interrupt
        if self._error is not None and (self._mistakes >= _MISTAKES_BORNE or not self._has_value):
            raise self._error
        return answer

    def discount_luck(self, answer: object) -> int:
        """Under noise, replace draws that were picked for being low, and score the `answer`.

        It gives the number of fresh values behind the score, or 0 if that is exact.
        """
        if self._is_at_target:  # The verdict that ended the run stands.
            if self._target_estimate is None:
                return 0
            self._redraw_gains(self._target_estimate)
            return TARGET_DRAWS
        case, draws = self._case, 0
        had_choice = self.nfev - self.outside > 1  # A lone draw is as likely high as low.
        if had_choice and (estimate := self._estimate()) is not None:
            draws = draws_for(self.nfev)
            self._redraw_gains(estimate)
        if draws or case.true_fun is not None:
            self._adopt(answer, draws or 1)
        if draws and case.target is not None:
            nfev, score = self._improvements[-1]
            if score <= case.target:  # One lucky estimate must not make a success.
                draws, point = TARGET_DRAWS, np.frombuffer(self._best_point)
                self._improvements[-1] = nfev, mean_score(case, point, draws)
        return draws

    def __deepcopy__(self, memo: object) -> Self:
        """Some libraries copy their objective. The copy must count against the same budget."""
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a study cannot count evaluations in another process: "
            "give workers= to the study, and not to the solver"
        )

    def _credit(self, nfev: int, point: bytes, value: float) -> None:
        """Note a new best draw. What counts is its value without noise."""
        case = self._case
        self._best, self._best_point = value, point
        if case.true_fun is not None:
            value = case.true_value(np.frombuffer(point))
            value = math.inf if math.isnan(value) else value
        self._first_point = self._first_point or point
        self._gain_points.append(point)
        self._improvements.append((nfev, value))
        if case.target is not None and value <= case.target and self._confirms(case.target):
            self._is_at_target, self._max_evals = True, nfev

    def _confirms(self, target: float) -> bool:
        """Whether the best point is at the target by more than luck."""
        estimate = self._estimate()
        if estimate is not None and estimate <= target:
            point = np.frombuffer(self._best_point)
            self._target_estimate = mean_if_below(self._case, point, target)
        return estimate is None or self._target_estimate is not None

    def _redraw_gains(self, last: float) -> None:
        """Give the latest gains a fresh value each, and the best point the value `last`."""
        gains, (*earlier, _) = self._improvements, self._gain_points
        values = [*(mean_score(self._case, np.frombuffer(x), 1) for x in earlier), last]
        for place, value in enumerate(values, len(gains) - len(values)):
            gains[place] = gains[place][0], value

    def _sample(self, point: bytes, value: float) -> None:
        self._samples.append((point, value))
        self._next_sample = _SAMPLE_SPACING * self.nfev

    def _estimate(self) -> float | None:
        """The mean of fresh values at the best point, if they show noise that has no `true_fun`."""
        if self._case.true_fun is not None or not self._improvements:
            return None
        point, first = np.frombuffer(self._best_point), self._improvements[0][1]
        return estimate_if_noisy(self._case, point, self._best, first, draws_for(self.nfev))

    def _adopt(self, answer: Any, draws: int) -> None:
        """Score a noisy run at the point that its solver returned, if that is a feasible one."""
        if isinstance(answer, tuple) and answer and np.ndim(answer[0]):  # such as (x, value)
            answer = answer[0]
        answer = answer.get("x") if isinstance(answer, Mapping) else getattr(answer, "x", answer)
        try:
            point = np.array(answer, _FLOAT)
        except (TypeError, ValueError):
            return
        is_new = point.shape == self._shape and point.tobytes() != self._best_point
        if is_new and self._case.admits(point[None])[0]:
            value = mean_score(self._case, point, draws)
            if value < math.inf:
                self._best_point = point.tobytes()
                self._improvements.append((max(self.nfev, 1), value))

    def _batch(self, points: Floats) -> Any:
        if points.ndim != 2 or points.shape[1:] != self._shape:
            raise ValueError(
                f"the objective takes a point of shape {self._shape}, or one such point a row, "
                f"and was given the shape {points.shape}"
            )
        if self.nfev >= self._max_evals and len(points):
            self._refuse()
        if len(points) == 1 or not self._case.vectorized:
            return np.array([self.evaluate(point) for point in points], np.float64)
        room = max(self._max_evals - self.nfev, 0)
        if room >= len(points) and self._case.admits_all(points):
            self.nfev += len(points)
            return self._at_once(points, range(self.nfev - len(points) + 1, self.nfev + 1))
        values, paid = np.full(len(points), np.inf), points[:room]
        inside = np.flatnonzero(self._case.admits(paid))
        counts = (self.nfev + 1 + inside).tolist()
        self.nfev += len(paid)
        self.outside += len(paid) - len(inside)
        values[inside] = self._at_once(paid[inside], counts)
        if room < len(points):
            self._refuse()
        return values

    def _at_once(self, points: Floats, counts: Sequence[int]) -> Floats:
        """One call of a vectorised objective. `counts` numbers each point's evaluation."""
        if not counts:
            return np.empty(0)
        values = to_batch(self._fun(points.copy()), len(points), self._case.dim)
        gains = (values < self._best).nonzero()[0]
        if not len(gains):
            if self.nfev >= self._next_sample:
                self._sample(points[-1].tobytes(), float(values[-1]))
            return values
        self._has_value = True
        if self._case.feasibility is not None:
            gains = gains[self._case.feasibility.holds(points)[gains]]
        for place, value in zip(gains.tolist(), values[gains].tolist(), strict=True):
            if value < self._best and counts[place] <= self._max_evals:
                self._credit(counts[place], points[place].tobytes(), value)
        return values

    def _note(self, error: Exception | KeyboardInterrupt) -> None:
        """Remember what an evaluation raised, since the solver may catch it and call again."""
        if isinstance(error, KeyboardInterrupt):
            # The solver may unwind. If it calls again instead, it is left at once.
            self._interrupt, self._max_evals, self._refusals = error, 0, _REFUSALS_BORNE
            return
        self._mistakes = self._mistakes + 1 if self.nfev == self._nfev_at_error else 0
        self._error, self._nfev_at_error = error, self.nfev
        if self._mistakes >= _MISTAKES_BORNE:
            self._refuse()

    def _refuse(self) -> NoReturn:
        """Raise `RunOver`. If the solver keeps catching it, leave the solver, never to return."""
        self._refusals += 1
        if self._refusals >= _REFUSALS_BORNE and getcurrent() is self._solving:
            self._caller.switch()
        raise RunOver
