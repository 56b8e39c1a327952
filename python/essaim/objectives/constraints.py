"""Read SciPy's constraints, and restate them as the core takes them: `c <= 0` or `c == 0`.

SciPy's objects are recognised by their attributes, so SciPy is never imported.
"""

import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from essaim.arrays import Floats


@dataclass(frozen=True, eq=False)
class Constraint:
    """`lower <= g(x) <= upper`, where g is `fun(x, *args)` or `matrix @ x`."""

    name: str
    lower: Floats
    upper: Floats
    fun: Callable[..., object] | None = None
    args: tuple[object, ...] = ()
    matrix: Floats | None = None

    @property
    def has_equality(self) -> bool:
        return bool((self.lower == self.upper).any())


def read_constraints(given: Any, dim: int) -> tuple[Constraint, ...]:
    """One constraint or a sequence of them. Functions keep their order, and matrices go last."""
    items = given if isinstance(given, list | tuple) else [given]
    constraints = [_read(item, f"constraint {index}", dim) for index, item in enumerate(items)]
    return tuple(sorted(constraints, key=lambda constraint: constraint.fun is None))


def _read(item: Any, name: str, dim: int) -> Constraint:
    if isinstance(item, Mapping):
        return _read_dict(item, name)
    if not (hasattr(item, "lb") and hasattr(item, "ub")):
        raise TypeError(
            f"{name} must be a LinearConstraint, a NonlinearConstraint or a dict such as "
            f'{{"type": "ineq", "fun": g}} for g(x) >= 0, not {reprlib.repr(item)}'
        )
    if np.any(getattr(item, "keep_feasible", False)):
        raise ValueError(
            f"{name} has keep_feasible=True, but the objective is also called at points that "
            "break the constraints. Have it return NaN where it cannot be evaluated"
        )
    lower, upper = _read_limits(item.lb, item.ub, name)
    if hasattr(item, "fun"):
        return Constraint(name, lower, upper, _checked_function(item.fun, name))
    if not hasattr(item, "A"):  # A Bounds, which differential_evolution takes as a constraint.
        return Constraint(name, lower, upper, np.asarray)
    dense = item.A.toarray() if hasattr(item.A, "toarray") else item.A
    matrix = np.array(dense, dtype=np.float64, ndmin=2)
    if matrix.ndim != 2 or matrix.shape[1] != dim:
        raise ValueError(f"{name} has a matrix of shape {matrix.shape}, for {dim} variables")
    if not np.isfinite(matrix).all():
        raise ValueError(f"{name} has a matrix that is not finite")
    return Constraint(name, lower, upper, matrix=matrix)


def _read_dict(item: Mapping[str, Any], name: str) -> Constraint:
    if unknown := [key for key in item if key not in ("type", "fun", "args", "jac")]:
        raise ValueError(f'{name} has the key {unknown[0]!r}; it takes "type", "fun" and "args"')
    kind = str(item.get("type")).lower()
    if kind not in ("eq", "ineq"):
        raise ValueError(f'the "type" of {name} must be "eq" or "ineq", not {item.get("type")!r}')
    lower, upper = _read_limits(0, 0 if kind == "eq" else np.inf, name)
    fun = _checked_function(item.get("fun"), name)
    args = item.get("args", ())
    return Constraint(
        name, lower, upper, fun, (*args,) if isinstance(args, list | tuple) else (args,)
    )


def _checked_function(fun: object, name: str) -> Callable[..., object]:
    if not callable(fun):
        raise TypeError(f'the "fun" of {name} must be callable, not {reprlib.repr(fun)}')
    return fun


def _read_limits(lb: Any, ub: Any, name: str) -> tuple[Floats, Floats]:
    try:
        lower, upper = np.array(np.broadcast_arrays(np.ravel(lb), np.ravel(ub)), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the limits of {name} must be numbers, as many low as high") from error
    if not ((lower <= upper) & (lower < np.inf) & (upper > -np.inf)).all():
        raise ValueError(f"no value lies within the limits of {name}: from {lb} to {ub}")
    return lower, upper


class Standardiser:
    """Maps rows `[f, g...]` to rows `[f, c...]`: one c for each equality or finite limit.

    `widths` holds the number of values of each constraint.
    """

    def __init__(self, constraints: Sequence[Constraint], widths: Sequence[int]) -> None:
        terms = [(0, 0.0, 1.0, False)]  # The column, limit, sign and kind of each; f is the first.
        column = 0
        for constraint, width in zip(constraints, widths, strict=True):
            if len(constraint.lower) not in (1, width):
                raise ValueError(
                    f"{constraint.name} has {width} values but {len(constraint.lower)} limits"
                )
            limits = np.broadcast_to([constraint.lower, constraint.upper], (2, width))
            for low, high in limits.T.tolist():
                column += 1
                if -np.inf < low < high:
                    terms.append((column, low, -1.0, False))
                if high < np.inf:
                    terms.append((column, high, 1.0, low == high))
        self._columns, self._limits, self._signs, kinds = map(np.array, zip(*terms, strict=True))
        self.equalities: list[bool] = kinds[1:].tolist()
        # As rows, because broadcasting takes most of the time of a batch of one point.
        self._limits, self._signs = self._limits[np.newaxis], self._signs[np.newaxis]

    def __call__(self, rows: Floats) -> Floats:
        standard: Floats = rows.take(self._columns, axis=1)
        standard -= self._limits
        standard *= self._signs
        return standard
