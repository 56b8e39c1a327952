"""An evaluator feeds a search with values for a slice of time."""

from collections.abc import Callable

import numpy as np

from essaim._core import Search
from essaim.arrays import Counts, Floats
from essaim.objectives.functions import Evaluated, ProblemFunctions, Sense, widened

# An evaluation this long dwarfs the cost of passing it through a pool.
_SLOW_SECONDS = 0.005


class Evaluator:
    """What the loop of a run needs from every way of calling an objective."""

    def __init__(self, functions: ProblemFunctions) -> None:
        self._functions = functions
        # Digests of the points on which a worker has died, and whether the run goes on past such.
        self.suspects: set[str] = set()
        self.survives_deaths = False

    def advance(self, search: Search, seconds: float, one_iteration: bool) -> None:
        """Search until done, for about `seconds`, or to the end of one iteration."""
        raise NotImplementedError

    def probe(self, points: Floats) -> Floats:
        """Rows `[f, c...]` for points that are no part of the search."""
        return self.evaluate(points).whole()

    def evaluate(self, points: Floats, residuals: bool = False) -> Evaluated:
        """As `probe`, with the senses and, if they are asked for, the residuals."""
        return self._functions.evaluate(points, residuals=residuals)

    def salvage(self, search: Search) -> None:
        """After an exception, tell the search any values that have arrived but were not told."""

    def close(self) -> None:
        """Abandon evaluations in progress, and release what was started for them."""


def tell(search: Search, places: Counts, evaluated: Evaluated) -> None:
    """Tell the rows that were evaluated at the first of `places`, then raise any error.

    Rows also show the search its constraints: the guards, and the rest once a point has passed.
    """
    rows, senses, error, residuals = evaluated
    if len(rows):
        declared = search.senses
        if senses != declared:
            rows = _reconcile(search, declared, senses, rows)
        for place, its_residuals in zip(places.tolist(), residuals, strict=False):
            search.tell_residuals(place, np.require(its_residuals, requirements=["C", "A"]))
        search.tell(places[: len(rows)], rows)
    if error is not None:
        raise error


def _reconcile(search: Search, declared: list[Sense], senses: list[Sense], rows: Floats) -> Floats:
    if declared == senses[: len(declared)]:
        search.declare(senses)
        return rows
    all_failed = (~(rows[:, 1 : 1 + senses.count("guard")] <= 0)).any(axis=1).all()
    if not (all_failed and senses == declared[: len(senses)]):
        raise ValueError("the constraints returned more values at one point than at another")
    return widened(rows, declared)


class LocalEvaluator(Evaluator):
    """The core calls the functions, in this process."""

    def __init__(self, functions: ProblemFunctions) -> None:
        super().__init__(functions)
        # The width of a row, and the layout that a vectorised function takes, show in a first call.
        self._is_ready = not (functions.constraints or functions.vectorized)

    def advance(self, search: Search, seconds: float, one_iteration: bool) -> None:
        if self._is_ready:
            self._functions.advance(search, seconds, one_iteration)
        else:
            places, points = search.ask()
            wanted = search.wants_residuals(places)
            tell(search, places, self._functions.evaluate(points, seconds, True, wanted))
            search.check_time()
            self._is_ready = self._functions.is_settled


class ThreadedEvaluator(Evaluator):
    """The core's threads share each batch, for as long as the functions are quick.

    They all stop whenever the core returns to Python, so one long evaluation would keep the others
    waiting. Slow functions are therefore handed over to a pool, whose threads go on meanwhile.
    """

    def __init__(self, functions: ProblemFunctions, start_pool: Callable[[], Evaluator]) -> None:
        super().__init__(functions)
        self._start_pool = start_pool
        self._active: Evaluator = LocalEvaluator(functions)

    def advance(self, search: Search, seconds: float, one_iteration: bool) -> None:
        self._suited().advance(search, seconds, one_iteration)

    def evaluate(self, points: Floats, residuals: bool = False) -> Evaluated:
        return self._suited().evaluate(points, residuals)

    def salvage(self, search: Search) -> None:
        self._active.salvage(search)

    def close(self) -> None:
        self._active.close()

    def _suited(self) -> Evaluator:
        is_slow = self._functions.seconds_a_point > _SLOW_SECONDS
        if is_slow and isinstance(self._active, LocalEvaluator):
            self._active = self._start_pool()
        return self._active
