"""Run one task on many items with a count of processes, an `Executor` or a Dask `Client`.

The task may hold large data. It is pickled once and sent to each worker about once; after that
only items and results travel.
"""

from __future__ import annotations

import reprlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from numbers import Integral
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, TypeVar

from essaim._extra import is_instance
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
            return enter(lend_processes(count, lambda: bool(self._sent))), lambda: count
        if _is_client(workers):
            from essaim.pool.cluster import lend_cluster

            return enter(lend_cluster(workers, self._parcel))
        executor = workers if count is None else enter(ThreadPoolExecutor(count))
        self._cleanup.callback(self._cancel)
        size = getattr(executor, "_max_workers", None) or _cores()
        return executor, lambda: size

    def _cancel(self) -> None:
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

    def take(self, seconds: float = _WAKE_SECONDS) -> tuple[Key, Value] | None:
        """The next result to arrive, or None after `seconds`. A task's exception is raised."""
        while True:
            try:
                future = self._finished.get(timeout=seconds)
            except Empty:
                return None
            key, item = self._sent.pop(future)
            value = future.result()
            if value is not Missing:
                self._send_waiting()
                return key, value
            # One more than this task, which may well land on a worker that has the parcel.
            self._parcel.enclose(2)
            self._send(key, item)

    def take_finished(self) -> list[tuple[Key, Value]]:
        """The results that have arrived, leaving out failures: for use after an exception."""
        return [
            (key, future.result())
            for future, (key, _) in self._sent.items()
            if future.done()
            and not future.cancelled()
            and future.exception() is None
            and future.result() is not Missing
        ]

    def results(self, items: Iterable[tuple[Key, Item]]) -> Iterator[tuple[Key, Value]]:
        """Submit `(key, item)` pairs and yield `(key, result)` in order of completion."""
        for key, item in items:
            self.submit(key, item)
        while self.pending:
            if (arrival := self.take()) is not None:
                yield arrival

    def close(self) -> None:
        """Drop unfinished work. Processes of our own that are still at it are killed."""
        self._waiting.clear()
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _send_waiting(self) -> None:
        while self._waiting and len(self._sent) < 2 * self._last_count + _SPARE_TASKS:
            self._send(*self._waiting.popleft())

    def _send(self, key: Key, item: Item) -> None:
        future = self._executor.submit(perform, self._parcel.label(), item)
        self._sent[future] = key, item
        future.add_done_callback(self._finished.put)
