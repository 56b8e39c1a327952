"""Share each batch among workers, and tell the search each part as it comes back.

The search puts values in their places, so the order of arrival never changes the answer.
"""

import math
from functools import partial
from time import perf_counter

from essaim._core import Search
from essaim.arrays import Counts, Floats
from essaim.objectives.evaluators import Evaluator, declare
from essaim.objectives.measures import BatchMeasure, Measure
from essaim.pool import Pool, Workers

# Long beside the cost of sending a task, yet short enough that little is lost with one.
_TASK_SECONDS = 0.05

_Reply = tuple[Floats, list[bool], float]


def _evaluate(measure: Measure, points: Floats) -> _Reply:
    start = perf_counter()
    rows = measure(points)
    return rows, measure.equalities, (perf_counter() - start) / len(points)


class ParallelEvaluator(Evaluator):
    def __init__(self, measure: Measure, workers: Workers, threads: bool) -> None:
        super().__init__(measure)
        self._pool: Pool[Counts | None, Floats, _Reply] = Pool(
            workers, partial(_evaluate, measure), threads=threads
        )
        self._seconds_a_point: float | None = None

    def advance(self, search: Search, seconds: float, one_iteration: bool) -> None:
        deadline = perf_counter() + seconds
        nit = search.nit
        while not search.done and not (one_iteration and search.nit != nit):
            if not self._pool.pending:
                self._share(*search.ask())
            left = deadline - perf_counter()
            arrival = self._pool.take(left) if left > 0 else None
            if arrival is None:
                break
            self._tell(search, *arrival)
        # However short max_time is, wait for one value to report.
        if self._seconds_a_point is not None:
            search.check_time()

    def probe(self, points: Floats) -> Floats:
        ((_, (rows, _, _)),) = self._pool.results([(None, points)])
        return rows

    def salvage(self, search: Search) -> None:
        for places, reply in self._pool.take_finished():
            if not search.done and reply[1] == (search.equalities or reply[1]):
                self._tell(search, places, reply)

    def close(self) -> None:
        self._pool.close()

    def _share(self, places: Counts, points: Floats) -> None:
        n, size = len(places), self._pool.size
        if isinstance(self._measure, BatchMeasure):
            tasks = size
        elif self._seconds_a_point is None:
            tasks = 64 * size
        else:
            # The same number of tasks for each worker, so that they finish together.
            tasks = size * max(1, math.ceil(n * self._seconds_a_point / (size * _TASK_SECONDS)))
        tasks = min(tasks, n)
        for task in range(tasks):
            part = slice(task * n // tasks, (task + 1) * n // tasks)
            self._pool.submit(places[part], points[part])

    def _tell(self, search: Search, places: Counts | None, reply: _Reply) -> None:
        assert places is not None, "a probe is waited for by the one who sent it"
        rows, equalities, seconds = reply
        # An estimate that rises at once and falls slowly, for objectives whose cost varies.
        self._seconds_a_point = max(seconds, 0.9 * (self._seconds_a_point or 0))
        declare(search, equalities)
        search.tell(places, rows)
