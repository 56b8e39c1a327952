"""A problem as a study uses it: checked, named, with a budget and a start point for each seed."""

import hashlib
import math
import reprlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from essaim._core import Function
from essaim.arguments import read_positive
from essaim.arrays import Floats
from essaim.objectives.choice import callable_form
from essaim.objectives.values import to_float
from essaim.problem import Problem
from essaim.solve.plan import Plan
from essaim.study.running.feasibility import ByName, Feasibility
from essaim.study.running.ioh_problems import IohObjective, from_ioh, is_ioh
from essaim.study.storing.definitions import ProblemDefinition

# The points at which constraints are surveyed.
_PROBES = 3

Budget = Callable[[int], tuple[int | None, int | None]]
"""`max_evals` and `max_iter` for a dimension."""


class Case:
    """One problem of a study."""

    def __init__(self, name: str, problem: Problem, budget: Budget) -> None:
        self.name = name
        self.function, self.group = (
            None if label is None else str(label) for label in (problem.function, problem.group)
        )
        # The solvers' own reading and checks of the variables, the integers and the start.
        plan = Plan("sa", problem.bounds, {"integrality": problem.integrality, "x0": problem.x0})
        plan.start()
        variables = plan.variables
        self.lower, self.upper, self.dim = variables.lower, variables.upper, variables.dim
        self.integers = np.array(variables.integers) if any(variables.integers) else None
        if variables.starts is not None and len(variables.starts) > 1:
            raise ValueError("x0 must be one point")
        self.x0 = None if variables.starts is None else variables.starts[0]
        self.vectorized = bool(problem.vectorized)
        self._variables = variables
        self.fun = self._taking_arrays(problem.fun)
        self.true_fun = None if problem.true_fun is None else self._taking_arrays(problem.true_fun)
        # Whether a run's best value stands, with no second look for noise.
        self.trusts_draws = isinstance(self.fun, Function | IohObjective)
        self.seems_noisy = False
        self.is_guarded = False
        self._last_start: tuple[int, Floats | None] = (0, None)
        self.optimum = _read_value("optimum", problem.optimum)
        self.target = _read_value("target", problem.target)
        self.max_evals, self.max_iter = budget(self.dim)
        self.feasibility: Feasibility | None = None
        self._survey: list[float] = []
        if problem.constraints not in ((), [], None):
            self._constrain(problem.constraints, problem.equality_tol)

    def bounds(self) -> Floats:
        """A new `(d, 2)` array, so that no solver can change another's."""
        return np.array((self.lower, self.upper)).T

    def start(self, seed: int) -> Floats:
        """The problem's `x0`, or a uniform point."""
        last_seed, point = self._last_start  # the solvers take turns with each seed
        if point is None or last_seed != seed:
            point = self._uniform_point(seed) if self.x0 is None else self.x0
            self._last_start = seed, point
        return point.copy()

    def begin_run(self) -> Any:
        """The objective for a new run."""
        return self.fun.restarted() if isinstance(self.fun, IohObjective) else self.fun

    def admits(self, points: Floats) -> NDArray[np.bool_]:
        """Which `(n, d)` points are in the box, whole where they must be, and past any guards."""
        allowed = (self.lower <= points) & (points <= self.upper)
        if self.integers is not None:
            allowed &= ~self.integers | (points == np.rint(points))
        admitted = np.asarray(allowed.all(axis=1))
        if self.is_guarded:
            admitted[admitted] = [self.passes_guards(point) for point in points[admitted]]
        return admitted

    def admits_all(self, points: Floats) -> bool:
        if self.integers is not None or self.is_guarded:
            return bool(self.admits(points).all())
        # On a small batch, a search of the bytes is quicker than `all()`.
        return 0 not in (self.lower <= points).tobytes() + (points <= self.upper).tobytes()

    def true_value(self, point: Floats) -> float:
        """An evaluation that belongs to no run, and without noise if that can be had."""
        fun = self.true_fun or self.fun
        return to_float(fun(point[None].copy() if self.vectorized else point.copy()))

    def score(self, point: Floats) -> float:
        """What a run earns at `point`: infinity if it is infeasible, NaN if a function raises."""
        try:
            if not self.passes_guards(point):
                return math.inf
            value = self.true_value(point)
            return value if self.is_feasible(point) else math.inf
        except Exception:  # a solver that tries this point will have the error recorded
            return math.nan

    def passes_guards(self, point: Floats) -> bool:
        """Whether the objective may be called there."""
        return self.feasibility is None or self.feasibility.guards_hold(point)

    def is_feasible(self, point: Floats) -> bool:
        return self.feasibility is None or bool(self.feasibility.holds(point[None])[0])

    def definition(self) -> ProblemDefinition:
        feasibility = self.feasibility
        return ProblemDefinition(
            self.bounds().tolist(),
            self.optimum,
            self.max_evals,
            self.max_iter,
            integers=None if self.integers is None else np.flatnonzero(self.integers).tolist(),
            x0=None if self.x0 is None else self.x0.tolist(),
            target=self.target,
            noisy=self.true_fun is not None,
            constraints=self._survey or None,
            equality_tol=feasibility.tolerance
            if feasibility and feasibility.has_equality
            else None,
            function=self.function,
            group=self.group,
        )

    def _uniform_point(self, seed: int) -> Floats:
        # It comes from a hash, so no solver's random stream can repeat it, and neither the other
        # problems nor a new release of NumPy can change it.
        digest = hashlib.shake_128(f"{seed} {self.name!a}".encode()).digest(8 * self.dim)
        shares = (np.frombuffer(digest, "<u8") >> 11) * 2.0**-53
        box = (
            (self.lower, self.upper)
            if self.x0 is None
            else finite_box(self.lower, self.upper, self.x0)
        )
        return spread(shares, *box, self.integers)

    def _taking_arrays(self, given: Any) -> Any:
        fun = callable_form(given, ())[0]
        return ByName(fun, self._variables) if self._variables.by_keyword else fun

    def _constrain(self, constraints: Any, equality_tol: float | None) -> None:
        feasibility = Feasibility(constraints, self._variables, self.vectorized)
        scales = []
        for seed in range(_PROBES):
            point = self._uniform_point(seed)
            with suppress(Exception):
                if feasibility.guards_hold(point):
                    self.true_value(point)  # constraints may rely on being called just after it
            self._survey += feasibility.survey(point)
            scales.append(feasibility.equality_scale(point))
        if equality_tol is not None:
            feasibility.tolerance = read_positive("equality_tol", equality_tol)
        elif (scale := np.fmax.reduce(scales)) < 1:
            # An equality in small units would otherwise hold everywhere.
            feasibility.tolerance *= 10.0 ** math.ceil(math.log10(scale))
        self.feasibility = feasibility
        self.is_guarded = any(constraint.guards for constraint in feasibility.constraints)


