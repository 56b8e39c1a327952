"""Run one task on many items with a count of processes, an `Executor` or a Dask `Client`.

The task may hold large data. It is pickled once and sent to each worker about once; after that
only items and results travel.
"""

from __future__ import annotations

import math
import reprlib
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass
from numbers import Integral
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, TypeVar, cast

from essaim._extra import is_instance
from essaim.pool.failures import Unfinished, is_lone_death, open_failure
from essaim.pool.parcel import Missing, Parcel, perform

if TYPE_CHECKING:
    from distributed import Client

Workers: TypeAlias = "int | Executor | Client"
Key = TypeVar("Key")
Item = TypeVar("Item")
Value = TypeVar("Value")

MAX_WORKERS = 1024
# Tasks handed over at once, beyond two a worker: room for a cluster to grow into.
_SPARE_TASKS = 1000
_WAKE_SECONDS = 0.1
# After an exception, how long tasks in progress get to finish. Those of several points are shorter.
_GRACE_SECONDS = 0.2

__all__ = [
    "Arrival",
    "Pool",
    "Unfinished",
    "Workers",
    "expected_size",
    "is_lone_death",
    "worker_count",
]


@dataclass(frozen=True)
class Arrival(Generic[Key, Item, Value]):
    """How a task ended. It has both a value and an error if the task raised `Unfinished`."""

    key: Key
    item: Item
    value: Value | None
    error: BaseException | None = None


def worker_count(workers: object) -> int | None:
    """How many workers of our own are asked for; None for an `Executor` or a `Client`."""
    if isinstance(workers, Integral) and not isinstance(workers, bool):
        count = int(workers)
        if count == -1:
            return _cores()
        if not 1 <= count <= MAX_WORKERS:
            raise ValueError(
                f"workers must be from 1 to {MAX_WORKERS}, or -1 for all cores, not {count}"
            )
        return count
    if isinstance(workers, Executor) or _is_client(workers):
        return None
    raise TypeError(
        "workers must be a count, a concurrent.futures.Executor or a Dask Client, "
        f"not {reprlib.repr(workers)}"
    )


def expected_size(workers: Workers, seconds: float = math.inf) -> int:
    """How many tasks will run at once. It waits up to `seconds` for a cluster that is starting."""
    if _is_client(workers):
        from essaim.pool.cluster import expected_threads

        return expected_threads(workers, seconds)
    # No executor has a public count, and the standard ones and loky's all keep it here.
    return worker_count(workers) or getattr(workers, "_max_workers", None) or _cores()


def _cores() -> int:
    from loky import cpu_count  # It respects affinity and the CPU quota of a container.

    return int(cpu_count())


def _is_client(workers: object) -> bool:
    return is_instance(workers, "distributed", "Client")


