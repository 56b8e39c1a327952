"""Wrap a numba function as `double f(int n, double *x, void *data)`, for the core to call.

The extra arguments are stored in native form behind `data`, so one wrapper serves all their
values. An exception cannot cross into the core: the wrapper returns a marked NaN instead, and
the point is called again through Python, which raises the real one.
"""

# numba is partly annotated, and its intrinsics are called without their first argument.
# mypy: disable-error-code="no-untyped-call, call-arg, attr-defined"

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError
from numba.core.imputils import impl_ret_borrowed
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from essaim._core import FAILED_BITS, Objective
from essaim.objectives.values import to_float

_POINT = types.float64[::1]
_C_SIGNATURE = types.float64(types.intc, types.CPointer(types.float64), types.uintp)
_FAILED = np.uint64(FAILED_BITS).view(np.float64)
_WRAPPERS_KEPT = 256


def numba_objective(fun: Any, args: tuple[object, ...], threads: int) -> Objective | None:
    """`fun(x, *args)` for the core to call without the GIL; None if only Python can call it."""
    if fun.targetoptions.get("forceobj") or (threads > 1 and fun.targetoptions.get("parallel")):
        return None  # numba's default thread pool aborts when two threads enter it.
    try:
        kinds = types.Tuple([numba.typeof(arg) for arg in args])
        template, _, with_defaults, _ = fun.get_call_template((_POINT, *kinds), {})
        chosen = cpu_target.typing_context.resolve_overload(fun, template.cases, with_defaults, {})
        if chosen is None or not _is_native(kinds, chosen.return_type):
            return None
        wrapper = _wrapper(fun, kinds, fun.overloads[chosen.args].library)
    except (NumbaError, TypeError, ValueError):
        return None  # If it is the user's error, the call through Python will raise it.
    held = _HeldArguments(args, kinds)
    return Objective.compiled(
        wrapper.address, held.address, (wrapper, held), lambda x: to_float(fun(x, *args)), threads
    )


@lru_cache(_WRAPPERS_KEPT)
def raising_form(cfunc: Any) -> Any:
    """A `cfunc` as a numba function of a point and the address of its data."""
    signature = cfunc._sig
    inner = numba.njit(signature, **cfunc._compiler.targetoptions)(cfunc._pyfunc)
    _, point_kind, data_kind = signature.args

    def call(x: Any, data: int) -> Any:
        return inner(len(x), _pointer(x.ctypes.data, point_kind), _pointer(data, data_kind))

    return numba.njit(call, nogil=True)


def _is_native(kinds: Any, returned: Any) -> bool:
    real = isinstance(returned, types.Float | types.Integer | types.Boolean)
    return real and not _is_reflected(kinds)


def _is_reflected(kind: Any) -> bool:
    """Whether it holds a Python list or set, which numba copies back after each call."""
    if isinstance(kind, types.BaseTuple):
        return any(_is_reflected(part) for part in kind.types)
    return bool(kind.reflected)


@lru_cache(_WRAPPERS_KEPT)
def _wrapper(fun: Any, kinds: Any, library: object) -> Any:
    """`library` is only part of the key: `fun.recompile()` replaces it."""

    def call(n: int, x: Any, data: int) -> float:
        arguments = (numba.carray(x, n),) + _load(data, kinds)  # noqa: RUF005 (numba's limits)
        try:
            return float(fun(*arguments))
        except Exception:
            return _FAILED

    return numba.cfunc(_C_SIGNATURE)(call)


class _HeldArguments:
    """A tuple in numba's native form, at `address`, for as long as this object lives."""

    def __init__(self, args: tuple[object, ...], kinds: Any) -> None:
        context = cpu_target.target_context
        size = context.get_abi_sizeof(context.get_value_type(kinds))
        self._memory = np.zeros(size // 16 + 1, np.complex128)
        self.address: int = self._memory.ctypes.data
        self._args = args
        self._holder: Callable[..., None] | None = None
        if args:
            holder = _holder(kinds)
            holder(self.address, args, True)
            self._holder = holder

    def __del__(self) -> None:
        if self._holder is not None:
            self._holder(self.address, self._args, False)


@lru_cache(_WRAPPERS_KEPT)
def _holder(kinds: Any) -> Any:
    def hold(address: int, args: Any, holding: bool) -> None:
        if holding:
            _store(address, args)
        else:
            _release(address, kinds)

    return numba.njit(types.void(types.uintp, kinds, types.boolean))(hold)


def _slot(context: Any, builder: Any, address: Any, kind: Any) -> Any:
    return builder.inttoptr(address, context.get_value_type(kind).as_pointer())


@intrinsic
def _store(typing: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        context.nrt.incref(builder, value, operands[1])
        builder.store(operands[1], _slot(context, builder, operands[0], value))

    return types.void(types.uintp, value), generate


@intrinsic
def _load(typing: Any, address: Any, reference: Any) -> Any:
    kind = reference.instance_type

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        value = builder.load(_slot(context, builder, operands[0], kind))
        return impl_ret_borrowed(context, builder, kind, value)

    return kind(types.uintp, reference), generate


@intrinsic
def _release(typing: Any, address: Any, reference: Any) -> Any:
    kind = reference.instance_type

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        context.nrt.decref(builder, kind, builder.load(_slot(context, builder, operands[0], kind)))

    return types.void(types.uintp, reference), generate


@intrinsic
def _pointer(typing: Any, address: Any, reference: Any) -> Any:
    kind = reference.instance_type

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return builder.inttoptr(operands[0], context.get_value_type(kind))

    return kind(types.uintp, reference), generate
