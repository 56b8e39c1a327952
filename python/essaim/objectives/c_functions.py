"""C functions `double f(int n, double *x, void *data)`, from ctypes, SciPy or numba's `cfunc`."""

import ctypes
import math
import reprlib
from types import FunctionType
from typing import Any

import numpy as np

from essaim._core import Callee, Objective
from essaim._extra import is_instance
from essaim.arrays import Floats
from essaim.objectives.unraisable import exceptions_from_c

_SIGNATURE = "double (int, double *, void *)"
_DOUBLES = ctypes.POINTER(ctypes.c_double)
_CtypesFunction: Any = ctypes.CFUNCTYPE(None).__base__


class CFunction:
    """The address of a function, that of its data, and the objects that keep both valid."""

    def __init__(self, address: int, data: int, owners: object, is_from_library: bool) -> None:
        self._callee = Callee.compiled(address, [data], owners, scalar=True)
        # A bare address may well be that of a `cfunc`.
        self.is_from_library = is_from_library

    def __call__(self, x: Floats) -> float:
        points = np.array(x, np.float64, order="C", ndmin=2)
        objective = Objective(points.shape[1], self._callee, None, [], 1)
        with exceptions_from_c:
            rows, _, error, _ = objective.evaluate(points, math.inf, False, False)
        if error is not None:
            raise error
        return rows.item()

    def callee(self) -> Callee:
        """The form in which the core calls it."""
        return self._callee

    def __reduce__(self) -> Any:
        raise TypeError(
            "a C function cannot be sent to another process: give workers a count for one run, "
            "or a ThreadPoolExecutor for a study"
        )


def read_c_function(fun: Any, args: tuple[object, ...]) -> CFunction | None:
    """`fun` as a C function, with `args` as its data; None if it is for Python to call."""
    if type(fun) is FunctionType:
        return None
    if is_instance(fun, "scipy", "LowLevelCallable"):
        return _read_low_level_callable(fun, args)
    # A `cfunc` offers itself as a ctypes function. The type is asked, as a proxy has any attribute.
    pointer = fun.ctypes if hasattr(type(fun), "native_name") else fun
    if not isinstance(pointer, _CtypesFunction):
        return None
    if pointer.argtypes and _is_ndpointer(pointer.argtypes[0]):
        return None
    _check_prototype(pointer)
    return CFunction(_pointee(pointer), _data_address(args), (fun, args), _has_symbol(pointer))


def _has_symbol(pointer: object) -> bool:
    """ctypes names a function that it has looked up in a library."""
    return hasattr(pointer, "__name__") or not isinstance(pointer, _CtypesFunction)


def _is_ndpointer(kind: type) -> bool:
    return hasattr(kind, "_dtype_")


def _check_prototype(fun: Any) -> None:
    kinds = list(fun.argtypes or ())
    if not (
        fun.restype is ctypes.c_double
        and len(kinds) == 3
        and kinds[0] in (ctypes.c_int, ctypes.c_int32)
        and (kinds[1] in (_DOUBLES, ctypes.c_void_p) or getattr(kinds[1], "_dtype_", "") == "f8")
        and issubclass(kinds[2], ctypes.c_void_p | ctypes._Pointer)
    ):
        found = ", ".join(kind.__name__ for kind in kinds)
        raise TypeError(
            f"a C function must have the signature {_SIGNATURE}: restype c_double and argtypes "
            f"(c_int, POINTER(c_double), c_void_p), not {getattr(fun.restype, '__name__', None)} "
            f"and ({found})"
        )


def _read_low_level_callable(fun: Any, args: tuple[object, ...]) -> CFunction:
    # On Windows c_int is another name of c_long, and SciPy writes the latter.
    has_short_long = ctypes.sizeof(ctypes.c_long) == ctypes.sizeof(ctypes.c_int)
    if (fun.signature.replace("long", "int") if has_short_long else fun.signature) != _SIGNATURE:
        raise TypeError(f"a C function must have the signature {_SIGNATURE}, not {fun.signature}")
    if args and fun.user_data is not None:
        raise TypeError("the LowLevelCallable has user_data already: leave out args")
    # SciPy keeps the function in a capsule named by its signature, with the data as its context.
    capsule = tuple.__getitem__(fun, 0)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    context_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)
    name = fun.signature.encode()
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    data = context_of(("PyCapsule_GetContext", ctypes.pythonapi))(capsule)
    return CFunction(address, data or _data_address(args), (fun, args), _has_symbol(fun.function))


def _data_address(args: tuple[Any, ...]) -> int:
    match args:
        case () | (None,):
            return 0
        case (np.ndarray() as array,) if array.flags.c_contiguous:
            return int(array.ctypes.data)
        case (ctypes.c_void_p() | ctypes._Pointer() as pointer,):
            return _pointee(pointer)
        case (ctypes.Array() | ctypes.Structure() | ctypes._SimpleCData() as value,):
            return ctypes.addressof(value)
    raise TypeError(
        "a C function takes one of args, for its void *data: a C-contiguous array, or a ctypes "
        f"pointer, array, structure or number; got {reprlib.repr(args)}"
    )


def _pointee(pointer: Any) -> int:
    # Not ctypes.cast, which makes a reference cycle through its argument.
    return ctypes.c_void_p.from_buffer(pointer).value or 0
