"""Read the numbers that any call takes, with an error that names the argument."""

import math
import reprlib
from numbers import Real
from typing import Any


def must_be(name: str, form: str, value: object) -> str:
    return f"{name} must be {form}, not {reprlib.repr(value)}"


def read_number(name: str, value: Any) -> float:
    if type(value) is float:
        return value
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(must_be(name, "a number", value))
    try:
        return float(value)
    except OverflowError:
        raise ValueError(must_be(name, "within the range of a float", value)) from None


def read_positive(name: str, value: Any) -> float:
    number = read_number(name, value)
    if not 0 < number < math.inf:
        raise ValueError(must_be(name, "a finite number above zero", value))
    return number


def read_count(name: str, value: Any, least: int = 1) -> int:
    """A whole number, which may be written like 1e4."""
    if type(value) is not int and not read_number(name, value).is_integer():
        raise ValueError(must_be(name, "a whole number", value))
    if value < least:
        raise ValueError(must_be(name, f"at least {least}", value))
    if value >= 2**63:
        raise ValueError(must_be(name, "below 2**63", value))
    return int(value)
