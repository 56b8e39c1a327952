"""The objective and the constraints of a run, in the form in which the core calls them.

This is what travels to a worker, so the functions of one point are always called one after the
other in one place.
"""

import math
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property, partial
from queue import SimpleQueue
from typing import Any, Literal, NamedTuple

import numpy as np

from essaim._core import Callee, Function, Misfit, Objective, Search
from essaim.arrays import Floats
from essaim.objectives.c_functions import CFunction
from essaim.objectives.constraints import Constraint, identity_callee, linear_callee
from essaim.objectives.residuals import Residuals, warn_of_failures
from essaim.objectives.unraisable import exceptions_from_c
from essaim.objectives.values import LAYOUT, to_batch, to_columns, to_components, to_float
from essaim.objectives.variables import Spread, Variables

Sense = Literal["guard", "inequality", "equality"]

# For functions that two threads must not enter, since the user's executor may have many.
_one_at_a_time = threading.RLock()
_NO_GUARD = nullcontext()


class Evaluated(NamedTuple):
    """The rows `[f, c...]` of the first points, the sense of each c, and what the next raised."""

    rows: Floats
    senses: list[Sense]
    error: BaseException | None
    residuals: Sequence[Floats] = ()
    """Those of each row, if they were asked for. They are empty where a guard failed."""

    def whole(self) -> Floats:
        """The rows, unless a point raised."""
        if self.error is not None:
            raise self.error
        return self.rows


def joined(parts: Sequence[Evaluated]) -> Evaluated:
    """Whole parts as one. Those whose points all failed a guard may have narrower rows."""
    senses = max((part.senses for part in parts), key=len)
    rows = np.concatenate([widened(part.rows, senses) for part in parts])
    # Those from a worker may not be aligned.
    residuals = [each.copy() for part in parts for each in part.residuals]
    return Evaluated(rows, senses, None, residuals)


def widened(rows: Floats, senses: Sequence[Sense]) -> Floats:
    return np.pad(rows, [(0, 0), (0, 1 + len(senses) - rows.shape[1])], constant_values=np.nan)


