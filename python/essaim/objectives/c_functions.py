"""C functions `double f(int n, double *x, void *data)`, from ctypes, SciPy or numba's `cfunc`."""

import ctypes
import gc
import reprlib
import sys
from functools import cache
from typing import Any

import numpy as np

from essaim._core import Objective
from essaim._extra import is_instance
from essaim.arrays import Floats

_SIGNATURE = "double (int, double *, void *)"
_DOUBLES = ctypes.POINTER(ctypes.c_double)
_Prototype = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
_CtypesFunction: Any = _Prototype.__base__


class CFunction:
    """The address of a function, that of its data, and the objects that keep both valid."""

    def __init__(self, address: int, data: int, owners: object) -> None:
        self._address = address
        self._data = data
        self._owners = owners
        self._function = _Prototype(address)

    def __call__(self, x: Floats) -> float:
        value: float = self._function(len(x), x.ctypes.data, self._data)
        return value

    def objective(self, threads: int) -> Objective:
        """The form in which the core calls it."""
        return Objective.compiled(self._address, self._data, self._owners, None, threads)

    def __reduce__(self) -> Any:
        raise TypeError(
            "a C function cannot be sent to another process: give workers a count for one run, "
            "or a ThreadPoolExecutor for a study"
        )


class _NumbaCFunction(CFunction):
    """A `cfunc` turns an exception into 0.0, so its source is compiled again to let them out."""

    def __init__(self, cfunc: Any, data: int, owners: object) -> None:
        from essaim.objectives.numba_functions import raising_form

        super().__init__(cfunc.address, data, owners)
        self._raising = raising_form(cfunc)

    def __call__(self, x: Floats) -> float:
        value: float = self._raising(x, self._data)
        return value

    def objective(self, threads: int) -> Objective:
        from essaim.objectives.numba_functions import numba_objective

        objective = numba_objective(self._raising, (self._data,), threads)
        assert objective is not None, "it compiled as a cfunc"
        return objective


def read_c_function(fun: Any, args: tuple[object, ...]) -> CFunction | None:
    """`fun` as a C function, with `args` as its data; None if it is for Python to call."""
    if is_instance(fun, "scipy", "LowLevelCallable"):
        return _read_low_level_callable(fun, args)
    if is_instance(fun, "numba.core.ccallback", "CFunc"):
        _check_prototype(fun.ctypes)
        return _NumbaCFunction(fun, _data_address(args), (fun, args))
    if isinstance(fun, _CtypesFunction):
        if fun.argtypes and _is_ndpointer(fun.argtypes[0]):
            return None
        _check_prototype(fun)
        return _at_address(_pointee(fun), _data_address(args), (fun, args))
    return None


def _at_address(address: int, data: int, owners: object) -> CFunction:
    cfunc = _cfunc_at(address)
    return _NumbaCFunction(cfunc, data, owners) if cfunc else CFunction(address, data, owners)


@cache
def _cfunc_at(address: int) -> Any:
    """The `cfunc` behind a pointer such as `cfunc.ctypes`, which has no link back to it."""
    kind = getattr(sys.modules.get("numba.core.ccallback"), "CFunc", None)
    holders = gc.get_referrers(kind) if kind else ()
    return next((it for it in holders if type(it) is kind and it.address == address), None)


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
            f"a C objective must have the signature {_SIGNATURE}: restype c_double and argtypes "
            f"(c_int, POINTER(c_double), c_void_p), not {getattr(fun.restype, '__name__', None)} "
            f"and ({found})"
        )


def _read_low_level_callable(fun: Any, args: tuple[object, ...]) -> CFunction:
    if fun.signature != _SIGNATURE:
        raise TypeError(f"a C objective must have the signature {_SIGNATURE}, not {fun.signature}")
    if args and fun.user_data is not None:
        raise TypeError("the LowLevelCallable has user_data already: leave out args")
    # SciPy keeps the function in a capsule named by its signature, with the data as its context.
    capsule = tuple.__getitem__(fun, 0)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    context_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, _SIGNATURE.encode())
    data = context_of(("PyCapsule_GetContext", ctypes.pythonapi))(capsule)
    return _at_address(address, data or _data_address(args), (fun, args))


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
        "a C objective takes one of args, for its void *data: a C-contiguous array, or a ctypes "
        f"pointer, array, structure or number; got {reprlib.repr(args)}"
    )


def _pointee(pointer: Any) -> int:
    # Not ctypes.cast, which makes a reference cycle through its argument.
    return ctypes.c_void_p.from_buffer(pointer).value or 0
