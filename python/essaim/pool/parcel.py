"""Get a task to each worker once, through an executor that cannot address its workers.

Every item travels with a label that names the task. The first few labels enclose the pickled
task, which the worker keeps. A worker that gets a bare label for a task that it lacks answers
`Missing`, and the item is sent again with the task enclosed. An executor that runs in this
process pickles nothing, and uses the task itself.
"""

import itertools
import threading
import uuid
from collections.abc import Callable
from typing import Any

from essaim.pool.failures import PackedFailure
from essaim.pool.shipping import pack, unpack

Task = Callable[[Any], Any]

# Sending this much with every item costs less than the round trips of a few misses.
_SMALL_BYTES = 8192
# A worker may serve several runs at once, and is never told when one ends.
_TASKS_KEPT = 4
_kept: dict[str, Task] = {}
_keeping = threading.Lock()


class Missing:
    """The answer of a worker that does not have the task."""


class Parcel:
    """The sender's side of a task."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.name = f"essaim-{uuid.uuid4().hex}"
        # Set when the workers have been given the task by other means: how they fetch it.
        self.fetch: Callable[[str], Task] | None = None
        self._sealed: bytes | None = None
        self._to_enclose = 0
        self._serials = itertools.count()

    def seal(self) -> bytes:
        """The pickled task."""
        if self._sealed is None:
            try:
                self._sealed = pack(self.task)
            except Exception as error:
                error.add_note(
                    "Workers in other processes need the function, and all that it refers to, "
                    "to be picklable. A ThreadPoolExecutor does not."
                )
                raise
        return self._sealed

    def enclose(self, count: int) -> None:
        """Have at least the next `count` labels carry the task."""
        self._to_enclose = max(self._to_enclose, count)

    def label(self) -> "_Label":
        self._to_enclose -= 1
        return _Label(self, self._to_enclose >= 0, next(self._serials))


class _Label:
    def __init__(self, parcel: Parcel, enclosing: bool, serial: int) -> None:
        self._parcel = parcel
        self._enclosing = enclosing
        self._serial = serial

    def call(self, item: object) -> object:
        return self._parcel.task(item)

    def __reduce__(self) -> tuple[Any, ...]:
        parcel = self._parcel
        wanted = parcel.fetch is None and (self._enclosing or len(parcel.seal()) < _SMALL_BYTES)
        sealed = parcel.seal() if wanted else None
        return _DeliveredLabel, (parcel.name, sealed, parcel.fetch, self._serial)


class _DeliveredLabel:
    """A label in another process."""

    def __init__(
        self, name: str, sealed: bytes | None, fetch: Callable[[str], Task] | None, serial: int
    ) -> None:
        self._name = name
        self._sealed = sealed
        self._fetch = fetch
        # It makes every call differ, for executors such as Dask's that run equal calls only once.
        self._serial = serial

    def call(self, item: object) -> object:
        try:
            task = self._kept_task() if self._fetch is None else self._fetch(self._name)
            return Missing if task is None else task(item)
        except BaseException as error:
            raise PackedFailure.of(error) from None

    def _kept_task(self) -> Task | None:
        with _keeping:
            if self._name not in _kept and self._sealed is not None:
                if len(_kept) == _TASKS_KEPT:
                    del _kept[next(iter(_kept))]
                _kept[self._name] = unpack(self._sealed)
            return _kept.get(self._name)


def perform(label: _Label | _DeliveredLabel, item: object) -> object:
    """What the executor runs."""
    return label.call(item)
