"""What a run reports: at its end, to a callback, or on the exception that ended it."""

from dataclasses import dataclass

import numpy as np

from essaim._core import Search
from essaim.arrays import Counts, Floats


@dataclass(eq=False, slots=True)
class History:
    """The evaluation at which each new best was found (`nfev`), and its value (`fun`).

    >>> import essaim
    >>> result = essaim.pso(lambda x: x[0] ** 2, [(-1, 2)], x0=[2], seed=1)
    >>> int(result.history.nfev[0]), float(result.history.fun[0])
    (1, 4.0)
    """

    nfev: Counts
    fun: Floats


@dataclass(eq=False, repr=False, slots=True)
class Result:
    """The best point of a run, and how the run went.

    Attributes:
        x: The best point evaluated: the least violation first, then the best value.
        fun: The objective at `x`.
        nfev: Points evaluated.
        nit: Iterations completed.
        success: Whether `fun` is finite, `x` is feasible and any `target` was met.
        message: Why the run stopped.
        maxcv: The largest constraint violation at `x`.
        seed: An int that repeats the run.
        population: The members at the end, one a row.
        history: Each new best, and when it was found.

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

    def __repr__(self) -> str:
        fields = {
            "message": self.message,
            "success": self.success,
            "fun": self.fun,
            "x": np.array2string(self.x, separator=", ", threshold=30, prefix=" " * 12),
            "maxcv": self.maxcv,
            "nfev": self.nfev,
            "nit": self.nit,
            "seed": self.seed,
            "population": f"array of shape {self.population.shape}",
            "history": f"{len(self.history.fun)} improvements",
        }
        return "\n".join(f"{name:>10}: {value}" for name, value in fields.items())


def result_of(search: Search, seed: int, history: History | None = None) -> Result:
    x, values, maxcv, nfev, success, message = search.outcome()
    history = history or History(*search.history())
    population = search.population()
    return Result(
        x, values.item(0), nfev, search.nit, success, message, maxcv, seed, population, history
    )


def attach_result(error: BaseException, search: Search, seed: int) -> None:
    # Not setattr: an exception may be a frozen dataclass.
    vars(error)["partial_result"] = result_of(search, seed)


class HistoryFollower:
    """Gives a running search's history at a cost in proportion to what is new in it.

    The histories are read-only views of buffers that are only appended to, so that one which a
    callback keeps never changes.
    """

    def __init__(self) -> None:
        self._thinnings = -1

    def read(self, search: Search) -> History:
        if search.history_thinnings != self._thinnings:
            self._thinnings = search.history_thinnings
            self._buffers = self._latest = History(np.empty(0, np.int64), np.empty(0))
        start = len(self._latest.fun)
        nfev, fun = search.history(start)
        if len(fun):
            end = start + len(fun)
            buffers = self._buffers
            if end > len(buffers.fun):
                buffers = History(np.resize(buffers.nfev, 2 * end), np.resize(buffers.fun, 2 * end))
                self._buffers = buffers
            buffers.nfev[start:end], buffers.fun[start:end] = nfev, fun
            self._latest = History(buffers.nfev[:end], buffers.fun[:end])
            self._latest.nfev.flags.writeable = self._latest.fun.flags.writeable = False
        return History(self._latest.nfev, self._latest.fun)
