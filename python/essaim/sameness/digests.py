"""A digest of an argument's value, which is the same in every process.

A hash of its pickle would not do. That differs for 3 and 3.0, with the order of a set, the layout
of an array and the release of NumPy, and there is none for an object that holds a lock or a file.
Digests are stored, so their form is fixed.
"""

import hashlib
import inspect
import random
from collections.abc import Iterator, Mapping, Set
from numbers import Integral
from pathlib import PurePath
from typing import Any

import numpy as np

from essaim._extra import is_instance

# The state of a generator is no part of a problem: it only picks the noise.
_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
_DEEPEST = 32
_NUMBERS_AT_ONCE = 2**16


def digest(value: object) -> str:
    """16 hex digits. Functions and classes go by name, and what cannot be pickled by its type."""
    return _Digester().digest(value, 0).hex()[:16]


class _Digester:
    def __init__(self) -> None:
        # Each object is held, so that no other can take its id.
        self._seen: dict[int, tuple[object, bytes]] = {}

    def digest(self, value: object, depth: int) -> bytes:
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"a cycle"
            sha = hashlib.sha256()
            for part in self._parts(value, depth + 1) if depth < _DEEPEST else ():
                sha.update(part)
            self._seen[id(value)] = value, sha.digest()
        return self._seen[id(value)][1]

    def _parts(self, value: Any, depth: int) -> Iterator[bytes]:
        if isinstance(value, np.generic | np.ndarray) and not value.ndim:
            value = value.item()
        if isinstance(value, list | tuple) and {*map(type, value)} <= {int, float, np.float64}:
            value = _as_array(value)
        if isinstance(value, Integral) or (isinstance(value, float) and value.is_integer()):
            yield hex(int(value)).encode()
        elif value is None or isinstance(value, float | complex | bytes):
            yield ascii(value).encode()
        elif isinstance(value, str | PurePath):
            yield ascii(str(value)).encode()
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            yield from _numbers(value)
        elif isinstance(value, Mapping | Set):
            items = value.items() if isinstance(value, Mapping) else value
            yield from sorted(self.digest(item, depth) for item in items)
        else:
            yield from (self.digest(member, depth) for member in _members(value))


def _as_array(numbers: Any) -> Any:
    """A list of numbers equals the array of them, and is far quicker to read as one."""
    array = np.array(numbers)
    return numbers if array.dtype.hasobject else array


def _numbers(array: Any) -> Iterator[bytes]:
    yield str(array.shape).encode()
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    for block in np.nditer(
        array, flags, op_dtypes="<f8", order="C", casting="unsafe", buffersize=_NUMBERS_AT_ONCE
    ):
        yield np.asarray(block).tobytes()
    if np.ma.isMaskedArray(array):
        yield np.ma.getmaskarray(array).tobytes()


def _members(value: Any) -> list[object]:
    """The values that make up any other object."""
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, np.ndarray):
        return [value.tolist()]
    if is_instance(value, "pandas", "DataFrame"):
        return [(name, column) for name, column in value.items()]
    if is_instance(value, "pandas", "Series"):
        return [value.index.to_numpy(), value.to_numpy()]
    if is_instance(value, "scipy.sparse", "sparray") or is_instance(
        value, "scipy.sparse", "spmatrix"
    ):
        entries = value.tocsr().tocoo()
        return [value.shape, entries.row, entries.col, entries.data]
    if inspect.ismethod(value):
        return [value.__name__, value.__self__]
    if isinstance(value, _GENERATORS):
        return []
    # Without its module, which for a script is `__main__` only when it is run.
    if isinstance(name := inspect.getattr_static(value, "__name__", None), str):
        return [name]
    if inspect.isroutine(value) or inspect.isclass(value) or isinstance(value, np.ufunc):
        return [value.__name__]
    try:
        recipe = value.__reduce_ex__(2)
        # What follows the function that rebuilds it: arguments, state, and iterators of items.
        parts = [list(part) if isinstance(part, Iterator) else part for part in recipe[1:]]
    except Exception:  # A lock, a file or a connection has no value to compare.
        parts = []
    return [type(value).__name__, *parts]
