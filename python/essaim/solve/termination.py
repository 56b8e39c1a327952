"""Let a run save its work when it is told to end, as a batch scheduler does with SIGTERM."""

import os
import signal
import threading
from typing import Self

# A scheduler or a container; a closed terminal; and Ctrl-Break or a closed console on Windows.
_SIGNALS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)
]


class Termination:
    """Within it, a signal that would end the process raises `SystemExit` instead.

    On leaving it, the process ends by that signal after all. A signal that the program handles or
    ignores is left alone, and so are all of them outside the main thread.
    """

    def __init__(self) -> None:
        self._pid = os.getpid()
        self._received: int | None = None
        self._is_held = False

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        self.hold()
        self._release()

    def hold(self) -> None:
        """From now on a signal interrupts nothing, and waits for the end."""
        self._is_held = True

    def check(self) -> None:
        """Raise again, in case the objective has swallowed the exception."""
        if self._received is not None:
            raise SystemExit(128 + self._received)

    def _handle(self, number: int, frame: object) -> None:
        is_first, self._received = self._received is None, number
        if os.getpid() != self._pid:  # A fork has the handler, but nothing to save.
            self._release()
        if is_first and not self._is_held:
            self.check()

    def _release(self) -> None:
        for number in _SIGNALS:
            if signal.getsignal(number) == self._handle:
                signal.signal(number, signal.SIG_DFL)
        if self._received is not None:
            signal.raise_signal(self._received)
