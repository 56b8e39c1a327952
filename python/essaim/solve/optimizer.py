"""Ask and tell: the same search as the one-call solvers, with the caller as its evaluator."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Unpack

import numpy as np

from essaim._core import STATE_VERSION, Search, __version__
from essaim.arrays import Counts, Floats
from essaim.objectives.evaluators import tell
from essaim.objectives.functions import Evaluated, ProblemFunctions, Sense
from essaim.objectives.values import to_told_values
from essaim.solve.options import CALL_OPTIONS, DEFAULT_METHOD, Method, OptimizerOptions
from essaim.solve.plan import Plan
from essaim.solve.result import Result, result_of

_FUNCTIONS = ("_guards", "_constraints")


class _Batch(NamedTuple):
    places: Counts
    points: Floats
    guarded: Floats
    """The values of the constraints that have been called already, whose `senses` follow."""
    senses: list[Sense]

    def joined(self, other: "_Batch") -> "_Batch":
        places = np.concatenate([self.places, other.places])
        points = np.concatenate([self.points, other.points])
        guarded = np.concatenate([self.guarded, other.guarded])
        return _Batch(places, points, guarded, self.senses)


class Optimizer:
    """A search whose points you evaluate yourself, a batch at a time.

    It takes the options of `essaim.minimize`, less those about calling, watching and saving,
    and gives the same answer for the same seed. `tell` calls any constraint functions, but for
    those with `keep_feasible=True`: `ask` gives only points that meet them. It can be pickled at
    any moment, and unpickled by the same version of essaim.

    >>> import essaim
    >>> optimizer = essaim.Optimizer([(-5, 5)] * 2, method="pso", max_evals=2_000, seed=1)
    >>> while not optimizer.done:
    ...     points = optimizer.ask()
    ...     optimizer.tell([(x[0] - 1) ** 2 + (x[1] - 2) ** 2 for x in points])
    >>> optimizer.result.x.round(4)
    array([1., 2.])
    """

    def __init__(
        self,
        bounds: Any = None,
        *,
        method: Method = DEFAULT_METHOD,
        **options: Unpack[OptimizerOptions],
    ) -> None:
        if refused := sorted(CALL_OPTIONS.intersection(options)):
            raise TypeError(
                f"Optimizer has no option {refused[0]!r}: the loop and the calls are yours. "
                "essaim.minimize takes it"
            )
        plan = Plan(method, bounds, options)
        self._search = plan.start()
        self._origin = plan.origin
        self._guards, self._constraints = (
            ProblemFunctions(None, (), group, plan.variables) if group else None
            for group in (
                [constraint for constraint in plan.constraints if constraint.guards],
                [constraint for constraint in plan.constraints if not constraint.guards],
            )
        )
        self._passing: _Batch | None = None
        self._waiting: Counts | None = None

    @property
    def done(self) -> bool:
        """Whether a stopping rule has been met."""
        if self._guards is not None:
            self._next_batch()  # The search may end among points that all fail a guard.
        return self._search.done

    @property
    def result(self) -> Result:
        """The result so far."""
        return result_of(self._search, self._origin)

    def ask(self) -> Floats:
        """The `(n, d)` points to evaluate next: the same batch until it is told."""
        search = self._search
        if self._guards is None:
            places, points = search.ask(search.batch_size)
        else:
            batch = self._next_batch()
            places, points = batch.places, batch.points.copy()
        if not len(places):
            raise RuntimeError(f"the search is over ({self.result.message}): check `done`")
        self._waiting = places
        return points

    def tell(self, values: Iterable[Any]) -> None:
        """Give a value for each point of the last `ask`, in order; NaN for one that failed."""
        if self._waiting is None:
            raise RuntimeError("no points are waiting for values: call ask() before each tell()")
        is_plain = self._guards is None and self._constraints is None
        if not (is_plain and self._search.tell_floats(self._waiting, values)):
            self._tell_rows(to_told_values(values, len(self._waiting)))
        self._passing = self._waiting = None
        self._search.check_time()

    def _tell_rows(self, costs: Floats) -> None:
        places, points, guarded, senses = self._next_batch()
        columns = [costs[:, np.newaxis], guarded]
        if self._constraints is not None:
            evaluated = self._constraints.evaluate(points)
            columns.append(evaluated.whole()[:, 1:])
            senses = senses + evaluated.senses
        tell(self._search, places, Evaluated(np.concatenate(columns, axis=1), senses, None))

    def _next_batch(self) -> _Batch:
        """The same until it is told, and empty once the search has ended."""
        if self._guards is not None and self._passing is None:
            self._passing = self._screened(self._guards)
        if self._passing is not None:
            return self._passing
        places, points = self._search.ask(self._search.batch_size)
        return _Batch(places, points, points[:, :0], [])

    def _screened(self, guards: ProblemFunctions) -> _Batch | None:
        """The ready points that pass, up to `batch_size`; None if the search ends first."""
        size, passing = self._search.batch_size, None
        while not self._search.done:
            places, points = self._search.ask(size)
            if passing is not None and size is not None:
                is_new = ~np.isin(places, passing.places)
                room = size - len(passing.places)
                places, points = places[is_new][:room], points[is_new][:room]
                if not len(places):
                    return passing
            evaluated = guards.evaluate(points)
            rows, senses = evaluated.whole(), evaluated.senses
            passed = (rows[:, 1 : 1 + senses.count("guard")] <= 0).all(axis=1)
            if np.count_nonzero(failed := ~passed):
                tell(self._search, places[failed], Evaluated(rows[failed], senses, None))
                places, points, rows = places[passed], points[passed], rows[passed]
            if len(places):
                more = _Batch(places, points, rows[:, 1:], senses)
                passing = more if passing is None else passing.joined(more)
                if size in (None, len(passing.places)) and not self._search.done:
                    return passing
            elif passing is None:
                self._search.check_time()
        return None

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"_search": self._search.to_bytes()}
        for name in _FUNCTIONS:
            if state[name] is not None:
                import cloudpickle  # Constraints are often lambdas, which pickle refuses.

                state[name] = cloudpickle.dumps(state[name])
        return state | {"versions": (STATE_VERSION, __version__)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        import pickle

        layout, release = state.pop("versions")
        if layout != STATE_VERSION:
            raise ValueError(
                f"this Optimizer was pickled by essaim {release}, whose engines differ from "
                f"those of {__version__}: unpickle it with that version"
            )
        vars(self).update(state, _search=Search.from_bytes(state["_search"]))
        for name in _FUNCTIONS:
            if state[name] is not None:
                setattr(self, name, pickle.loads(state[name]))