def finite_box(lower: Floats, upper: Floats, x0: Floats) -> tuple[Floats, Floats]:
    """The box, with each absent side put as far beyond `x0` as that is from 0, or 1 at least."""
    reach = np.maximum(np.abs(x0), 1)
    return np.where(np.isinf(lower), x0 - reach, lower), np.where(
        np.isinf(upper), x0 + reach, upper
    )


def spread(
    shares: Floats, lower: Floats, upper: Floats, integers: NDArray[np.bool_] | None
) -> Floats:
    """Map the unit cube evenly onto the box, and onto the whole numbers of its `integers`."""
    points = lower * (1 - shares) + upper * shares
    if integers is not None:
        lower = np.where(integers, np.ceil(lower), lower)
        upper = np.where(integers, np.floor(upper), upper)
        points = np.where(integers, np.floor(lower + (upper - lower + 1) * shares), points)
    return np.asarray(np.minimum(np.maximum(points, lower), upper))


def read_cases(problems: Any, budget: Budget) -> dict[str, Case]:
    """One problem, several, or a mapping from names to problems, by name."""
    cases: dict[str, Case] = {}
    for place, (name, given) in enumerate(named_items(problems), 1):
        problem = _as_problem(given)
        name = str(name or problem.name or f"problem {place}")
        if name in cases:
            raise ValueError(f"two problems are called {name!r}; give each its own name")
        try:
            cases[name] = Case(name, problem, budget)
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


def _read_value(name: str, given: Any) -> float | None:
    value = None if given is None else to_float(given, f"{name} must be")
    if value is not None and not math.isfinite(value):
        raise ValueError(f"{name} must be finite, or None if there is none to give, not {value}")
    return value


def _as_problem(given: Any) -> Problem:
    if isinstance(given, Problem):
        return given
    if isinstance(given, Function):
        raise TypeError(f"{given.name} needs a dimension: pass functions.{given.name}.problem(10)")
    if is_ioh(given):
        return from_ioh(given)
    raise TypeError(
        "a problem is an essaim.Problem(fun, bounds) or a problem of the ioh package, "
        f"not {reprlib.repr(given)}"
    )
