"""Bring a task's exception back from a worker, with whatever the task had done before it."""

import pickle
import traceback
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Self

import cloudpickle

from essaim._extra import is_instance


class Unfinished(Exception):
    """`raise Unfinished(value) from error` delivers both the error and a part of the result."""


class WorkerDied(BrokenProcessPool):
    """The process that was making this call ended. The executor is still of use."""


class WorkerTraceback(Exception):
    """Shown as the cause of an exception that was raised in another process."""


class PackedFailure(Exception):
    """An exception as bytes and text, which any executor can carry.

    Most use the standard pickle, which cannot name a class that came from a script by value. And
    an exception that cannot be rebuilt would break them, and hide its own message.
    """

    @classmethod
    def of(cls, failure: BaseException) -> Self:
        value, error = open_failure(failure)
        summary = f"{type(error).__name__}: {error}"
        try:
            pickled = cloudpickle.dumps(error)
        except Exception:
            pickled = b""
        return cls(summary, "".join(traceback.format_exception(error)), pickled, value)

    def __str__(self) -> str:
        return str(self.args[0])

    def __repr__(self) -> str:
        return str(self)


def open_failure(failure: BaseException) -> tuple[Any, BaseException]:
    """The part of its result that a task delivered, or None, and the exception that it raised."""
    if isinstance(failure, Unfinished) and failure.__cause__ is not None:
        return failure.args[0], failure.__cause__
    if not isinstance(failure, PackedFailure):
        return None, failure
    summary, trace, pickled, value = failure.args
    try:
        error = pickle.loads(pickled)
    except Exception:
        error = RuntimeError(f"a worker raised {summary}")
    # Not setattr: an exception may be a frozen dataclass.
    BaseException.__setattr__(error, "__cause__", WorkerTraceback(f"\n{trace}"))
    return value, error


def is_lone_death(error: BaseException) -> bool:
    """Whether it says that a task's worker died, and that the other workers go on."""
    return isinstance(error, WorkerDied) or is_instance(error, "distributed", "KilledWorker")