class Pool(Generic[Key, Item, Value]):
    """Calls `task(item)` on workers. Closing it never shuts down an executor that it was given.

    A count means processes, or threads if `threads` is set.
    """

    def __init__(
        self, workers: Workers, task: Callable[[Item], Value], *, threads: bool = False
    ) -> None:
        self._waiting: deque[tuple[Key, Item]] = deque()
        self._sent: dict[Future[Any], tuple[Key, Item]] = {}
        self._finished: SimpleQueue[Future[Any]] = SimpleQueue()
        self._parcel = Parcel(task)
        self._cleanup = ExitStack()
        self._executor, self._count = self._connect(workers, threads)
        self._last_count = self._count()
        self._parcel.enclose(self._last_count)

    def _connect(self, workers: Any, threads: bool) -> tuple[Executor, Callable[[], int]]:
        enter = self._cleanup.enter_context
        count = worker_count(workers)
        if count is not None and not threads:
            from essaim.pool.processes import lend_processes

            self._parcel.seal()
            return enter(lend_processes(count, self._is_busy)), lambda: count
        if _is_client(workers):
            from essaim.pool.cluster import lend_cluster

            return enter(lend_cluster(workers, self._parcel))
        executor = workers if count is None else enter(ThreadPoolExecutor(count))
        size = expected_size(executor)
        return executor, lambda: size

    def _is_busy(self) -> bool:
        return not all(future.done() for future in self._sent)

    def _cancel(self) -> None:
        self._waiting.clear()
        # Dask's executor pays a round trip for each, and cancels them all at once when it closes.
        if self._parcel.fetch is None:
            for future in self._sent:
                future.cancel()

    @property
    def size(self) -> int:
        """How many tasks can run at once, as far as is known."""
        self._last_count = self._count()
        return self._last_count

    @property
    def pending(self) -> int:
        """Items submitted and not yet taken."""
        return len(self._waiting) + len(self._sent)

    def submit(self, key: Key, item: Item) -> None:
        """Queue an item. Its result comes back with `key`, which stays in this process."""
        self._waiting.append((key, item))
        self._send_waiting()

    def arrival(self, seconds: float = _WAKE_SECONDS) -> Arrival[Key, Item, Value] | None:
        """The next task to end, well or badly, or None after `seconds`."""
        while True:
            try:
                future = self._finished.get(timeout=seconds)
            except Empty:
                return None
            arrival = self._read(future)
            if arrival is not None:
                if arrival.error is None:
                    self._send_waiting()
                del self._sent[future]
                return arrival
            # One more than this task, which may well land on a worker that has the parcel.
            self._parcel.enclose(2)
            self._send(*self._sent.pop(future))

    def last_arrivals(self) -> list[Arrival[Key, Item, Value]]:
        """As a run ends: the tasks that have ended or, unless it is by a signal, are about to."""
        # A signal to the process group also ends any programs that tasks have started, so what
        # those tasks return next is not to be believed.
        if not isinstance(sys.exception(), KeyboardInterrupt | SystemExit):
            self._cancel()
            wait([future for future in self._sent if not future.cancelled()], _GRACE_SECONDS)
        ended = [future for future in self._sent if future.done() and not future.cancelled()]
        arrivals = [arrival for future in ended if (arrival := self._read(future))]
        for future in ended:
            del self._sent[future]
        return arrivals

    def take(self, seconds: float = _WAKE_SECONDS) -> tuple[Key, Value] | None:
        """The next result to arrive, or None after `seconds`. A task's exception is raised."""
        arrival = self.arrival(seconds)
        if arrival is None:
            return None
        if arrival.error is not None:
            raise arrival.error
        return arrival.key, cast(Value, arrival.value)

    def take_finished(self) -> list[tuple[Key, Value]]:
        """The results of `last_arrivals`, leaving out failures: for use after an exception."""
        return [(it.key, cast(Value, it.value)) for it in self.last_arrivals() if it.error is None]

    def results(self, items: Iterable[tuple[Key, Item]]) -> Iterator[tuple[Key, Value]]:
        """Submit `(key, item)` pairs and yield `(key, result)` in order of completion."""
        for key, item in items:
            self.submit(key, item)
        while self.pending:
            if (arrival := self.take()) is not None:
                yield arrival

    def close(self) -> None:
        """Drop unfinished work. Processes of our own that are still at it are killed."""
        self._cancel()
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _read(self, future: Future[Any]) -> Arrival[Key, Item, Value] | None:
        """None if the worker did not have the task."""
        key, item = self._sent[future]
        if (error := future.exception()) is not None:
            return Arrival(key, item, *open_failure(error))
        return None if future.result() is Missing else Arrival(key, item, future.result())

    def _send_waiting(self) -> None:
        while self._waiting and len(self._sent) < 2 * self._last_count + _SPARE_TASKS:
            self._send(*self._waiting.popleft())

    def _send(self, key: Key, item: Item) -> None:
        future = self._executor.submit(perform, self._parcel.label(), item)
        self._sent[future] = key, item
        future.add_done_callback(self._finished.put)
