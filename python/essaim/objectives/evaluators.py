"""An evaluator feeds a search with values for a slice of time. These work in this process."""

from time import perf_counter

import numpy as np

from essaim._core import Objective, Search
from essaim.arrays import Counts, Floats
from essaim.objectives.measures import Measure


class Evaluator:
    """What the loop of a run needs from every way of calling an objective."""

    def __init__(self, measure: Measure) -> None:
        self._measure = measure

    def advance(self, search: Search, seconds: float, one_iteration: bool) -> None:
        """Search until done, for about `seconds`, or to the end of one iteration."""
        raise NotImplementedError

    def probe(self, points: Floats) -> Floats:
        """Rows `[f, c...]` for points that are no part of the search."""
        return self._measure(points)

    def salvage(self, search: Search) -> None:
        """After an exception, tell the search any values that have arrived but were not told."""

    def close(self) -> None:
        """Abandon evaluations in progress, and release what was started for them."""


def declare(search: Search, equalities: list[bool]) -> None:
    """Tell the search of its constraints, once the first point has shown how many there are."""
    declared = search.equalities
    if not declared and equalities:
        search.constrain(equalities)
    elif declared != equalities:
        raise ValueError("the constraints returned more values at one point than at another")


class CoreEvaluator(Evaluator):
    """The fast path: the core calls the objective itself."""

    def __init__(self, objective: Objective, measure: Measure) -> None:
        super().__init__(measure)
        self._objective = objective

    def advance(self, search: Search, seconds: float, one_iteration: bool) -> None:
        search.advance(self._objective, seconds, one_iteration)


class VectorisedEvaluator(CoreEvaluator):
    """The core calls the objective, once a first batch has shown that it takes rows for points."""

    _started = False

    def advance(self, search: Search, seconds: float, one_iteration: bool) -> None:
        if self._started:
            super().advance(search, seconds, one_iteration)
        else:
            SerialEvaluator(self._measure).advance(search, 0, one_iteration)
            self._started = True


class SerialEvaluator(Evaluator):
    """Python calls the objective and the constraints."""

    def __init__(self, measure: Measure) -> None:
        super().__init__(measure)
        # What is left of the batch in hand.
        self._places: Counts = np.empty(0, np.int64)
        self._points: Floats = np.empty((0, 0))

    def advance(self, search: Search, seconds: float, one_iteration: bool) -> None:
        def tell(rows: Floats) -> None:
            if search.done:
                return
            count = len(rows)
            declare(search, self._measure.equalities)
            search.tell(self._places[:count], rows)
            self._places, self._points = self._places[count:], self._points[count:]

        deadline = perf_counter() + seconds
        nit = search.nit
        while not search.done:
            if not len(self._places):
                self._places, self._points = search.ask()
            self._measure.evaluate(self._points, deadline, tell)
            if perf_counter() > deadline or (one_iteration and search.nit != nit):
                search.check_time()
                return
