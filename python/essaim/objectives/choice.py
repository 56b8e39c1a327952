"""Choose the fastest evaluator that can call a given objective."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from essaim._core import Function
from essaim._extra import is_instance
from essaim.objectives.c_functions import read_c_function
from essaim.objectives.constraints import Constraint
from essaim.objectives.evaluators import Evaluator, LocalEvaluator, ThreadedEvaluator
from essaim.objectives.functions import ProblemFunctions
from essaim.objectives.residuals import Residuals
from essaim.objectives.variables import Variables

if TYPE_CHECKING:
    from essaim.pool import Workers


def choose_evaluator(
    fun: Any,
    args: tuple[object, ...],
    constraints: Sequence[Constraint],
    variables: Variables,
    vectorized: bool,
    workers: Workers,
) -> Evaluator:
    count: int | None = 1
    if type(workers) is not int or workers != 1:
        from essaim.pool import worker_count

        count = worker_count(workers)
    residuals = fun if isinstance(fun, Residuals) else None
    fun, args = callable_form(fun if residuals is None else residuals.function, args)
    functions = ProblemFunctions(fun, args, constraints, variables, vectorized, residuals)
    if vectorized and functions.has_c_function:
        raise ValueError("a C function takes one point at a time: leave out vectorized=True")
    if count == 1:
        return LocalEvaluator(functions)

    def start_pool(threads: bool) -> Evaluator:
        from essaim.objectives.parallel import ParallelEvaluator

        return ParallelEvaluator(functions, workers, threads=threads)

    if count is None:
        return start_pool(threads=functions.has_c_function)
    is_native = functions.is_native
    if not (functions.has_c_function or (is_native and functions.is_thread_safe)):
        return start_pool(threads=False)
    if not (functions.is_thread_safe and functions.copy_arguments(count)):
        return LocalEvaluator(functions)
    if not is_native:
        return start_pool(threads=True)
    functions.use_threads(count)
    return ThreadedEvaluator(functions, partial(start_pool, threads=True))


def callable_form(fun: Any, args: tuple[object, ...]) -> tuple[Any, tuple[object, ...]]:
    """The objective as something that Python can call with a point, and its arguments."""
    if isinstance(fun, Function):
        return fun, args
    c_function = read_c_function(fun, args)
    if c_function is not None:
        return c_function, ()
    if is_instance(fun, "essaim.problem", "Problem"):
        raise TypeError("fun must be callable: pass problem.fun and problem.bounds")
    if not callable(fun):
        raise TypeError(f"fun must be callable, not {reprlib.repr(fun)}")
    return fun, args
