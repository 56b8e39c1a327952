"""A problem as a study uses it: checked, named, with a budget and a start point for each seed."""

import hashlib
import math
import reprlib
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from essaim._core import Function, Search
from essaim.arrays import Floats
from essaim.objectives.choice import callable_form
from essaim.objectives.values import to_float
from essaim.problem import Problem
from essaim.solve.bounds import read_bounds
from essaim.study.run import Run
from essaim.study.storing.definitions import ProblemDefinition

# Another machine's mathematical library may round differently.
_SAME_VALUE = 1e-9

Budget = Callable[[int], tuple[int | None, int | None]]
"""`max_evals` and `max_iter` for a dimension."""


@dataclass(frozen=True)
class Case:
    """One problem of a study."""

    name: str
    fun: Callable[..., Any]
    lower: Floats
    upper: Floats
    optimum: float | None
    max_evals: int | None
    max_iter: int | None

    def bounds(self) -> Floats:
        """A new `(d, 2)` array, so that no solver can change another's."""
        return np.array((self.lower, self.upper)).T

    def start(self, seed: int) -> Floats:
        """A uniform point. It comes from a hash, so no solver's random stream can repeat it, and
        neither the other problems nor a new release of NumPy can change it."""
        digest = hashlib.shake_128(f"{seed} {self.name!a}".encode()).digest(8 * len(self.lower))
        shares = (np.frombuffer(digest, "<u8") >> 11) * 2.0**-53
        point: Floats = self.lower * (1 - shares) + self.upper * shares
        return np.minimum(np.maximum(point, self.lower), self.upper, out=point)

    def begin_run(self) -> Callable[..., Any]:
        """The objective for a new run."""
        return self.fun.restarted() if isinstance(self.fun, _IohObjective) else self.fun

    def value_at(self, point: Floats) -> float:
        """An evaluation that belongs to no run: NaN if the objective raises."""
        try:
            return to_float(self.fun(point.copy()))
        except Exception:  # a solver that tries this point will have the error recorded
            return math.nan

    def definition(self) -> ProblemDefinition:
        bounds = self.bounds().tolist()
        return ProblemDefinition(bounds, self.optimum, self.max_evals, self.max_iter)

    def check_values(self, stored: Iterable[Run]) -> None:
        """Refuse runs if the objective has changed at a start point or at their best point."""
        best = min(stored, key=lambda run: run.fun)
        for point, then in ((self.start(best.seed), best.f0), (best.x, best.fun)):
            if point is None or (best.error and math.isnan(then)):
                continue
            now = self.value_at(point)
            if not np.isclose(now, then, rtol=_SAME_VALUE, atol=0, equal_nan=True):
                raise ValueError(
                    f"the problem {self.name!r} has changed since its runs were stored: a point "
                    f"that had the value {then!r} now has {now!r}. Give it another name or "
                    "another path, or pass verify=False if it is noisy"
                )


def read_cases(problems: Any, budget: Budget) -> dict[str, Case]:
    """One problem, several, or a mapping from names to problems, by name."""
    cases: dict[str, Case] = {}
    for place, (name, given) in enumerate(named_items(problems), 1):
        problem = _as_problem(given)
        name = str(name or problem.name or f"problem {place}")
        if name in cases:
            raise ValueError(f"two problems are called {name!r}; give each its own name")
        try:
            cases[name] = _case(name, problem, budget)
        except (TypeError, ValueError) as error:
            raise type(error)(f"problem {name!r}: {error}") from None
    if not cases:
        raise ValueError("problems is empty")
    return cases


def named_items(given: Any) -> list[tuple[Any, Any]]:
    """The items of a mapping; else each of several things, or the one thing, with no name."""
    if isinstance(given, Mapping):
        return list(given.items())
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return [(None, item) for item in (given if several else [given])]


def is_ioh(given: object) -> bool:
    """Whether it comes from the `ioh` package, which is never imported to find out."""
    return any(kind.__module__.startswith("ioh.") for kind in type(given).__mro__)


def _case(name: str, problem: Problem, budget: Budget) -> Case:
    fun, _ = callable_form(problem.fun, ())
    lower, upper = read_bounds(problem.bounds)
    Search(lower, upper, method="sa", variant="classic", seed=0)  # checks each variable's range
    optimum = None if problem.optimum is None else to_float(problem.optimum, "optimum must be")
    if optimum is not None and not math.isfinite(optimum):
        raise ValueError(f"optimum must be finite, or None if it is not known, not {optimum}")
    return Case(name, fun, lower, upper, optimum, *budget(len(lower)))


def _as_problem(given: Any) -> Problem:
    if isinstance(given, Problem):
        return given
    if isinstance(given, Function):
        raise TypeError(f"{given.name} needs a dimension: pass functions.{given.name}.problem(10)")
    if is_ioh(given):
        return _from_ioh(given)
    raise TypeError(
        "a problem is an essaim.Problem(fun, bounds) or a problem of the ioh package, "
        f"not {reprlib.repr(given)}"
    )


def _from_ioh(problem: Any) -> Problem:
    ioh, about = sys.modules["ioh"], problem.meta_data
    name = f"{about.name}-{about.n_variables}d-i{about.instance}"
    is_real = isinstance(problem, ioh.problem.RealSingleObjective)
    if not is_real or about.optimization_type != ioh.OptimizationType.MIN:
        raise ValueError(
            f"a study minimises over real variables, and the ioh problem {name} does not"
        )
    bounds = list(zip(problem.bounds.lb, problem.bounds.ub, strict=True))
    optimum = problem.optimum.y
    return Problem(
        _IohObjective(problem), bounds, name, optimum if math.isfinite(optimum) else None
    )


class _IohObjective:
    """An ioh problem counts and logs its evaluations, and cannot be pickled.

    So runs get the problem itself, reset. The study's own evaluations and other processes get a
    twin, where it is a standard problem that its class, instance and dimension can rebuild.
    """

    def __init__(self, problem: Any) -> None:
        self._problem = self._twin = problem
        about = problem.meta_data
        self._recipe = (type(problem).__name__, about.instance, about.n_variables)
        if isinstance(problem, sys.modules["ioh"].problem.BBOB) and not problem.constraints.n():
            twin = _rebuild(*self._recipe)
            if twin.optimum.y == problem.optimum.y:
                self._twin = twin

    def __call__(self, point: Floats) -> Any:
        return self._twin(point)

    def restarted(self) -> Any:
        self._problem.reset()
        return self._problem

    def __reduce__(self) -> tuple[Any, ...]:
        if self._twin is self._problem:
            raise TypeError("of ioh's problems, only unchanged BBOB ones can go to other processes")
        return _rebuild, self._recipe


def _rebuild(kind: str, instance: int, dim: int) -> Any:
    import ioh

    return getattr(ioh.problem, kind)(instance, dim)