class ProblemFunctions:
    """It can be pickled, and used by several threads at once. With no `fun`, f is NaN."""

    def __init__(
        self,
        fun: Any,
        args: tuple[object, ...],
        constraints: Sequence[Constraint],
        variables: Variables,
        vectorized: bool = False,
        residuals: Residuals | None = None,
    ) -> None:
        self.fun, self.args = fun, args
        self.constraints = constraints
        self.variables = variables
        self.vectorized = vectorized
        self.residuals = residuals
        self._core: Objective | None = None
        self._guard: AbstractContextManager[None] = _NO_GUARD
        self._from_numba: list[object] = []
        self._watched: Misfit | None = None
        # The `args` of native numba functions, by the constraint's name or None for the objective:
        # those that were given, or a copy for each thread.
        self._native_args: dict[str | None, Sequence[tuple[object, ...]]] = {}
        self._idle_copies: SimpleQueue[int] | None = None
        self._needs_python = False

    def __reduce__(self) -> tuple[Any, ...]:
        problem = self.fun, self.args, self.constraints, self.variables
        return type(self), (*problem, self.vectorized, self.residuals)

    @property
    def has_c_function(self) -> bool:
        """If so it cannot be pickled: an address means nothing in another process."""
        return any(isinstance(fun, CFunction) for fun in self._functions())

    @cached_property
    def is_thread_safe(self) -> bool:
        """False if a function that has been compiled could abort when two threads enter it."""
        self._compiled()
        if "numba" not in sys.modules or not self._from_numba:
            return True
        from essaim.objectives.numba_functions import is_thread_safe

        return all(map(is_thread_safe, self._from_numba))

    @property
    def is_settled(self) -> bool:
        """Whether every function has been called, so that the width of a row is final."""
        return self._compiled().is_settled

    @property
    def seconds_a_point(self) -> float:
        """As measured by the threads of `advance`; NaN before."""
        return self._compiled().seconds_a_point

    @property
    def is_native(self) -> bool:
        """Whether none of the functions needs Python."""
        if not all(map(self._may_be_native, self._functions())):
            return False
        self._compiled()
        return not self._needs_python

    def copy_arguments(self, threads: int) -> bool:
        """Give so many threads their own `args` of numba functions. False if that cannot be."""
        self._compiled()
        given = {name: args for name, (args, *_) in self._native_args.items() if args}
        if not given:
            return True
        from essaim.objectives.numba_copies import can_copy, copies

        if not all(map(can_copy, given.values())):
            return False
        # Together, since a constraint may read what the objective has left in an array.
        by_function = zip(*copies(tuple(given.values()), threads), strict=True)
        self._native_args.update(zip(given, by_function, strict=True))
        self._core, self._idle_copies = None, SimpleQueue()
        for copy in range(threads):
            self._idle_copies.put(copy)
        self._compiled()
        return True

    def use_threads(self, threads: int) -> None:
        """Have `advance` share batches among threads."""
        self._core = Objective(self.variables.dim, *self._callees(), threads)

    def evaluate(
        self,
        points: Floats,
        seconds: float = math.inf,
        until_settled: bool = False,
        residuals: bool = False,
    ) -> Evaluated:
        """Evaluate `points` in order, until one raises or `seconds` have passed."""
        core, points = self._compiled(), np.array(points, np.float64, order="C")
        is_safe = not self._from_numba or self.is_thread_safe
        with self._guard, _NO_GUARD if is_safe else _one_at_a_time, self._idle_copy() as copy:
            evaluated = Evaluated(*core.evaluate(points, seconds, until_settled, residuals, copy))
        error = evaluated.error
        is_first = self.vectorized and not core.is_settled
        if is_first and isinstance(error, Exception) and LAYOUT not in str(error):
            with suppress(AttributeError):  # An exception may be a frozen dataclass.
                error.add_note(f"This was the first call. {LAYOUT}")
        return evaluated

    def advance(self, search: Search, seconds: float, one_iteration: bool) -> None:
        """Run the core's loop. The search must know the senses of any constraints."""
        core = self._compiled()
        with self._guard:
            search.advance(core, seconds, one_iteration)
        if self._watched and not search.done and warn_of_failures(self._watched, search.seconds):
            self._watched = None

    @contextmanager
    def _idle_copy(self) -> Iterator[int]:
        """The number of a copy of the arguments that no other thread has meanwhile."""
        idle = self._idle_copies
        copy = 0 if idle is None else idle.get()
        try:
            yield copy
        finally:
            if idle is not None:
                idle.put(copy)

    def _functions(self) -> list[Any]:
        return [self.fun, *(c.fun for c in self.constraints if c.calls_function)]

    def _may_be_native(self, fun: object) -> bool:
        return isinstance(fun, Function | CFunction) or (not self.vectorized and _is_jitted(fun))

    def _compiled(self) -> Objective:
        if self._core is None:
            self._core = Objective(self.variables.dim, *self._callees(), 1)
        return self._core

    def _callees(self) -> tuple[Callee | None, Misfit | None, list[tuple[str, Callee, Any]]]:
        objective = None if self.fun is None else self._callee(self.fun, self.args, None)
        constraints = []
        for constraint in self.constraints:
            if constraint.calls_function:
                callee = self._callee(constraint.fun, constraint.args, constraint.name)
            elif constraint.matrix is None:
                callee = identity_callee(self.variables.landmarks())
            else:
                callee = linear_callee(constraint.matrix, self.variables.landmarks())
            constraints.append((constraint.name, callee, constraint.limits()))
        self._watched = None if self.residuals is None else self.residuals.misfit()
        return objective, self._watched, constraints

    def _callee(self, fun: Any, args: tuple[object, ...], constraint: str | None) -> Callee:
        """The fastest way to call the objective, or the constraint of this name."""
        vectorized, spread, shape = self.vectorized, self.variables.spread, None
        convert: Any = to_batch if vectorized else to_float
        scalar = constraint is None and self.residuals is None
        if constraint is not None:
            convert = partial(to_columns if vectorized else to_components, source=constraint)
        elif self.residuals is not None:
            convert, shape = self.residuals.convert, self.residuals.real_shape
            if self.residuals.by_position:
                spread = Spread(None, self.variables.integers)
        if isinstance(fun, Function) and not args:
            return Callee.builtin(fun, self.variables.dim)
        if isinstance(fun, CFunction):
            self._guard = exceptions_from_c
            if not fun.is_from_library:
                self._from_numba.append(None)
            return fun.callee()
        # A native call gives only the number of values, and not their shape.
        if not vectorized and _is_jitted(fun) and len(shape or ()) <= 1:
            from essaim.objectives.numba_functions import numba_callee

            copies = self._native_args.get(constraint, [args])
            if (wrapped := numba_callee(fun, copies, scalar, spread)) is not None:
                callee, wrapper = wrapped
                self._native_args[constraint] = copies
                self._guard = exceptions_from_c
                self._from_numba.append(wrapper)
                return callee
        self._needs_python = True
        return Callee.interpreted(
            fun, args, convert, vectorized=vectorized, scalar=scalar, shape=shape, spread=spread
        )


def _is_jitted(fun: object) -> bool:
    # Nothing can be a numba function unless numba has been imported.
    numba = sys.modules.get("numba.extending")
    return numba is not None and numba.is_jitted(fun)
