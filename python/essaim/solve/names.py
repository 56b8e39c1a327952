"""Variables that go by name: restate a call's dicts as sequences, in one order."""

import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from essaim.arguments import must_be

# A positive range that spans this factor is halved by its logarithm.
_DECADES = 100


def read_names(
    bounds: Any, options: Mapping[str, Any], names: Sequence[str] | None = None
) -> tuple[tuple[str, ...] | None, Any, Mapping[str, Any]]:
    """The names of the variables, if they have any, then `bounds` and `options` by position.

    `names` are those of variables whose `bounds` are pairs already.
    """
    x0, integrality = options.get("x0"), options.get("integrality")
    if x0 is None and integrality is None and names is None and type(bounds) is list:
        return None, bounds, options
    starts = named_starts(x0)
    if (type(bounds) is not list and isinstance(bounds, Mapping)) or (bounds is None and starts):
        ranges = {} if bounds is None else bounds
        names = _checked([*ranges] if bounds is not None else [*starts[0]])
        bounds = [_pair(name, ranges.get(name)) for name in names]
    integers = None if integrality is None else _named_integers(integrality)
    if names is None:
        if starts or integers is not None:
            option = "x0" if starts else "integrality"
            raise TypeError(f'{option} goes by name, so bounds must too: {{"rate": (0, 1), ...}}')
        return None, bounds, options
    restated = dict(options)
    if integers is not None:
        _refuse_unknown("integrality", integers, names)
        restated["integrality"] = [integers.get(name, False) for name in names]
    if starts:
        given = restated.get("integrality")
        mask = np.resize(False if given is None else given, len(names)).tolist()
        pairs = [_pair(name, pair) for name, pair in zip(names, bounds, strict=True)]
        restated["x0"] = [_start(start, names, pairs, mask) for start in starts]
    return tuple(names), bounds, restated


def named_starts(x0: Any) -> Sequence[Any]:
    """The points of `x0` if they are dicts; else none."""
    starts = x0 if isinstance(x0, list | tuple) else [x0]
    is_named = starts and type(starts[0]) is not float and isinstance(starts[0], Mapping)
    return starts if is_named else ()


def _checked(names: list[Any]) -> list[str]:
    for name in names:
        if not isinstance(name, str):
            raise TypeError(must_be("the name of a variable", "a string", name))
    return names


def _pair(name: str, given: Any) -> tuple[Any, Any]:
    try:
        low, high = (None, None) if given is None else given
        low, high = (
            -math.inf if low is None else float(low),
            math.inf if high is None else float(high),
        )
    except (TypeError, ValueError):
        form = "a pair (low, high), with equal numbers to fix it"
        raise ValueError(must_be(f"the bounds of {name!r}", form, given)) from None
    if not low <= high:
        raise ValueError(f"no value lies within the bounds of {name!r}: from {low} to {high}")
    return low, high


def _named_integers(integrality: Any) -> Mapping[str, Any] | None:
    if isinstance(integrality, Mapping):
        return integrality
    if isinstance(integrality, str):
        return {integrality: True}
    is_list = isinstance(integrality, list | tuple | set | frozenset)
    if is_list and integrality and all(isinstance(name, str) for name in integrality):
        return dict.fromkeys(integrality, True)
    return None


def _refuse_unknown(option: str, given: Iterable[object], names: Sequence[str]) -> None:
    known = set(names)
    for name in given:
        if name not in known:
            raise ValueError(
                f"{option} has {name!r}, but the variables are {reprlib.repr(list(names))}. "
                "Give one that has no bounds (None, None)"
            )


def _start(start: Any, names: Sequence[str], pairs: Any, mask: Any) -> list[Any]:
    """A variable that is left out starts in the middle of its range."""
    if not isinstance(start, Mapping):
        raise TypeError(must_be("each point of x0", "a dict, as the first is", start))
    _refuse_unknown("x0", start, names)
    point = []
    for name, (low, high), is_integer in zip(names, pairs, mask, strict=True):
        if name in start:
            value = start[name]
            if isinstance(value, int | float) and not low <= value <= high:
                raise ValueError(f"x0 has {name}={value}, outside its bounds ({low}, {high})")
        elif math.isinf(low) or math.isinf(high):
            raise ValueError(f"x0 needs a value for {name!r}, which lacks a bound")
        else:
            spans_decades = 0 < _DECADES * low <= high
            value = math.sqrt(low) * math.sqrt(high) if spans_decades else low / 2 + high / 2
            if is_integer:
                value = min(max(round(value), math.ceil(low)), math.floor(high))
        point.append(value)
    return point
