"""An executor whose processes each have a pipe of their own, and a thread that waits on it.

The usual process pools share one queue, so the death of a worker breaks them all and nobody knows
which call caused it. Here that call alone fails. loky starts the processes, since it needs no
`if __name__ == "__main__"` guard.
"""

import faulthandler
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import wait
from queue import SimpleQueue
from typing import Any

import cloudpickle
from loky.backend import get_context

from essaim.pool.failures import WorkerDied

_WATCH_SECONDS = 0.5
# Time for an idle worker to flush its files and run its exit handlers.
_EXIT_SECONDS = 5.0
_KILL = getattr(signal, "SIGKILL", signal.SIGTERM)
_starting = threading.Lock()


class ProcessExecutor(ThreadPoolExecutor):
    """`count` processes, with `environment` added to ours. A dead one is replaced when needed."""

    def __init__(self, count: int, environment: dict[str, str]) -> None:
        super().__init__(count, "essaim")
        self._lifeline = multiprocessing.Pipe(duplex=False)
        self._workers = [_Worker(self._lifeline[0], environment) for _ in range(count)]
        self._free: SimpleQueue[_Worker] = SimpleQueue()
        try:
            for worker in self._workers:
                worker.start()
                self._free.put(worker)
        except BaseException:
            self.kill()
            raise

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._call, (fn, args, kwargs))

    def _call(self, call: object) -> object:
        worker = self._free.get()
        try:
            return worker.call(call)
        finally:
            self._free.put(worker)

    def dismiss(self) -> None:
        """Have idle processes exit in the ordinary way."""
        for worker in self._workers:
            worker.dismiss()
        for worker in self._workers:
            worker.join(_EXIT_SECONDS)
        self.kill()

    def kill(self) -> None:
        """End the processes now, with any programs that they have started."""
        self.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.kill()
        self.shutdown()
        for worker in self._workers:
            worker.close()
        for end in self._lifeline:
            end.close()


class _Worker:
    """Our side of one process."""

    def __init__(self, lifeline: Any, environment: dict[str, str]) -> None:
        self._lifeline = lifeline
        self._environment = environment
        self._process: Any = None
        self._pipe: Any = None
        self._killed = False

    def start(self) -> None:
        with _starting:
            if self._killed:
                raise WorkerDied("the workers have been stopped")
            self.close()
            self._pipe, its_end = multiprocessing.Pipe()
            arguments = its_end, self._lifeline, os.getpid()
            process = get_context("loky").Process(
                target=_serve, args=arguments, env=self._environment
            )
            with its_end:
                process.start()
            self._process = process

    def call(self, call: object) -> object:
        request = cloudpickle.dumps(call)
        if not self._process.is_alive():
            self.start()
        try:
            self._pipe.send_bytes(request)
            # A program that the worker started may keep the pipe open after its death.
            while not self._pipe.poll(_WATCH_SECONDS):
                if not self._process.is_alive():
                    raise EOFError
            reply = self._pipe.recv_bytes()
        except (EOFError, OSError):
            self._process.join()
            raise WorkerDied(f"a worker process {_fate(self._process.exitcode)}") from None
        value, error = pickle.loads(reply)
        if error is not None:
            raise error
        return value

    def dismiss(self) -> None:
        with suppress(OSError):
            self._pipe.send_bytes(b"")

    def join(self, seconds: float) -> None:
        self._process.join(seconds)

    def kill(self) -> None:
        with _starting:
            self._killed = True
        if self._process is not None and self._process.is_alive():
            _kill_tree(self._process.pid)

    def close(self) -> None:
        if self._process is not None:
            self._process.join()
        if self._pipe is not None:
            self._pipe.close()


def _fate(exit_code: int | None) -> str:
    if exit_code is not None and exit_code < 0:
        return f"was killed by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    return f"exited with the code {exit_code}"


def _kill_tree(pid: int) -> None:
    pids = [pid]
    with suppress(ImportError):  # The worker must end even where psutil cannot load.
        import psutil

        with suppress(psutil.Error):
            pids += [child.pid for child in psutil.Process(pid).children(recursive=True)]
    # The worker dies first, or it would report the end of its programs as a value. If it is this
    # process, it has to die last.
    for each in reversed(pids) if pid == os.getpid() else pids:
        with suppress(OSError):
            os.kill(each, _KILL)


def _serve(pipe: Any, lifeline: Any, parent: int) -> None:
    """The life of a worker process."""
    # Ctrl-C reaches the whole process group, and is for the parent to act on. A handler, unlike
    # SIG_IGN, is not passed on to programs that the objective starts.
    signal.signal(signal.SIGINT, lambda number, frame: None)
    with suppress(RuntimeError, OSError):  # A program with no console has no stderr.
        faulthandler.enable()
    threading.Thread(target=_die_with_parent, args=(lifeline, parent), daemon=True).start()
    with suppress(EOFError, OSError):
        while request := pipe.recv_bytes():
            try:
                function, args, kwargs = pickle.loads(request)
                reply = cloudpickle.dumps((function(*args, **kwargs), None))
            except Exception as error:
                reply = cloudpickle.dumps((None, error))
            pipe.send_bytes(reply)


def _die_with_parent(lifeline: Any, parent: int) -> None:
    """A parent that is killed cannot dismiss its workers, but its end of the lifeline closes."""
    while not wait([lifeline], _WATCH_SECONDS):
        # Unless a fork of it still holds that end.
        if hasattr(os, "fork") and os.getppid() != parent:
            break
    _kill_tree(os.getpid())
