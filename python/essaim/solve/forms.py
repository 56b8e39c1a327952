"""Read an option in the forms that people write it. Each reader takes its name and its value."""

import os
from numbers import Integral, Real
from typing import Any

import numpy as np

from essaim.arguments import must_be, read_number
from essaim.arrays import Floats


def read_flag(name: str, value: Any) -> bool:
    if type(value) is bool:
        return value
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise TypeError(must_be(name, "True or False", value))
    return bool(value)


def read_word(words: tuple[str, ...], name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(must_be(name, "a string", value))
    if value not in words:
        raise ValueError(must_be(name, " or ".join(f'"{word}"' for word in words), value))
    return value


def read_schedule(name: str, value: Any) -> tuple[float, float]:
    try:
        start, end = value
    except (TypeError, ValueError):
        raise TypeError(must_be(name, "a pair (start, end)", value)) from None
    return read_number(name, start), read_number(name, end)


def read_constant_or_schedule(name: str, value: Any) -> tuple[float, float]:
    return read_schedule(name, (value, value) if isinstance(value, Real) else value)


def read_seed(name: str, value: Any) -> int:
    if type(value) is int and 0 <= value < 2**64:
        return value
    if isinstance(value, np.integer):
        return read_seed(name, int(value))
    try:
        return int(np.random.default_rng(value).integers(2**63))
    except (TypeError, ValueError) as error:
        form = "an int of 0 or more, a SeedSequence or a Generator"
        raise type(error)(must_be(name, form, value)) from None


def read_points(name: str, value: Any) -> Floats:
    form = "one point, or a (k, d) array of points"
    try:
        points = np.array(value, dtype=np.float64, order="C", ndmin=2)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(must_be(name, form, value)) from error
    if points.ndim != 2 or not points.size:
        raise ValueError(f"{name} must be {form}; its shape is {np.shape(value)}")
    return points


def read_mask(name: str, value: Any) -> list[bool]:
    mask = np.array(value, ndmin=1)
    # Indices such as [0, 2] would pass for a mask if any true value counted.
    if mask.ndim != 1 or mask.dtype.kind not in "biuf" or not np.isin(mask, (0, 1)).all():
        raise ValueError(must_be(name, "a mask, with True or False for each variable", value))
    return [bool(flag) for flag in mask.tolist()]


def read_arguments(name: str, value: Any) -> tuple[object, ...]:
    # SciPy's global solvers unpack a list too. Anything else, such as an array, is one argument.
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def read_function(name: str, value: Any) -> object:
    if not callable(value):
        raise TypeError(must_be(name, "callable", value))
    return value


def read_path(name: str, value: Any) -> object:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(must_be(name, "a path", value))
    return value


def read_unchanged(name: str, value: Any) -> object:
    return value
