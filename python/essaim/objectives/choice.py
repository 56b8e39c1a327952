"""Choose the fastest evaluator that can call a given objective."""

from __future__ import annotations

import reprlib
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from essaim._core import Function, Objective
from essaim.objectives.c_functions import CFunction, read_c_function
from essaim.objectives.constraints import Constraint
from essaim.objectives.evaluators import (
    CoreEvaluator,
    Evaluator,
    SerialEvaluator,
    VectorisedEvaluator,
)
from essaim.objectives.measures import BatchMeasure, PointMeasure
from essaim.objectives.values import to_batch, to_float
from essaim.problem import Problem

if TYPE_CHECKING:
    from essaim.pool import Workers


def choose_evaluator(
    fun: Any,
    args: tuple[object, ...],
    constraints: Sequence[Constraint],
    vectorized: bool,
    workers: Workers,
) -> Evaluator:
    count: int | None = 1
    if type(workers) is not int or workers != 1:
        from essaim.pool import worker_count

        count = worker_count(workers)
    builtin = isinstance(fun, Function)
    if not builtin:
        fun, args = callable_form(fun, args)
        if vectorized and isinstance(fun, CFunction):
            raise ValueError("a C function takes one point at a time: leave out vectorized=True")
    # A built-in function and a matrix give a point the same bits in a batch as alone.
    all_batched = builtin and all(constraint.fun is None for constraint in constraints)
    measure = (BatchMeasure if vectorized or all_batched else PointMeasure)(fun, args, constraints)

    if count is not None and not constraints:
        if builtin and not args:
            return CoreEvaluator(Objective.builtin(fun, count), measure)
        if not vectorized and (compiled := _compiled(fun, args, count)) is not None:
            return CoreEvaluator(compiled, measure)
    if count != 1:
        from essaim.objectives.parallel import ParallelEvaluator

        # An address means nothing in another process.
        return ParallelEvaluator(measure, workers, threads=isinstance(fun, CFunction))
    if constraints:
        return SerialEvaluator(measure)
    if vectorized:
        return VectorisedEvaluator(Objective.vectorized(fun, args, to_batch), measure)
    return CoreEvaluator(Objective.pointwise(fun, args, to_float), measure)


def callable_form(fun: Any, args: tuple[object, ...]) -> tuple[Any, tuple[object, ...]]:
    """The objective as something that Python can call with a point, and its arguments."""
    c_function = read_c_function(fun, args)
    if c_function is not None:
        return c_function, ()
    if isinstance(fun, Problem):
        raise TypeError("fun must be callable: pass problem.fun and problem.bounds")
    if not callable(fun):
        raise TypeError(f"fun must be callable, not {reprlib.repr(fun)}")
    return fun, args


def _compiled(fun: Any, args: tuple[object, ...], threads: int) -> Objective | None:
    if isinstance(fun, CFunction):
        return fun.objective(threads)
    # Nothing can be a numba function unless numba has been imported.
    numba = sys.modules.get("numba.extending")
    if numba is not None and numba.is_jitted(fun):
        from essaim.objectives.numba_functions import numba_objective

        return numba_objective(fun, args, threads)
    return None
