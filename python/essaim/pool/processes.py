"""Worker processes of our own.

Starting them takes longer than many runs, so they wait a little for the next run. They are used
again only if new ones would see the same code and surroundings.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from multiprocessing.util import Finalize

import loky

from essaim.pool.executor import ProcessExecutor

_IDLE_SECONDS = 10.0
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


class _Processes:
    def __init__(self, count: int) -> None:
        self._surroundings = _surroundings(count)
        self._specs = _module_specs()
        self.executor = ProcessExecutor(count, _thread_limits(count))
        # It runs at exit, before multiprocessing waits for its children. An `atexit` handler
        # would not run in a child of multiprocessing, which would then never end.
        self.dismiss = Finalize(None, self.executor.dismiss, exitpriority=30)

    def suit(self, count: int) -> bool:
        specs = _module_specs()
        # Reloading a module gives it a new spec, while the workers would keep its old code.
        reloaded = any(specs.get(name) is not spec for name, spec in self._specs.items())
        self._specs = specs
        return not reloaded and self._surroundings == _surroundings(count)

    def kill(self) -> None:
        self.executor.kill()
        self.dismiss.cancel()


# Whoever removes processes from here owns them: a new run, or the timer that ends their wait.
_idle: dict[threading.Timer, _Processes] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


@contextmanager
def lend_processes(count: int, busy: Callable[[], bool]) -> Iterator[Executor]:
    """An executor for one run. If it is still `busy` at the end, its processes are killed."""
    processes = _take_idle(count) or _Processes(count)
    try:
        yield processes.executor
    finally:
        if busy():
            processes.kill()
        else:
            timer = threading.Timer(_IDLE_SECONDS, lambda: _retire(timer))
            timer.daemon = True
            _idle[timer] = processes
            timer.start()


def _take_idle(count: int) -> _Processes | None:
    for timer in list(_idle):
        if (processes := _idle.pop(timer, None)) is not None:
            timer.cancel()
            if processes.suit(count):
                return processes
            processes.dismiss()
    return None


def _retire(timer: threading.Timer) -> None:
    if (processes := _idle.pop(timer, None)) is not None:
        processes.dismiss()


def _thread_limits(count: int) -> dict[str, str]:
    """Left alone, the linear algebra of each worker would start a thread for every core."""
    # OpenMP's variable, which the others fall back on, may list a count for each level of nesting.
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    limit = limit or str(max(1, loky.cpu_count() // count))
    return {name: os.environ.get(name, limit) for name in _THREAD_LIMITS}


def _surroundings(count: int) -> object:
    return count, os.path.realpath(os.curdir), list(sys.path), dict(os.environ)


def _module_specs() -> dict[str, object]:
    # Read from the namespace, because any attribute look-up makes a lazy module load itself.
    return {
        name: object.__getattribute__(module, "__dict__").get("__spec__")
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), type(sys))
    }
