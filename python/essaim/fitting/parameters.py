"""Match bounds with a model's parameters, in the forms that users of SciPy bring."""

import inspect
import reprlib
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from inspect import Parameter
from numbers import Real
from types import FunctionType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from essaim.solve.bounds import read_bounds
from essaim.solve.names import named_starts

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_BY_KEYWORD = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


class _Signature(NamedTuple):
    positional: list[str]
    keywords: list[str]
    required: set[str]
    rest: str | None
    """The name after a `*`."""
    takes_any_keyword: bool


# Reading one takes a tenth as long as a small fit, and a model is often fitted many times.
_known: WeakKeyDictionary[FunctionType, _Signature] = WeakKeyDictionary()


def as_pairs(bounds: Any, count: int | None, x0: Any) -> Any:
    """SciPy's `(lows, highs)` as pairs, where it can mean nothing else. Other bounds as they are.

    `count` is the number of variables that the model has, if that is known.
    """
    if isinstance(bounds, list | dict) and len(bounds) != 2:
        return bounds
    is_started = x0 is not None
    if is_started and not named_starts(x0):
        count = np.shape(x0)[-1] if np.ndim(x0) else 1
    if hasattr(bounds, "lb") and hasattr(bounds, "ub"):
        return _pairs_from(bounds.lb, bounds.ub, count)
    if not isinstance(bounds, tuple | list | np.ndarray) or len(bounds) != 2:
        return bounds
    lows, highs = bounds
    sizes = {len(side) if hasattr(side, "__len__") else None for side in bounds}
    if sizes == {None}:
        # Two numbers might also be start values, which SciPy takes in this place.
        is_range = is_started or count not in (None, 2) or (count and np.inf in (-lows, highs))
        return _pairs_from(lows, highs, count) if is_range else bounds
    if sizes != {2}:
        return _pairs_from(lows, highs, count)
    (a, b), (c, d) = lows, highs
    if None in (a, b, c, d) or not (a < c and b < d) or b == c:
        return bounds
    if isinstance(bounds, tuple) and (a > b or c > d):
        return _pairs_from(lows, highs, count)
    if isinstance(bounds, tuple) or a == b:
        raise ValueError(
            f"bounds={reprlib.repr(bounds)} may be SciPy's (lows, highs), or a (low, high) pair "
            f"for each parameter. For the first pass {[(a, c), (b, d)]}; for the second, a dict"
        )
    return bounds


def refuse_start_values(bounds: Any, options: Mapping[str, Any]) -> None:
    """Point to `x0` if start values come by SciPy's name, or in SciPy's place."""
    if "p0" in options:
        raise TypeError("there is no option 'p0'; did you mean 'x0'?")
    is_sequence = isinstance(bounds, list | tuple) or getattr(bounds, "ndim", 0) == 1
    if not is_sequence or not len(bounds) or type(next(iter(bounds))) is tuple:
        return
    if all(isinstance(item, Real) for item in bounds):
        raise ValueError(
            "bounds must hold one (low, high) pair for each parameter, not "
            f"{reprlib.repr(bounds)}. If those are start values, pass them as x0"
        )


def _pairs_from(lows: Any, highs: Any, count: int | None) -> list[tuple[float, float]]:
    try:
        shape = np.broadcast_shapes(np.shape(lows), np.shape(highs), (count or 1,))
    except ValueError:
        raise ValueError(
            f"bounds has {np.size(lows)} lows and {np.size(highs)} highs"
            + (f", for {count} parameters" if count else "")
        ) from None
    return list(
        zip(*(np.broadcast_to(side, shape).tolist() for side in (lows, highs)), strict=True)
    )


def parameter_names(
    model: Any, skipped: int, bounds: Any, options: Mapping[str, Any]
) -> tuple[Any, list[str]]:
    """The bounds as pairs, and the names of the parameters that the model takes by position."""
    signature = _signature(model)
    x0: Any = options.get("x0")
    names, rest = signature.positional[skipped:], signature.rest
    bounds = as_pairs(bounds, None if rest else len(names), x0)
    refuse_start_values(bounds, options)
    if bounds is None and x0 is None:
        raise TypeError(f"fit needs bounds or x0 for the model's parameters, {names}")
    if bounds is None:
        count = np.shape(x0)[-1] if np.ndim(x0) else 1
    else:
        is_list = isinstance(bounds, list) and all(type(pair) is tuple for pair in bounds)
        count = len(bounds if is_list else read_bounds(bounds)[0])
    needed = len(signature.required.intersection(names))
    if count < needed or (count > len(names) and rest is None):
        given = "x0" if bounds is None else "bounds"
        raise ValueError(f"the model has the parameters {names}, but {given} has {count}")
    return bounds, names[:count] + [f"{rest}{index}" for index in range(count - len(names))]


def check_names(model: Any, skipped: int, names: Sequence[str]) -> None:
    """Refuse a name that the model lacks, and the lack of one that it needs."""
    signature = _signature(model)
    known = [name for name in signature.keywords if name not in signature.positional[:skipped]]
    for name in names:
        if name not in known and not signature.takes_any_keyword:
            guesses = get_close_matches(name, known, n=1)
            hint = f"did you mean {guesses[0]!r}?" if guesses else f"it has {known}"
            raise TypeError(f"the model has no parameter {name!r}; {hint}")
    for name in known:
        if name in signature.required and name not in names:
            raise TypeError(
                f"the model's parameter {name!r} is not in bounds. Give it a range, "
                "(None, None) and a value in x0, or (value, value) to fix it"
            )


def _signature(model: Any) -> _Signature:
    function = getattr(model, "py_func", model)
    if type(function) is not FunctionType:
        return _read_signature(function)
    return _known.get(function) or _known.setdefault(function, _read_signature(function))


def _read_signature(function: Any) -> _Signature:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return _Signature([], [], set(), "p", True)
    return _Signature(
        [it.name for it in parameters if it.kind in _POSITIONAL],
        [it.name for it in parameters if it.kind in _BY_KEYWORD],
        {it.name for it in parameters if it.default is Parameter.empty},
        next((it.name for it in parameters if it.kind is Parameter.VAR_POSITIONAL), None),
        any(it.kind is Parameter.VAR_KEYWORD for it in parameters),
    )
