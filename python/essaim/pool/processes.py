"""Worker processes of our own, from loky, which needs no `if __name__ == "__main__"` guard.

Starting them takes longer than many runs, so they wait a little for the next run. They are used
again only if new ones would see the same code and surroundings.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from multiprocessing.util import Finalize

import loky

_IDLE_SECONDS = 10.0
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


class _Crew:
    def __init__(self, count: int) -> None:
        self._surroundings = _surroundings(count)
        self._specs = _module_specs()
        # Left alone, the linear algebra of each worker would start a thread for every core.
        share = str(max(1, loky.cpu_count() // count))
        self.executor = loky.ProcessPoolExecutor(
            count,
            initializer=_prepare_worker,
            initargs=(os.getpid(),),
            env={name: os.environ.get(name, share) for name in _THREAD_LIMITS},
        )
        # Also run at exit, before multiprocessing closes the queues (priority 10) and then waits
        # for its children. A child of multiprocessing would otherwise never end.
        self.dismiss = Finalize(None, self.executor.shutdown, exitpriority=30)

    def suits(self, count: int) -> bool:
        specs = _module_specs()
        # Reloading a module gives it a new spec, while the workers would keep its old code.
        reloaded = any(specs.get(name) is not spec for name, spec in self._specs.items())
        self._specs = specs
        return (
            not reloaded
            and self._surroundings == _surroundings(count)
            and not self.executor._flags.broken
        )

    def kill(self) -> None:
        self.executor.shutdown(kill_workers=True)
        self.dismiss()


# Whoever removes a crew from here owns it: a new run, or the timer that ends its wait.
_idle: dict[threading.Timer, _Crew] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


@contextmanager
def lend_processes(count: int, busy: Callable[[], bool]) -> Iterator[Executor]:
    """An executor for one run. If it is still `busy` at the end, its processes are killed."""
    crew = _idle_crew(count) or _Crew(count)
    try:
        yield crew.executor
    finally:
        if busy():
            crew.kill()
        else:
            timer = threading.Timer(_IDLE_SECONDS, lambda: _retire(timer))
            timer.daemon = True
            _idle[timer] = crew
            timer.start()


def _idle_crew(count: int) -> _Crew | None:
    for timer in list(_idle):
        if (crew := _idle.pop(timer, None)) is not None:
            timer.cancel()
            if crew.suits(count):
                return crew
            crew.dismiss()
    return None


def _retire(timer: threading.Timer) -> None:
    if (crew := _idle.pop(timer, None)) is not None:
        crew.dismiss()


def _surroundings(count: int) -> object:
    return count, os.path.realpath(os.curdir), list(sys.path), dict(os.environ)


def _module_specs() -> dict[str, object]:
    # Read from the namespace, because any attribute look-up makes a lazy module load itself.
    return {
        name: object.__getattribute__(module, "__dict__").get("__spec__")
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), type(sys))
    }


def _prepare_worker(parent: int) -> None:
    # Ctrl-C reaches the whole process group, and is for the parent to act on. A handler, unlike
    # SIG_IGN, is not passed on to programs that the objective starts.
    signal.signal(signal.SIGINT, lambda number, frame: None)
    if os.name == "posix":
        threading.Thread(target=_die_with, args=(parent,), daemon=True).start()


def _die_with(parent: int) -> None:
    """A parent that is killed cannot dismiss its workers."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
