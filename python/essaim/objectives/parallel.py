"""Hand the points that are ready to workers, and tell the search each part as it comes back.

The search puts values in their places, so the order of arrival never changes the answer.

A point that kills its worker ends the run with an error that names it, and becomes a suspect,
which a checkpoint keeps. The resumed run tries each suspect alone, since the crash may have been
mended or a matter of chance. One that kills again counts as failed, and the run goes on.
"""

import math
import warnings
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import partial
from time import perf_counter

import numpy as np

from essaim._core import Search
from essaim.arrays import Counts, Floats
from essaim.objectives.evaluators import Evaluator, tell
from essaim.objectives.functions import Evaluated, ProblemFunctions, joined
from essaim.pool import Arrival, Pool, Unfinished, Workers, is_lone_death
from essaim.sameness import digest

# Long beside the cost of sending a task, yet short enough that little is lost with one.
_TASK_SECONDS = 0.05
# If so many points kill in a row, the fault is hardly theirs, and the budget is not spent on it.
_MOST_FATAL_IN_A_ROW = 8
_POINTS_NAMED = 8

_Reply = tuple[Evaluated, float]
# Points, and whether their residuals are wanted.
_Item = tuple[Floats, bool]
_Arrival = Arrival[Counts, _Item, _Reply]


def _evaluate(functions: ProblemFunctions, item: _Item) -> _Reply:
    start = perf_counter()
    rows, senses, error, residuals = functions.evaluate(item[0], residuals=item[1])
    reply = Evaluated(rows, senses, None, residuals), (perf_counter() - start) / max(1, len(rows))
    if error is not None:
        raise Unfinished(reply) from error
    return reply


