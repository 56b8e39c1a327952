"""The study's own judgement of which points meet a problem's constraints."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from essaim.arrays import Floats
from essaim.objectives.constraints import Constraint, read_constraints
from essaim.objectives.values import to_columns, to_components
from essaim.objectives.variables import Variables

_EQUALITY_TOL = 1e-8


class ByName:
    """A function of named variables, called with a point or with `(n, d)` of them."""

    def __init__(self, fun: Any, variables: Variables) -> None:
        self.__wrapped__ = fun
        self._variables = variables

    def __call__(self, x: Floats, *args: object) -> Any:
        variables = self._variables
        if x.ndim == 1:
            return self.__wrapped__(*args, **variables.by_name(x))
        columns = zip(variables.names or (), x.T, variables.integers, strict=True)
        return self.__wrapped__(
            *args, **{n: c.astype(int) if whole else c for n, c, whole in columns}
        )


class Feasibility:
    """Inequalities must hold exactly, and equalities within `tolerance`."""

    def __init__(self, given: Any, variables: Variables, vectorized: bool = False) -> None:
        self.constraints = [
            replace(c, fun=ByName(c.fun, variables))
            if variables.by_keyword and c.calls_function
            else c
            for c in read_constraints(given, variables.dim)
        ]
        self.tolerance = _EQUALITY_TOL
        self._given = list(given) if isinstance(given, list | tuple) else [given]
        self._vectorized = vectorized
        self._take_arrays = not (vectorized or variables.by_keyword)

    @property
    def has_equality(self) -> bool:
        return any(constraint.has_equality for constraint in self.constraints)

    def for_solvers(self) -> list[Any]:
        """The constraints as they were given, or else made to take one point as an array."""
        if self._take_arrays:
            return list(self._given)
        from scipy.optimize import NonlinearConstraint

        return [
            NonlinearConstraint(
                partial(_one_or_many, partial(self.values, c)),
                c.lower,
                c.upper,
                keep_feasible=c.guards or False,
            )
            for c in self.constraints
        ]

    def values(self, constraint: Constraint, points: Floats) -> Floats:
        """A row of the constraint's values for each point."""
        fun, args, name = constraint.fun, constraint.args, constraint.name
        if fun is None:  # one product a point, which has the bits of a solver's own `A @ x`
            return np.array([constraint.matrix @ x for x in points])
        if self._vectorized:
            return to_columns(fun(points.copy(), *args), len(points), points.shape[1], name)
        return np.array([to_components(fun(x.copy(), *args), name) for x in points])

    def violations(self, points: Floats) -> Floats:
        """How far each point is from feasible, summed over the constraints; infinite for NaN."""
        total = np.zeros(len(points))
        for constraint in self.constraints:
            values = self.values(constraint, points)
            with np.errstate(invalid="ignore"):  # an infinite value beside an infinite limit
                excess = np.fmax(constraint.lower - values, values - constraint.upper)
            excess -= self.tolerance * (constraint.lower == constraint.upper)
            total += np.where(np.isnan(excess), np.inf, np.maximum(excess, 0)).sum(axis=1)
        return total

    def holds(self, points: Floats) -> NDArray[np.bool_]:
        return np.asarray(self.violations(points) == 0)

    def guards_hold(self, point: Floats) -> bool:
        """Whether `point` meets the inequalities that have `keep_feasible`."""
        for constraint in self.constraints:
            if constraint.guards:
                values = self.values(constraint, point[None])[0]
                holds = (constraint.lower <= values) & (values <= constraint.upper)
                if (np.array(constraint.guards) & ~holds).any():
                    return False
        return True

    def survey(self, point: Floats) -> list[float]:
        """The limits, and the values at `point`, which tell these constraints from others."""
        found: list[float] = []
        for constraint in self.constraints:
            found += [*constraint.lower.tolist(), *constraint.upper.tolist()]
            with suppress(Exception):  # a solver that tries this point will have it recorded
                found += self.values(constraint, point[None])[0].tolist()
        return found

    def equality_scale(self, point: Floats) -> float:
        """The least amount by which `point` misses an equality, or NaN if it misses none."""
        least = np.nan
        for constraint in self.constraints:
            with suppress(Exception), np.errstate(invalid="ignore"):
                misses = abs(self.values(constraint, point[None])[0] - constraint.lower)
                counted = (constraint.lower == constraint.upper) & (misses > 0)
                least = np.fmin.reduce(misses[counted], initial=least)
        return float(least)


def _one_or_many(values: Callable[[Floats], Floats], x: Any) -> Floats:
    points = np.asarray(x, np.float64)
    return values(points) if points.ndim == 2 else values(points[None])[0]
