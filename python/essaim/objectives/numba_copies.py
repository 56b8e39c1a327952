"""Give each thread its own copy of the arguments of numba functions, which may write to them.

Whether a function does cannot be known beforehand. It may write at only a few points, and numba
compiles `np.dot(a, b, out)` or `out.flat[0] = 1` even for an `out` that is typed read-only.

The arrays are stored once, and each thread maps them copy-on-write. So one that is only read takes
the memory of one copy, however many threads there are.
"""

# numba is partly annotated.
# mypy: disable-error-code="no-untyped-call, attr-defined"

import ctypes
import mmap
import os
import tempfile
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import numba
import numpy as np
from numba import types
from numba.typed import Dict, List
from numpy.typing import NDArray

# A copy keeps its array's place in a cache line, on which the rounding of vector code can depend.
_ALIGNMENT = 64
_IMMUTABLE = (
    types.Number, types.Boolean, types.NoneType, types.UnicodeType, types.Bytes, types.EnumMember,
    types.NPDatetime, types.NPTimedelta, types.SliceType, types.RangeType, types.DType,
    types.Callable, types.FunctionType, types.ExternalFunctionPointer,
)  # fmt: skip


@dataclass
class _Span:
    """The addresses of arrays that overlap, and the place of their bytes in the stored block."""

    start: int
    end: int
    is_writeable: bool
    offset: int = 0


def can_copy(value: object) -> bool:
    """False if it holds such a thing as a jitclass or a random generator."""
    return _is_copyable(numba.typeof(value))


def copies(value: Any, count: int) -> list[Any]:
    """So many copies. Within each, arrays that overlapped still do. Read-only ones are shared."""
    arrays: list[NDArray[Any]] = []

    def note(array: NDArray[Any]) -> NDArray[Any]:
        arrays.append(array)
        return array

    _rebuilt(value, note, {})
    spans = _writeable_spans(arrays)
    if not spans:
        return [_rebuilt(value, lambda array: array, {}) for _ in range(count)]
    with _temporary_file() as file:
        for span in spans:
            span.offset = file.seek((span.start - file.tell()) % _ALIGNMENT, os.SEEK_CUR)
            file.write((ctypes.c_char * (span.end - span.start)).from_address(span.start))
        file.flush()
        blocks = [mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) for _ in range(count)]
    return [_rebuilt(value, partial(_moved, spans, block), {}) for block in blocks]


def _is_copyable(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return all(_is_copyable(part) for part in kind.types)
    if isinstance(kind, types.ListType):
        return _is_copyable(kind.item_type)
    if isinstance(kind, types.DictType):
        return _is_copyable(kind.value_type)
    return isinstance(kind, (types.Array, types.Record, *_IMMUTABLE))


def _rebuilt(value: Any, replace: Callable[[NDArray[Any]], Any], made: dict[int, Any]) -> Any:
    """New containers round the replaced arrays. `made` keeps one that is given twice as one."""
    if isinstance(value, np.ndarray):
        return replace(value)
    if isinstance(value, np.void):
        return replace(np.asarray(value))[()]
    if isinstance(value, tuple):
        items = [_rebuilt(item, replace, made) for item in value]
        return getattr(value, "_make", tuple)(items)
    if not isinstance(value, List | Dict):
        return value
    if id(value) not in made:
        copy, kind = value.copy(), numba.typeof(value)
        made[id(value)] = copy, value  # The original is kept, or another could take its id.
        is_list = isinstance(value, List)
        if not isinstance(kind.item_type if is_list else kind.value_type, _IMMUTABLE):
            for key, item in enumerate(value) if is_list else value.items():
                copy[key] = _rebuilt(item, replace, made)
    return made[id(value)][0]


def _writeable_spans(arrays: list[NDArray[Any]]) -> list[_Span]:
    spans: list[_Span] = []
    for start, end, is_writeable in sorted(
        (*_ends(a), a.flags.writeable) for a in arrays if a.size
    ):
        if spans and start < spans[-1].end:
            spans[-1].end = max(spans[-1].end, end)
            spans[-1].is_writeable |= is_writeable
        else:
            spans.append(_Span(start, end, is_writeable))
    return [span for span in spans if span.is_writeable]


def _ends(array: NDArray[Any]) -> tuple[int, int]:
    """The address of its first byte, and that after its last."""
    reaches = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
    back, forth = sum(min(it, 0) for it in reaches), sum(max(it, 0) for it in reaches)
    return array.ctypes.data + back, array.ctypes.data + forth + array.itemsize


def _moved(spans: list[_Span], block: mmap.mmap, array: NDArray[Any]) -> NDArray[Any]:
    address = array.ctypes.data
    span = spans[bisect_right(spans, address, key=lambda span: span.start) - 1]
    if not (array.size and span.start <= address < span.end):
        return array
    offset = span.offset + address - span.start
    copy: NDArray[Any] = np.ndarray(array.shape, array.dtype, block, offset, array.strides)
    copy.flags.writeable = array.flags.writeable
    return copy


def _temporary_file() -> IO[bytes]:
    """On Linux it is in memory, since a cluster's node may have little disk."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("essaim"), "w+b")
    return tempfile.TemporaryFile()
