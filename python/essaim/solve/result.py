"""What a run reports: at its end, to a callback, or on the exception that ended it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from essaim._core import Search
from essaim.arrays import Counts, Floats
from essaim.objectives.variables import Variables


@dataclass(eq=False, slots=True)
class History:
    """The evaluation at which each new best was found (`nfev`), its value (`fun`), and the
    iterations that were complete by then (`nit`).

    >>> import essaim
    >>> result = essaim.pso(lambda x: x[0] ** 2, [(-1, 2)], x0=[2], seed=1)
    >>> int(result.history.nfev[0]), float(result.history.fun[0])
    (1, 4.0)
    """

    nfev: Counts
    fun: Floats
    nit: Counts = field(default_factory=lambda: np.empty(0, np.int64))


@dataclass(eq=False, slots=True)
class Minimum:
    """A local minimum: its point `x`, its value `fun`, and the `count` of starts that reached it.

    >>> import essaim
    >>> result = essaim.minimize(lambda x: (x[0] ** 2 - 1) ** 2 + x[0] / 4, [(-2, 2)], seed=1)
    >>> [minimum.x.round(2).item() for minimum in result.minima]
    [-1.03, 0.97]
    """

    x: Floats
    fun: float
    count: int


@dataclass(eq=False, slots=True)
class Evaluations:
    """Every point evaluated, in order and one a row (`x`), and its value (`fun`).

    >>> import essaim
    >>> result = essaim.pso(lambda x: x @ x, [(-1, 2)] * 3, max_evals=50, keep_evaluations=True)
    >>> result.evaluations.x.shape, result.evaluations.fun.shape
    ((50, 3), (50,))
    """

    x: Floats
    fun: Floats


@dataclass(eq=False, repr=False, slots=True)
class Result:
    """The best point of a run, and how the run went.

    Attributes:
        x: The best point evaluated: the least violation first, then the best value. Under noise,
            the best estimate of the optimum.
        fun: The objective at `x`. Under noise, the mean of fresh evaluations there.
        nfev: Points evaluated.
        nit: Iterations completed.
        success: Whether `fun` is finite, `x` is feasible and any `target` was met.
        message: Why the run stopped.
        maxcv: The largest constraint violation at `x`.
        seed: An int that repeats the run.
        population: The members at the end, one a row.
        history: Each new best, and when it was found.
        minima: The distinct local minima, best first. The first is `x`, if that is feasible.
        starts: How many independent starts were made.
        noise: The standard deviation of one evaluation at `x`; 0 if there is no noise.
        batch_size: With `seed`, what repeats the run.
        params: `x` as a dict, if the variables have names; else None.
        evaluations: Every point and its value, with `keep_evaluations=True`; else None.

    >>> import essaim
    >>> result = essaim.abc(lambda x: abs(x[0] - 3), [(0, 10)], max_evals=500, seed=1)
    >>> result.x.round(2), result.nfev, result.success
    (array([3.]), 500, True)
    """

    x: Floats
    fun: float
    nfev: int
    nit: int
    success: bool
    message: str
    maxcv: float
    seed: int
    population: Floats
    history: History
    minima: list[Minimum] = field(default_factory=list)
    starts: int = 1
    noise: float = 0.0
    batch_size: int | None = None
    params: dict[str, float] | None = field(default=None, kw_only=True)
    evaluations: Evaluations | None = field(default=None, kw_only=True)

    def describe_minima(self) -> str:
        """How many minima there are, and how many starts agreed on the best."""
        if not self.minima:
            return "none found"
        starts = f"{self.starts} start" + "s" * (self.starts != 1)
        return f"{len(self.minima)} found; {self.minima[0].count} of {starts} agreed on the best"

    def __repr__(self) -> str:
        fields = {
            "message": self.message,
            "success": self.success,
            "fun": self.fun,
            **({"noise": self.noise} if self.noise else {}),
            "x": np.array2string(self.x, separator=", ", threshold=30, prefix=" " * 12),
            **({"params": self.params} if self.params else {}),
            "maxcv": self.maxcv,
            "minima": self.describe_minima(),
            "nfev": self.nfev,
            "nit": self.nit,
            "seed": self.seed,
            **({"batch_size": self.batch_size} if self.batch_size else {}),
            "population": f"array of shape {self.population.shape}",
            "history": f"{len(self.history.fun)} improvements",
        }
        return "\n".join(f"{name:>10}: {value}" for name, value in fields.items())


class Origin(NamedTuple):
    """What a result says that its search does not know."""

    seed: int
    variables: Variables


def result_of(search: Search, origin: Origin, follower: "Follower | None" = None) -> Result:
    x, values, maxcv, nfev, success, message = search.outcome()
    if follower is None:
        found, _, starts = search.minima()
        history, kept, minima = search.history(), search.evaluations(), [*starmap(Minimum, found)]
    else:
        minima, starts = follower.minima(search)
        history, kept = follower.history(search), follower.evaluations(search)
    seed, variables = origin
    # By position, which is quicker: a callback gets one of these at every iteration.
    outcome = x, values.item(0), nfev, search.nit, success, message, maxcv, seed
    course = search.population(), History(*history), minima, starts
    result = Result(*outcome, *course, search.noise, search.batch_size)
    if kept is not None:
        result.evaluations = Evaluations(*kept)
    if variables.names is not None:
        result.params = variables.by_name(x)
    return result


def attach_result(error: BaseException, search: Search, origin: Origin) -> None:
    # Not setattr: an exception may be a frozen dataclass.
    vars(error)["partial_result"] = result_of(search, origin)


class Follower:
    """Gives the lists of a running search at a cost in proportion to what is new in them."""

    def __init__(self) -> None:
        self._thinnings = 0
        self._history, self._evaluations = _Columns(), _Columns()
        self._minima: list[Minimum] = []

    def minima(self, search: Search) -> tuple[list[Minimum], int]:
        """With the number of starts."""
        changed, unchanged, starts = search.minima(True)
        for x, _, _ in changed:
            x.setflags(write=False)
        self._minima[: len(self._minima) - unchanged] = starmap(Minimum, changed)
        return self._minima.copy(), starts

    def history(self, search: Search) -> Any:
        if search.history_thinnings != self._thinnings:
            self._thinnings, self._history = search.history_thinnings, _Columns()
        return self._history.extended(search.history(self._history.length))

    def evaluations(self, search: Search) -> Any:
        new = search.evaluations(self._evaluations.length)
        return None if new is None else self._evaluations.extended(new)


class _Columns:
    """Read-only views of buffers that only grow, so one that a callback keeps never changes."""

    def __init__(self) -> None:
        self.length = 0
        self._buffers: Sequence[Any] = ()
        self._views: Sequence[Any] = ()

    def extended(self, new: Sequence[Any]) -> Sequence[Any]:
        start, self.length = self.length, self.length + len(new[0])
        if self.length > start or not self._views:
            if not self._buffers or self.length > len(self._buffers[0]):
                self._buffers = [
                    np.empty_like(it, shape=(2 * self.length, *it.shape[1:])) for it in new
                ]
                for buffer, old in zip(self._buffers, self._views, strict=False):
                    buffer[:start] = old
            self._views = [buffer[: self.length] for buffer in self._buffers]
            for view, entries in zip(self._views, new, strict=True):
                view[start:] = entries
                view.setflags(write=False)
        return self._views
