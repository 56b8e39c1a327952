"""Wrap a numba function as a C function of `(int n, double *x, void *data)`, for the core to call.

The extra arguments are stored in native form behind `data`, so one wrapper serves all their values.
"""

# numba is partly annotated, and its intrinsics are called without their first argument.
# mypy: disable-error-code="no-untyped-call, call-arg, attr-defined, untyped-decorator"

import ctypes
from collections.abc import Callable, Sequence
from functools import lru_cache
from keyword import iskeyword
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from essaim._core import Callee, extend_address
from essaim.objectives.variables import Spread

_ARGUMENTS = (types.intc, types.CPointer(types.float64), types.uintp)
_WRAPPERS_KEPT = 256
_extend = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_double), ctypes.c_size_t, ctypes.c_size_t)(
    extend_address()
)


def numba_callee(
    fun: Any, copies: Sequence[tuple[object, ...]], scalar: bool, spread: Spread | None
) -> tuple[Callee, Any] | None:
    """`fun(x, *args)` for the core to call, and its wrapper; None if only Python can call it.

    `copies` holds the `args` of all threads, or of each.
    """
    try:
        kinds = types.Tuple([numba.typeof(arg) for arg in copies[0]])
    except (TypeError, ValueError, numba.NumbaError):
        return None
    if fun.targetoptions.get("forceobj") or _is_reflected(kinds):
        return None
    wrapper = _wrapper(fun, kinds, scalar, spread).current()
    if wrapper is None:
        return None
    held = [_HeldArguments(args, kinds) for args in copies]
    data = [each.address for each in held]
    return Callee.compiled(wrapper.address, data, (wrapper, held), scalar=scalar), wrapper


def is_thread_safe(wrapper: Any) -> bool:
    """numba's fallback thread pool aborts when two threads enter it. None is unseen code."""
    try:
        layer = numba.threading_layer()
    except ValueError:  # Nothing parallel has been compiled.
        return True
    if layer != "workqueue":
        return True
    return wrapper is not None and "numba_parallel_for" not in wrapper.inspect_llvm()


def _is_reflected(kind: Any) -> bool:
    """Whether it holds a Python list or set, which numba copies back after each call."""
    if isinstance(kind, types.BaseTuple):
        return any(_is_reflected(part) for part in kind.types)
    return bool(kind.reflected)


class _Wrapper:
    """The `cfunc` that calls a function, compiled anew after its `recompile()`."""

    def __init__(self, fun: Any, kinds: Any, scalar: bool, spread: Spread | None) -> None:
        self._fun, self._kinds, self._scalar, self._spread = fun, kinds, scalar, spread
        self._cfunc: Any = None
        self._compile()

    def current(self) -> Any:
        if any(self._fun.overloads.get(key) is not code for key, code in self._linked.items()):
            self._compile()
        return self._cfunc

    def _compile(self) -> None:
        kinds, spread = self._kinds, self._spread
        fun = self._fun if spread is None else _taking_a_point(self._fun, len(kinds), spread)

        # numba cannot unpack a tuple beside another argument, so they are joined first.
        def give_value(n: int, x: Any, data: int) -> float:
            return _number(fun(*((numba.carray(x, n),) + _load(data, kinds))))  # noqa: RUF005

        def give_values(n: int, x: Any, data: int, sink: int) -> None:
            _emit(fun(*((numba.carray(x, n),) + _load(data, kinds))), sink)  # noqa: RUF005

        try:
            if self._scalar:
                self._cfunc = numba.cfunc(types.float64(*_ARGUMENTS))(give_value)
            else:
                self._cfunc = numba.cfunc(types.void(*_ARGUMENTS, types.uintp))(give_values)
        except Exception:
            self._cfunc = None  # If it is the user's error, the call through Python will raise it.
        self._linked = dict(self._fun.overloads)


_wrapper = lru_cache(_WRAPPERS_KEPT)(_Wrapper)


def _taking_a_point(fun: Any, count: int, spread: Spread) -> Any:
    """`lambda x, a0, a1: fun(a0, a1, rate=x[0], n=int(x[1]))`, as numba compiles no `**params`."""
    args = [f"a{index}" for index in range(count)]
    values = [f"int(x[{j}])" if whole else f"x[{j}]" for j, whole in enumerate(spread.integers)]
    if spread.names is not None:
        if not all(name.isidentifier() and not iskeyword(name) for name in spread.names):
            return None
        values = [f"{name}={value}" for name, value in zip(spread.names, values, strict=True)]
    source = f"lambda {', '.join(['x', *args])}: fun({', '.join(args + values)})"
    return numba.njit(eval(source, {"fun": fun}))


def _number(value: Any) -> float:
    """A real number as a float. Only compiled code calls it, and only these types compile."""
    raise NotImplementedError


@overload(_number)
def _compile_number(value: Any) -> Any:
    def as_float(value: Any) -> Any:
        return float(value)

    return as_float if isinstance(value, types.Float | types.Integer | types.Boolean) else None


def _emit(values: Any, sink: int) -> None:
    """Hand the core a number, or an array, tuple or list of them. Only compiled code calls it."""
    raise NotImplementedError


@overload(_emit)
def _compile_emit(values: Any, sink: Any) -> Any:
    def emit_number(values: Any, sink: Any) -> Any:
        _extend(sink, 1)[0] = values

    def emit_array(values: Any, sink: Any) -> Any:
        room = _extend(sink, values.size)
        for index, value in enumerate(values.flat):
            room[index] = value

    def emit_sequence(values: Any, sink: Any) -> Any:
        room = _extend(sink, len(values))
        for index, value in enumerate(values):
            room[index] = value

    if not isinstance(getattr(values, "dtype", values), types.Float | types.Integer):
        return None
    if isinstance(values, types.Array):
        return emit_array
    if isinstance(values, types.UniTuple | types.List | types.ListType):
        return emit_sequence
    return emit_number if isinstance(values, types.Number) else None


class _HeldArguments:
    """A tuple in numba's native form, at `address`, for as long as this object lives."""

    def __init__(self, args: tuple[object, ...], kinds: Any) -> None:
        self.address = 0
        self._args = args
        self._holder: Callable[..., int] | None = None
        if args:
            holder = _holder(kinds)
            self._memory = np.zeros(holder(0, args, 0) // 16 + 1, np.complex128)
            self.address = self._memory.ctypes.data
            holder(self.address, args, 1)
            self._holder = holder

    def __del__(self) -> None:
        if self._holder is not None:
            self._holder(self.address, self._args, -1)


@lru_cache(_WRAPPERS_KEPT)
def _holder(kinds: Any) -> Any:
    def hold(address: int, args: Any, change: int) -> Any:
        """Store the arguments (1), release them (-1) or neither (0), and return their size."""
        if change > 0:
            _store(address, args)
        elif change < 0:
            _release(address, kinds)
        return _size_of(args)

    return numba.njit(types.intp(types.uintp, kinds, types.intp))(hold)


@intrinsic
def _size_of(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return context.get_constant(types.intp, context.get_abi_sizeof(operands[0].type))

    return types.intp(value), generate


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
        if not len(kind):  # Nothing is stored for no arguments.
            return context.make_tuple(builder, kind, [])
        value = builder.load(_slot(context, builder, operands[0], kind))
        context.nrt.incref(builder, kind, value)
        return value

    return kind(types.uintp, reference), generate


@intrinsic
def _release(typing: Any, address: Any, reference: Any) -> Any:
    kind = reference.instance_type

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        context.nrt.decref(builder, kind, builder.load(_slot(context, builder, operands[0], kind)))

    return types.void(types.uintp, reference), generate
