"""A problem of the `ioh` package as a `Problem`. That package is never imported to find out."""

import math
import sys
from contextlib import suppress
from typing import Any

from essaim.problem import Problem, bbob_group

_STANDARD_SUITES = ("BBOB", "SBOX", "CEC2022")


def is_ioh(given: object) -> bool:
    return any(kind.__module__.startswith("ioh.") for kind in type(given).__mro__)


def from_ioh(problem: Any) -> Problem:
    ioh, about = sys.modules["ioh"], problem.meta_data
    name = f"{about.name}-{about.n_variables}d-i{about.instance}"
    is_real = isinstance(problem, ioh.problem.RealSingleObjective)
    if not is_real or about.optimization_type != ioh.OptimizationType.MIN:
        raise ValueError(f"the ioh problem {name} is not one of minimising over real variables")
    optimum = problem.optimum.y
    return Problem(
        IohObjective(problem),
        list(zip(problem.bounds.lb, problem.bounds.ub, strict=True)),
        name,
        optimum if math.isfinite(optimum) else None,
        function=about.name,
        group=bbob_group(about.problem_id) if _suite_of(problem) in ("BBOB", "SBOX") else None,
    )


class IohObjective:
    """An ioh problem counts and logs its evaluations, and cannot be pickled.

    So runs get the problem itself, reset. The study's own evaluations and other processes get a
    twin, where its number, instance and dimension rebuild it.
    """

    def __init__(self, problem: Any) -> None:
        self._problem = self._twin = problem
        about = problem.meta_data
        self._recipe = (about.problem_id, about.instance, about.n_variables)
        with suppress(ValueError):  # a subclass of the user's own is not in ioh's register
            twin = type(problem).create(*self._recipe)
            if _marks(twin) == _marks(problem):
                self._twin = twin

    def __call__(self, point: Any) -> Any:
        return self._twin(point)

    def restarted(self) -> Any:
        self._problem.reset()
        return self._problem

    def __reduce__(self) -> tuple[Any, ...]:
        suite = _suite_of(self._problem)
        if self._twin is self._problem or suite is None:
            raise TypeError(
                f"of ioh's problems, only unchanged ones of {', '.join(_STANDARD_SUITES)} can go "
                "to other processes"
            )
        return _rebuild, (suite, *self._recipe)


def _suite_of(problem: Any) -> str | None:
    kinds = [kind.__name__ for kind in type(problem).__mro__]
    return next((suite for suite in _STANDARD_SUITES if suite in kinds), None)


def _marks(problem: Any) -> tuple[object, ...]:
    return type(problem), problem.meta_data.name, repr(problem.optimum.y), problem.constraints.n()


def _rebuild(suite: str, number: int, instance: int, dim: int) -> Any:
    import ioh

    return getattr(ioh.problem, suite).create(number, instance, dim)
