"""Ask and tell: the same search as the one-call solvers, with the caller as its evaluator."""

from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np

from essaim._core import STATE_VERSION, Search, __version__
from essaim.arrays import Counts, Floats
from essaim.objectives.evaluators import tell
from essaim.objectives.functions import ProblemFunctions
from essaim.objectives.values import to_told_values
from essaim.solve.options import CALL_OPTIONS, DEFAULT_METHOD, Method, OptimizerOptions
from essaim.solve.plan import Plan
from essaim.solve.result import Result, result_of


class Optimizer:
    """A search whose points you evaluate yourself, a batch at a time.

    It takes the options of `essaim.minimize`, less those about calling, watching and saving,
    and gives the same answer for the same seed. `tell` calls any constraint functions. It can be
    pickled at any moment, and unpickled by the same version of essaim.

    >>> import essaim
    >>> optimizer = essaim.Optimizer([(-5, 5)] * 2, method="pso", max_evals=2_000, seed=1)
    >>> while not optimizer.done:
    ...     points = optimizer.ask()
    ...     optimizer.tell([(x[0] - 1) ** 2 + (x[1] - 2) ** 2 for x in points])
    >>> optimizer.result.x.round(4)
    array([1., 2.])
    """

    def __init__(
        self, bounds: Any, *, method: Method = DEFAULT_METHOD, **options: Unpack[OptimizerOptions]
    ) -> None:
        if refused := sorted(CALL_OPTIONS.intersection(options)):
            raise TypeError(
                f"Optimizer has no option {refused[0]!r}: the loop and the calls are yours. "
                "essaim.minimize takes it"
            )
        plan = Plan(method, bounds, options)
        self._search = plan.start()
        self._seed = plan.seed
        self._constraints = (
            ProblemFunctions(None, (), plan.constraints, plan.variables)
            if plan.constraints
            else None
        )
        self._asked: tuple[Counts, Floats] | None = None

    @property
    def done(self) -> bool:
        """Whether a stopping rule has been met."""
        return self._search.done

    @property
    def result(self) -> Result:
        """The result so far."""
        return result_of(self._search, self._seed)

    def ask(self) -> Floats:
        """The `(n, d)` points to evaluate next: the same batch until it is told."""
        if self._asked is None:
            if self.done:
                raise RuntimeError(f"the search is over ({self.result.message}): check `done`")
            self._asked = self._search.ask()
        return self._asked[1].copy()

    def tell(self, values: Iterable[Any]) -> None:
        """Give a value for each point of the last `ask`, in order; NaN for one that failed."""
        if self._asked is None:
            raise RuntimeError("no points are waiting for values: call ask() before each tell()")
        places, points = self._asked
        told = to_told_values(values, len(places))
        if self._constraints is None:
            self._search.tell(places, told[:, np.newaxis])
        else:
            evaluated = self._constraints.evaluate(points)
            evaluated.whole()[:, 0] = told
            tell(self._search, places, evaluated)
        self._asked = None
        self._search.check_time()

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"_search": self._search.to_bytes()}
        if self._constraints is not None:
            import cloudpickle  # Constraints are often lambdas, which pickle refuses.

            state["_constraints"] = cloudpickle.dumps(self._constraints)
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
        if state["_constraints"] is not None:
            self._constraints = pickle.loads(state["_constraints"])