class ParallelEvaluator(Evaluator):
    """Workers call the functions."""

    def __init__(self, functions: ProblemFunctions, workers: Workers, threads: bool) -> None:
        super().__init__(functions)
        self._pool: Pool[Counts, _Item, _Reply] = Pool(
            workers, partial(_evaluate, functions), threads=threads
        )
        self._seconds_a_point: float | None = None
        # The tickets and points of each task in progress, by its first ticket, in the order sent.
        self._tasks: dict[int, tuple[Counts, Floats]] = {}
        self._may_have_news = True
        self._wants_residuals = False
        # Points that count as failed, until the width of a row is known and they can be told.
        self._fatal: list[Counts] = []
        self._fatal_in_a_row = 0

    def advance(self, search: Search, seconds: float, one_iteration: bool) -> None:
        deadline = perf_counter() + seconds
        nit = search.nit
        try:
            while not search.done and not (one_iteration and search.nit != nit):
                # Whatever has arrived is told first, so that one ask serves for all of it.
                arrival = self._pool.arrival(0) if self._tasks else None
                if arrival is None:
                    self._send_ready(search)
                    arrival = self._pool.arrival(max(0, deadline - perf_counter()))
                if arrival is not None:
                    self._receive(search, arrival)
                if arrival is None or perf_counter() > deadline:
                    break
        except BrokenExecutor as error:
            if not is_lone_death(error):
                self._blame_tasks_in_progress(search, error)
            raise
        search.check_time()

    def evaluate(self, points: Floats, residuals: bool = False) -> Evaluated:
        parts = np.array_split(points, min(len(points), self._pool.size))
        # Negative keys tell these from the tasks that an ended search has left in progress.
        for index, part in enumerate(parts):
            self._pool.submit(np.array([~index]), (part, residuals))
        replies: dict[int, Evaluated] = {}
        while len(replies) < len(parts):
            if (arrival := self._pool.arrival()) is not None and arrival.key[0] < 0:
                if arrival.error is not None:
                    raise arrival.error
                assert arrival.value is not None
                replies[~arrival.key[0]] = arrival.value[0]
        return joined([replies[index] for index in range(len(parts))])

    def salvage(self, search: Search) -> None:
        for arrival in self._pool.last_arrivals():
            if arrival.value is not None:
                # Rows of another width are refused, and the first error is the one to report.
                with suppress(ValueError):
                    self._tell(search, arrival.key, arrival.value)

    def close(self) -> None:
        self._pool.close()

    def _send_ready(self, search: Search) -> None:
        if not self._may_have_news:
            return
        self._may_have_news = False
        tickets, points = search.ask()
        self._wants_residuals = search.wants_residuals(tickets)
        if taken := [tickets for tickets, _ in self._tasks.values()] + self._fatal:
            is_new = ~np.isin(tickets, np.concatenate(taken))
            tickets, points = tickets[is_new], points[is_new]
        if self.suspects:
            if any(self._is_suspect(points) for _, points in self._tasks.values()):
                return
            for place, point in enumerate(points):
                if digest(point) in self.suspects:
                    if not self._tasks:
                        self._send(tickets[place : place + 1], points[place : place + 1], 1)
                    return
        if self._fatal and not (len(tickets) or self._tasks):
            raise BrokenExecutor("every point so far has killed its worker: give another x0")
        if len(tickets):
            self._send(tickets, points, self._task_count(len(tickets)))

    def _task_count(self, n: int) -> int:
        size = self._pool.size
        if self._functions.vectorized:
            return min(n, size)
        if self._seconds_a_point is None:
            return min(n, 64 * size)
        # The same number of tasks for each worker, so that they finish together.
        rounds = math.ceil(n * self._seconds_a_point / (size * _TASK_SECONDS))
        return min(n, size * max(1, rounds))

    def _send(self, tickets: Counts, points: Floats, tasks: int) -> None:
        n = len(tickets)
        for task in range(tasks):
            part = slice(task * n // tasks, (task + 1) * n // tasks)
            self._pool.submit(tickets[part], (points[part], self._wants_residuals))
            self._tasks[int(tickets[part.start])] = tickets[part], points[part]

    def _receive(self, search: Search, arrival: _Arrival) -> None:
        tickets, (points, _), error = arrival.key, arrival.item, arrival.error
        self._may_have_news = True
        if error is not None and is_lone_death(error):
            del self._tasks[int(tickets[0])]
            self._recover(search, tickets, points, error)
            return
        if arrival.value is not None:
            del self._tasks[int(tickets[0])]
            self._tell(search, tickets, arrival.value)
            self._fatal_in_a_row = 0
            if self.suspects and len(points) == 1:
                self.suspects.discard(digest(points[0]))
            self._tell_fatal(search)
        if error is not None:
            raise error

    def _tell(self, search: Search, tickets: Counts, reply: _Reply) -> None:
        evaluated, seconds = reply
        # An estimate that rises at once and falls slowly, for objectives whose cost varies.
        self._seconds_a_point = max(seconds, 0.9 * (self._seconds_a_point or 0))
        tell(search, tickets, evaluated._replace(rows=evaluated.rows.copy()))

    def _is_suspect(self, points: Floats) -> bool:
        return len(points) == 1 and digest(points[0]) in self.suspects

    def _recover(
        self, search: Search, tickets: Counts, points: Floats, error: BaseException
    ) -> None:
        """A worker died on these points, and the others are unharmed."""
        if len(points) > 1:
            self._send(tickets, points, len(points))
        elif self._is_suspect(points) and self._fatal_in_a_row < _MOST_FATAL_IN_A_ROW:
            self._count_as_failed(search, tickets, points)
        else:
            is_retried = self.survives_deaths and not self._is_suspect(points)
            self._accuse(points, error)
            if not is_retried:
                raise error

    def _blame_tasks_in_progress(self, search: Search, error: BaseException) -> None:
        """An executor has broken as a whole, and does not say which task did it."""
        self.salvage(search)
        unanswered = search.ask()[0]
        tasks = [task for task in self._tasks.values() if task[0][0] in unanswered]
        if len(tasks) == 1 and self._is_suspect(tasks[0][1]):
            error.add_note("Resume with a new executor to go on.")
            self._count_as_failed(search, *tasks[0])
        elif tasks:
            self._accuse(np.concatenate([task[1] for task in tasks[: self._pool.size]]), error)

    def _accuse(self, points: Floats, error: BaseException) -> None:
        self.suspects.update(map(digest, points))
        which = "x =" if len(points) == 1 else f"one of {len(points)} points, such as"
        error.add_note(
            f"The worker died while evaluating {which} "
            f"{', '.join(map(_describe, points[:_POINTS_NAMED]))}. On resuming from a checkpoint "
            "the point is tried again, and counts as failed if it kills again."
        )

    def _count_as_failed(self, search: Search, tickets: Counts, points: Floats) -> None:
        self._fatal.append(tickets)
        self._fatal_in_a_row += 1
        self._tell_fatal(search)
        message = f"x = {_describe(points[0])} has killed two workers, and counts as failed"
        warnings.warn(message, RuntimeWarning, stacklevel=1)

    def _tell_fatal(self, search: Search) -> None:
        width = 1 + len(search.senses)
        while self._fatal and not search.done and (width > 1 or not self._functions.constraints):
            search.tell(self._fatal.pop(), np.full((1, width), np.nan))


def _describe(point: Floats) -> str:
    """With every digit, so that the crash can be repeated."""
    return np.array2string(point, separator=", ", formatter={"float": str}, max_line_width=10**6)
