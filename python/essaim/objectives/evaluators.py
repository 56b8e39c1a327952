"""An evaluator feeds a search with values for a slice of time."""

from essaim._core import Search
from essaim.arrays import Counts, Floats
from essaim.objectives.functions import Evaluated, ProblemFunctions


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
        return self._functions.evaluate(points).whole()

    def salvage(self, search: Search) -> None:
        """After an exception, tell the search any values that have arrived but were not told."""

    def close(self) -> None:
        """Abandon evaluations in progress, and release what was started for them."""


def tell(search: Search, places: Counts, evaluated: Evaluated) -> None:
    """Tell the rows that were evaluated at the first of `places`, then raise any error.

    The first rows also show the search how many constraints there are.
    """
    rows, senses, error = evaluated
    if len(rows):
        declared, equalities = search.equalities, [sense == "equality" for sense in senses]
        if not declared and equalities:
            search.declare(["equality" if it else "inequality" for it in equalities])
        elif declared != equalities:
            raise ValueError("the constraints returned more values at one point than at another")
        search.tell(places[: len(rows)], rows)
    if error is not None:
        raise error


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
            tell(search, places, self._functions.evaluate(points, seconds, until_settled=True))
            search.check_time()
            self._is_ready = self._functions.is_settled
