"""The Rust core. Private: `essaim` holds the public interface."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, Self, final, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

_Floats = NDArray[np.float64]
_Counts = NDArray[np.int64]
_Sense = Literal["guard", "inequality", "equality"]

__version__: str
STATE_VERSION: int
"""Names the layout of `Search.to_bytes`."""

def simd_level() -> str: ...
def exp(x: float) -> float: ...
def ln(x: float) -> float: ...
def cos_turns(x: float) -> float:
    """cos(2 pi x). With `exp` and `ln`, it lets a reference match the core bit for bit."""

def catalogue() -> list[tuple[str, str, int]]:
    """The name, summary and least number of variables of each benchmark function."""

@disjoint_base
class Function:
    """A benchmark function: the textbook form in any dimension, or one instance."""

    def __new__(cls, name: str, dim: int | None = None, instance: int = 0) -> Self: ...
    @overload
    def __call__(self, x: Sequence[float]) -> float: ...
    @overload
    def __call__(self, x: ArrayLike) -> Any: ...
    def facts(self, dim: int) -> tuple[tuple[float, float], float, _Floats]:
        """The bounds of each variable, the least value, and a point that attains it."""

    @property
    def name(self) -> str: ...
    @property
    def dim(self) -> int | None: ...
    @property
    def instance(self) -> int: ...

def fail_evaluation(error: BaseException) -> bool:
    """Have the C function that this thread is calling raise `error`; False if there is none."""

def extend_address() -> int:
    """That of `double *extend(void *sink, size_t count)`, which makes room for `count` values."""

@final
class Callee:
    """One function of a point: an objective or a constraint."""

    @staticmethod
    def interpreted(
        fun: Callable[..., object],
        args: Sequence[object],
        convert: Callable[..., float | _Floats],
        *,
        vectorized: bool,
        scalar: bool,
        shape: Sequence[int] | None,
        spread: tuple[Sequence[str] | None, Sequence[bool]] | None,
    ) -> Callee:
        """Call `fun(x, *args)`. An unusual result goes through `convert(it)`.

        If vectorised, x is `(n, d)`, and that call is `convert(it, n, d)`. With `spread`, the
        call is `fun(*args, **x)`, by these names or else by position, with these as integers.
        """

    @staticmethod
    def builtin(function: Function, dim: int) -> Callee: ...
    @staticmethod
    def compiled(address: int, data: list[int], owners: object, *, scalar: bool) -> Callee:
        """Call `double f(int n, double *x, void *data)` without the GIL, on a copy of x.

        Unless scalar, f takes a `void *sink` too, and writes its values where `extend` says.
        `data` has one address for all threads, or that of a copy for each.
        """

    @staticmethod
    def linear(
        starts: _Counts,
        columns: _Counts,
        entries: _Floats,
        landmarks: Sequence[Sequence[float]],
        product: Callable[[_Floats], _Floats],
    ) -> Callee:
        """Compressed sparse rows. `product` judges a point that the user put on a limit."""

@final
class Misfit:
    """Makes f the loss of `(values - data) * weights`, or of the values if `data` is empty."""

    def __new__(cls, loss: tuple[str, float], data: _Floats, weights: _Floats) -> Self:
        """Empty `weights` are all 1."""

    def always_failing(self) -> tuple[int, int, int] | None:
        """If some residuals, but not all, have failed at every point so far.

        The number of those points, the number of those residuals, and the index of the first.
        """

@final
class Objective:
    """What turns points into rows `[f, c...]`."""

    def __new__(
        cls,
        dim: int,
        objective: Callee | None,
        misfit: Misfit | None,
        constraints: Sequence[tuple[str, Callee, Sequence[tuple[float, float, bool]]]],
        threads: int,
    ) -> Self:
        """A constraint has a name, and the limits of each value with whether it is a guard."""

    def evaluate(
        self,
        points: _Floats,
        seconds: float,
        until_settled: bool,
        wants_residuals: bool,
        copy: int = 0,
    ) -> tuple[_Floats, list[_Sense], BaseException | None, list[_Floats]]:
        """The first points' rows, each c's sense, the next point's error, and the residuals.

        Compiled functions get this `copy` of their data.
        """

    @property
    def seconds_a_point(self) -> float:
        """As several threads have found it in `Search.advance`; else NaN."""

    @property
    def is_settled(self) -> bool:
        """Whether every function has been called, so that the width of a row is final."""

@final
class Slopes:
    """Finds the Jacobian at `x` along the `varied` variables, within `allowance` evaluations."""

    AGREEMENT: ClassVar[float]
    """A column with no more doubt than this is good, and one with `NOISE` says nothing."""
    NOISE: ClassVar[float]
    MOST_TRIES: ClassVar[int]

    def __new__(
        cls,
        x: _Floats,
        lower: _Floats,
        upper: _Floats,
        varied: Sequence[int],
        allowance: float,
        count: int,
    ) -> Self:
        """`count` is the number of residuals. If it is not known, give 0: `x` then goes alone."""

    def ask(self) -> _Floats | None: ...
    def tell(self, rows: _Floats, residuals: Sequence[_Floats]) -> None: ...
    def finish(self) -> tuple[_Floats, _Floats, _Floats, _Floats, list[float], list[float]]:
        """The residuals and their slopes, the constraints and theirs, the doubts and the steps."""

@final
class Search:
    """One search. It checks ranges and combinations of options, and raises `ValueError`."""

    def __new__(
        cls,
        lower: _Floats,
        upper: _Floats,
        *,
        seed: int,
        x0: _Floats | None = None,
        integrality: Sequence[bool] | None = None,
        **settings: object,
    ) -> Self:
        """`seed` is below 2**64, and `x0` is `(k, d)`. `settings` are `method` and the options."""

    def declare(self, senses: Sequence[_Sense]) -> None:
        """Say what each c of a row `[f, c...]` must be, before the first value is told."""

    def ask(self, most: int | None = None) -> tuple[_Counts, _Floats]:
        """The places that are ready and lack a value, earliest first, and their `(n, d)` points.

        With several tasks at work, more become ready whenever the batch of one is complete.
        """

    def tell(self, places: _Counts, values: _Floats) -> None:
        """Take a row `[f, c...]` for each of any places. The last of a batch completes it."""

    def tell_floats(self, places: _Counts, values: object) -> bool:
        """`tell` f alone, if it is a plain sequence with a float for each place. Says if it was."""

    def wants_residuals(self, places: _Counts) -> bool:
        """Whether a solver needs the residuals at any of these places."""

    def tell_residuals(self, place: int, residuals: _Floats) -> None:
        """Take them, if they are wanted, before `tell` gives the place its row."""

    def advance(self, objective: Objective, seconds: float, one_iteration: bool) -> None:
        """Search until done, for about `seconds`, or to the end of one iteration.

        It may return or raise in mid-batch; the values so far are kept.
        """

    def check_time(self) -> None:
        """End the search with the values told so far if `max_time` has passed."""

    def halt(self) -> None:
        """End the search at the request of the callback."""

    def set_limits(self, **limits: float | None) -> None:
        """Replace the stopping rules; an ended search goes on if they allow it."""

    def inherit(
        self,
        x: _Floats,
        values: _Floats,
        nfev: int,
        nit: int,
        seconds: float,
        history: tuple[_Counts, _Floats],
    ) -> None:
        """Have a new search go on from a stored result; `values` is `[f, c...]` at `x`."""

    def inherit_evaluations(self, x: _Floats, fun: _Floats) -> None:
        """Take over the evaluations that a stored run has kept; `x` has the points end to end."""

    def outcome(self) -> tuple[_Floats, _Floats, float, int, bool, str]:
        """`x`, `[f, c...]` there, `maxcv`, `nfev`, `success`, `message`; mid-batch values count.

        Before any value is known, `x` and f are NaN.
        """

    def history(self, start: int = 0) -> tuple[_Counts, _Floats, _Counts]:
        """The `nfev`, value and `nit` of each new best, from entry `start` on."""

    def start_sampling(self) -> None:
        """From now on, keep a bounded sample of the points that are evaluated."""

    def sample(self) -> _Floats:
        """`[x..., f, c...]` for each of them, end to end."""

    def minima(
        self, changed_only: bool = False
    ) -> tuple[list[tuple[_Floats, float, int]], int, int]:
        """The `x`, value and count of each minimum, how many are left out, and the starts made.

        With `changed_only`, those at the end that are as in the last such call are left out.
        """

    def evaluations(self, start: int | None = None) -> tuple[_Floats, _Floats] | None:
        """Any kept points and values: all, or from `start` on and less those of an open batch."""

    def population(self) -> _Floats: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def from_bytes(state: bytes) -> Search: ...
    @property
    def done(self) -> bool: ...
    @property
    def noise(self) -> float: ...
    @property
    def batch_size(self) -> int | None: ...
    @property
    def nit(self) -> int: ...
    @property
    def seconds(self) -> float:
        """Time spent, over all the calls that have run this search."""

    @property
    def share(self) -> float:
        """The largest used share of `max_evals`, `max_iter` and `max_time`."""

    @property
    def senses(self) -> list[_Sense]: ...
    @property
    def one_point_batches(self) -> bool:
        """Whether the engine's batches are single points, which workers cannot share."""

    @property
    def history_thinnings(self) -> int:
        """How often the history reached its cap and was thinned. Otherwise it only grows."""
