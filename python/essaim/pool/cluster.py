"""A Dask cluster as an executor.

The task travels as a worker plugin, which the scheduler gives once to each worker, including any
that join or restart later. Scattered data would die with its workers, and draw all tasks to them.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from time import monotonic, sleep
from typing import Any

from distributed import WorkerPlugin, get_worker
from distributed.comm.core import CommClosedError

from essaim.pool.parcel import Parcel, Task
from essaim.pool.shipping import unpack

_RECOUNT_SECONDS = 2.0
# How long the end of a run waits for workers that are dead, or that hold the GIL, to drop the task.
_TIDYING_SECONDS = 1.0
_POLL_SECONDS = 0.1
# A cluster that does not say how large it will be has started once nobody has joined for so long.
_SETTLING_SECONDS = 2.0
# One that grows on demand starts with one thread, and only a queue of tasks makes it grow.
_THREADS_ON_DEMAND = 8
_opening = threading.Lock()


class _TaskPlugin(WorkerPlugin):
    """It holds bytes, so that the scheduler needs none of the user's modules."""

    def __init__(self, sealed: bytes) -> None:
        self.sealed = sealed
        self.task: Task | None = None


def _fetch(name: str) -> Task:
    plugin: Any = get_worker().plugins[name]
    with _opening:
        if plugin.task is None:
            plugin.task, plugin.sealed = unpack(plugin.sealed), b""
    task: Task = plugin.task
    return task


def expected_threads(client: Any, seconds: float) -> int:
    """How many threads the cluster will have, waiting up to `seconds` if it is still starting."""
    deadline = monotonic() + seconds
    threads = client.nthreads()
    is_on_demand = not threads and not _planned_workers(client)
    if not threads:
        demand = client.submit(int, pure=False)
        while not (threads := client.nthreads()) and monotonic() < deadline:
            sleep(_POLL_SECONDS)
        demand.cancel()
    if threads and (planned := _planned_workers(client)):
        total = sum(threads.values()) * max(planned, len(threads)) // len(threads)
    else:
        settled = monotonic() + (_SETTLING_SECONDS if is_on_demand or len(threads) == 1 else 0)
        while monotonic() < min(settled, deadline):
            sleep(_POLL_SECONDS)
            if len(now := client.nthreads()) > len(threads):
                threads, settled = now, monotonic() + _SETTLING_SECONDS
        total = sum(threads.values())
    return _THREADS_ON_DEMAND if total == 0 or (total == 1 and is_on_demand) else int(total)


def _planned_workers(client: Any) -> int:
    """0 for a client that was made from an address."""
    return len(getattr(client.cluster, "plan", ()))


@contextmanager
def lend_cluster(client: Any, parcel: Parcel) -> Iterator[tuple[Executor, Callable[[], int]]]:
    """An executor whose workers have the parcel, and a count of their threads."""
    threads, counted_at = 1, -_RECOUNT_SECONDS

    def count() -> int:
        nonlocal threads, counted_at
        if monotonic() - counted_at >= _RECOUNT_SECONDS:
            threads, counted_at = max(1, sum(client.nthreads().values())), monotonic()
        return threads

    def tidy() -> None:
        # The result is in hand, and nothing that has become of the cluster may cost it.
        with suppress(Exception):
            executor.shutdown(wait=False)  # It cancels its own tasks, and leaves the client be.
            client.unregister_worker_plugin(parcel.name)

    # The scheduler keeps the plugin, and the other workers get it, even if one has just died.
    with suppress(CommClosedError):
        client.register_plugin(_TaskPlugin(parcel.seal()), name=parcel.name)
    parcel.fetch = _fetch
    executor = client.get_executor(pure=False)
    try:
        yield executor, count
    finally:
        if client.status == "running":
            tidying = threading.Thread(target=tidy, daemon=True)
            tidying.start()
            tidying.join(_TIDYING_SECONDS)
