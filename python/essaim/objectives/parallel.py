"""Share each batch among workers, and tell the search each part as it comes back.

The search puts values in their places, so the order of arrival never changes the answer.
"""

import math
from contextlib import suppress
from functools import partial
from time import perf_counter

from essaim._core import Search
from essaim.arrays import Counts, Floats
from essaim.objectives.evaluators import Evaluator, tell
from essaim.objectives.functions import Evaluated, ProblemFunctions
from essaim.pool import Pool, Workers

# Long beside the cost of sending a task, yet short enough that little is lost with one.
_TASK_SECONDS = 0.05

_Reply = tuple[Evaluated, float]


def _evaluate(functions: ProblemFunctions, points: Floats) -> _Reply:
    start = perf_counter()
    evaluated = functions.evaluate(points)
    evaluated.whole()
    return evaluated, (perf_counter() - start) / len(points)


class ParallelEvaluator(Evaluator):
    def __init__(self, functions: ProblemFunctions, workers: Workers, threads: bool) -> None:
        super().__init__(functions)
        self._pool: Pool[Counts | None, Floats, _Reply] = Pool(
            workers, partial(_evaluate, functions), threads=threads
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
        ((_, (evaluated, _)),) = self._pool.results([(None, points)])
        return evaluated.rows

    def salvage(self, search: Search) -> None:
        for places, reply in self._pool.take_finished():
            # Rows of another width are refused, and the first error is the one to report.
            with suppress(ValueError):
                self._tell(search, places, reply)

    def close(self) -> None:
        self._pool.close()

    def _share(self, places: Counts, points: Floats) -> None:
        n, size = len(places), self._pool.size
        if self._functions.vectorized:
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
        evaluated, seconds = reply
        # An estimate that rises at once and falls slowly, for objectives whose cost varies.
        self._seconds_a_point = max(seconds, 0.9 * (self._seconds_a_point or 0))
        tell(search, places, evaluated)
