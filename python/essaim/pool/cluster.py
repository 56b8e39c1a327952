"""A Dask cluster as an executor.

The task travels as a worker plugin, which the scheduler gives once to each worker, including any
that join or restart later. Scattered data would die with its workers, and draw all tasks to them.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any

from distributed import WorkerPlugin, get_worker
from distributed.comm.core import CommClosedError

from essaim.pool.parcel import Parcel, Task
from essaim.pool.shipping import unpack

_RECOUNT_SECONDS = 2.0
# How long the end of a run waits for workers that are dead, or that hold the GIL, to drop the task.
_TIDYING_SECONDS = 1.0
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
