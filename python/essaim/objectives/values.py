"""Turn whatever a user's function returned into floats, or say what it was instead."""

import math
import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from essaim.arrays import Floats, unmasked

LAYOUT = (
    "With vectorized=True, a function gets an (n, d) array with one point a row, and returns one "
    "result a row. One written for SciPy's (d, n) layout needs lambda points: fun(points.T)"
)
_OBJECTIVE = "the objective must return"
_RESIDUALS = ". To minimise a sum of squared residuals, use essaim.least_squares"
_REAL_KINDS = "biuf"
# Both True and False are >= 0, so a comparison would be a constraint that always holds.
_CONSTRAINT_KINDS = "iuf"
_MARGINS = "real numbers, such as x[0] - 1, and not True or False"
_NUMPY_VALUES = (np.ndarray, np.generic)


def to_float(value: Any, source: str = _OBJECTIVE) -> float:
    """Any real number, or an array that holds just one."""
    if isinstance(value, _NUMPY_VALUES):
        if value.size == 1 and value.dtype.kind in _REAL_KINDS:
            is_subclass = isinstance(value, np.ndarray) and type(value) is not np.ndarray
            return float((unmasked(value) if is_subclass else value).item())
    elif hasattr(value, "__float__"):
        try:
            return float(value)
        except OverflowError:
            return math.inf if value > 0 else -math.inf
        except (TypeError, ValueError):
            pass
    if not isinstance(value, _NUMPY_VALUES) and hasattr(value, "__array__"):
        return to_float(np.asarray(value), source)  # Such as JAX's, which has no float if 1-D.
    is_many = isinstance(value, list | tuple | np.ndarray) and source == _OBJECTIVE
    raise TypeError(f"{source} one real number, not {describe(value)}{_RESIDUALS * is_many}")


def to_batch(values: object, n: int, d: int) -> Floats:
    """What a vectorised objective returned for `(n, d)` points, as `(n,)`."""
    floats = _real_array(values, _REAL_KINDS)
    if floats is None:
        raise TypeError(f"the objective must return real numbers, not {describe(values)}")
    if floats.size != n or not _has_rows(floats, n):
        hint = _RESIDUALS if _has_rows(floats, n) else ""
        raise ValueError(_describe_misshapen("the objective", floats, n, d) + hint)
    return floats.ravel()


def to_columns(values: object, n: int, d: int, source: str) -> Floats:
    """What a vectorised constraint returned for `(n, d)` points, as `(n, m)`."""
    floats = _real_array(values, _CONSTRAINT_KINDS)
    if floats is None:
        raise TypeError(f"{source} must return {_MARGINS}; got {describe(values)}")
    if not _has_rows(floats, n):
        raise ValueError(_describe_misshapen(source, floats, n, d))
    return floats.reshape(n, -1)


def to_components(value: object, source: str) -> Floats:
    """What a constraint function returned for one point."""
    floats = _real_array(value, _CONSTRAINT_KINDS)
    if floats is None:
        raise TypeError(f"{source} must return {_MARGINS}; got {describe(value)}")
    return floats.ravel()


def to_told_values(values: Any, n: int) -> Floats:
    """The argument of `Optimizer.tell`, as `(n,)`."""
    if isinstance(values, str | bytes | dict | set) or not np.iterable(values):
        raise TypeError(f"tell() takes a sequence of {n} values, not {describe(values)}")
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in _REAL_KINDS:
        floats = values.astype(np.float64)
    else:
        source = "each value told must be"
        floats = np.array([v if type(v) is float else to_float(v, source) for v in values])
    if len(floats) != n:
        raise ValueError(f"tell() got {len(floats)} values for the {n} points of the last ask()")
    return floats


def _has_rows(floats: Floats, n: int) -> bool:
    return floats.ndim <= 2 and (len(floats) if floats.ndim else 1) == n


def _real_array(values: Any, kinds: str) -> Floats | None:
    try:
        array: NDArray[Any] = np.asanyarray(values)
    except ValueError:
        return None
    if array.dtype.kind not in kinds:
        return None
    return (array if type(array) is np.ndarray else unmasked(array)).astype(np.float64, order="C")


def describe(value: object) -> str:
    if value is None:
        return "None"
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape} and dtype {value.dtype}"
    return f"the {type(value).__name__} {reprlib.repr(value)}"


def _describe_misshapen(source: str, floats: Floats, n: int, d: int) -> str:
    return f"{source} returned shape {floats.shape} for points of shape {(n, d)}. {LAYOUT}"
