"""Let an exception out of a C function: a ctypes callback, a `cfunc`, or our wrapper of numba's.

They all return a number as if nothing had happened, once they have shown the exception to
`sys.unraisablehook`. While they are being called, that hook fails the evaluation instead.
"""

import sys
import threading
from typing import Any

from essaim._core import fail_evaluation


class _ExceptionsFromC:
    """A context that any number of threads may be in."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entered = 0
        self._previous = sys.__unraisablehook__

    def __enter__(self) -> None:
        with self._lock:
            if not self._entered and sys.unraisablehook is not self:
                self._previous, sys.unraisablehook = sys.unraisablehook, self
            self._entered += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._entered -= 1
            if not self._entered and sys.unraisablehook is self:
                sys.unraisablehook = self._previous

    def __call__(self, unraisable: Any) -> None:
        # numba and Cython name the place in a string. An error in a `__del__` is none of ours.
        is_from_c = isinstance(unraisable.object, str) or any(
            f"{library} callback" in (unraisable.err_msg or "") for library in ("ctypes", "cffi")
        )
        if not (is_from_c and fail_evaluation(unraisable.exc_value or unraisable.exc_type)):
            self._previous(unraisable)


exceptions_from_c = _ExceptionsFromC()
