"""Read a box in the forms that people write it, and refuse those that have two readings.

Only the form is checked here. The core checks each variable's range.
"""

import math
import reprlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from essaim.arrays import Floats

_FORM = "bounds must hold one (low, high) pair for each variable, such as [(-5, 5), (0, 10)]"
_FROM_CORNERS = "list(zip(lows, highs))"


def read_bounds(bounds: Any) -> tuple[Floats, Floats]:
    """The lower and upper corners of pairs, a `(d, 2)` array or a `scipy.optimize.Bounds`.

    A side that is None becomes infinite.
    """
    if not isinstance(bounds, list):
        if hasattr(bounds, "lb") and hasattr(bounds, "ub"):
            bounds = list(zip(*np.broadcast_arrays(bounds.lb, bounds.ub), strict=True))
        elif isinstance(bounds, Iterator):
            bounds = list(bounds)
    try:
        pairs = np.asarray(bounds, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{_FORM}; got {reprlib.repr(bounds)}") from error
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise ValueError(_describe_misshapen(bounds, pairs))
    if math.isnan(pairs.item(pairs.argmin())):  # The quickest way to find any NaN.
        is_absent = np.equal(np.asarray(bounds, dtype=object), None)  # type: ignore[call-overload]
        pairs = np.where(is_absent, [-np.inf, np.inf], pairs)
    if len(pairs) == 2 and not isinstance(bounds[0] if type(bounds) is list else None, tuple):
        _refuse_corners(bounds, pairs)
    return pairs[:, 0].copy(), pairs[:, 1].copy()


def _describe_misshapen(bounds: object, pairs: Floats) -> str:
    if not pairs.size:
        return f"bounds is empty: {_FORM}"
    message = f"{_FORM}; got {reprlib.repr(bounds)}"
    if pairs.ndim == 2 and len(pairs) == 2:
        return f"{message}. If that is (lows, highs), pass {_FROM_CORNERS}"
    if pairs.shape == (2,):
        return f"{message}. For d variables with that range, pass [{tuple(pairs.tolist())}] * d"
    return message


def _refuse_corners(bounds: Any, pairs: Floats) -> None:
    """With two variables, `(lows, highs)` has the shape of two pairs. Never guess between them."""
    (a, b), (c, d) = pairs.tolist()
    if isinstance(bounds, tuple):
        suspect = not (isinstance(bounds[0], tuple) and isinstance(bounds[1], tuple))
    else:
        suspect = a == b and c == d
    if not (suspect and a <= c and b <= d and b != c):
        return
    as_corners = f"If it is (lows, highs), pass {[(a, c), (b, d)]}, that is {_FROM_CORNERS}"
    if a <= b and c <= d:
        raise ValueError(
            f"bounds={reprlib.repr(bounds)} is ambiguous. {as_corners}. "
            f"If it is a (low, high) pair for each variable, pass {[(a, b), (c, d)]}"
        )
    raise ValueError(f"{_FORM}; got {reprlib.repr(bounds)}. {as_corners}")
