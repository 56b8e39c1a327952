"""Read SciPy's constraints.

SciPy's objects are recognised by their attributes, so SciPy is never imported.
"""

import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from essaim._core import Callee
from essaim.arrays import Floats
from essaim.objectives.c_functions import read_c_function


@dataclass(frozen=True, eq=False)
class Constraint:
    """`lower <= g(x) <= upper`, where g is `fun(x, *args)` or `matrix @ x`.

    The matrix is an array or SciPy's compressed sparse rows. `fun` is `np.asarray` for a `Bounds`.
    """

    name: str
    lower: Floats
    upper: Floats
    fun: Callable[..., object] | None = None
    args: tuple[object, ...] = ()
    matrix: Any = None
    guards: tuple[bool, ...] = ()
    """For each pair of limits, whether it must hold before the objective is called; or empty."""

    @property
    def has_equality(self) -> bool:
        return bool((self.lower == self.upper).any())

    @property
    def calls_function(self) -> bool:
        return self.matrix is None and self.fun is not np.asarray

    def limits(self) -> list[tuple[float, float, bool]]:
        """The lower and upper limit of each value, and whether it is a guard."""
        guards = self.guards or [False] * len(self.lower)
        return list(zip(self.lower.tolist(), self.upper.tolist(), guards, strict=True))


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
    lower, upper, guards = _read_limits(item.lb, item.ub, getattr(item, "keep_feasible", 0), name)
    if hasattr(item, "fun"):
        return Constraint(name, lower, upper, *_read_function(item.fun, (), name), guards=guards)
    if not hasattr(item, "A"):  # A Bounds, which differential_evolution takes as a constraint.
        return Constraint(name, lower, upper, np.asarray, guards=guards)
    if hasattr(item.A, "tocsr"):
        matrix = item.A.reshape(-1, item.A.shape[-1]).tocsr().astype(np.float64)
    else:
        matrix = np.array(item.A, dtype=np.float64, ndmin=2)
    if matrix.ndim != 2 or matrix.shape[1] != dim:
        raise ValueError(f"{name} has a matrix of shape {matrix.shape}, for {dim} variables")
    if not np.isfinite(matrix if isinstance(matrix, np.ndarray) else matrix.data).all():
        raise ValueError(f"{name} has a matrix that is not finite")
    return Constraint(name, lower, upper, matrix=matrix, guards=guards)


def _read_dict(item: Mapping[str, Any], name: str) -> Constraint:
    kind = str(item.get("type")).lower()
    if kind not in ("eq", "ineq"):
        raise ValueError(f'the "type" of {name} must be "eq" or "ineq", not {item.get("type")!r}')
    lower, upper, _ = _read_limits(0, 0 if kind == "eq" else np.inf, False, name)
    if "fun" not in item:
        raise ValueError(f'{name} has the keys {list(item)}, but needs a callable as "fun"')
    # SciPy ignores other keys, and unpacks any sequence.
    args = item.get("args", ())
    is_sequence = isinstance(args, list | tuple) or (isinstance(args, np.ndarray) and args.ndim > 0)
    fun, args = _read_function(item["fun"], (*args,) if is_sequence else (args,), name)
    return Constraint(name, lower, upper, fun, args)


def _read_function(fun: Any, args: tuple[object, ...], name: str) -> tuple[Any, tuple[object, ...]]:
    if (c_function := read_c_function(fun, args)) is not None:
        return c_function, ()
    if not callable(fun):
        raise TypeError(f'the "fun" of {name} must be callable, not {reprlib.repr(fun)}')
    return fun, args


def _read_limits(
    lb: Any, ub: Any, keep_feasible: Any, name: str
) -> tuple[Floats, Floats, tuple[bool, ...]]:
    try:
        columns = np.broadcast_arrays(np.ravel(lb), np.ravel(ub), np.ravel(keep_feasible))
        lower, upper, kept = np.array(columns, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"the limits of {name} must be numbers, as many low as high, and as keep_feasible"
        ) from error
    if not ((lower <= upper) & (lower < np.inf) & (upper > -np.inf)).all():
        raise ValueError(f"no value lies within the limits of {name}: from {lb} to {ub}")
    # As in SciPy, keep_feasible means nothing for an equality.
    guards = (kept != 0) & (lower < upper) & (np.isfinite(lower) | np.isfinite(upper))
    return lower, upper, tuple(guards.tolist()) if guards.any() else ()


def linear_callee(matrix: Any, landmarks: list[list[float]]) -> Callee:
    """A dense or sparse matrix as the core multiplies by it."""
    if isinstance(matrix, np.ndarray):
        rows, columns = matrix.nonzero()
        starts, entries = rows.searchsorted(np.arange(len(matrix) + 1)), matrix[rows, columns]
    else:
        sparse = matrix.copy()
        sparse.sum_duplicates()
        sparse.eliminate_zeros()
        starts, columns, entries = sparse.indptr, sparse.indices, sparse.data
    starts, columns = (np.array(indices, np.int64) for indices in (starts, columns))
    return Callee.linear(starts, columns, entries, landmarks, matrix.__matmul__)


def identity_callee(landmarks: list[list[float]]) -> Callee:
    """The point itself."""
    indices = np.arange(len(landmarks[0]) + 1, dtype=np.int64)
    return Callee.linear(indices, indices[:-1], np.ones(len(indices) - 1), landmarks, np.asarray)
