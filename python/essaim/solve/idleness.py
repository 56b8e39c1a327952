"""Tell the user if a checkpoint's batch size leaves workers idle that were added on resuming."""

import warnings
from statistics import fmean
from time import perf_counter

from essaim._core import Search
from essaim.pool import Workers, expected_size

# A run that ends sooner has lost too little to mention.
_WATCHED_SECONDS = 10.0


class IdlenessCheck:
    """Counts the points that are ready during the first seconds, and then warns at most once."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._due = perf_counter() + _WATCHED_SECONDS
        self._ready: list[int] | None = []

    def observe(self, search: Search) -> None:
        if self._ready is None or search.done:
            return
        self._ready.append(len(search.ask()[0]))
        if perf_counter() < self._due:
            return
        ready, self._ready = fmean(self._ready), None
        count = expected_size(self._workers, seconds=0)
        if 2 * max(ready, search.batch_size or 1) <= count:
            warnings.warn(
                f"only about {ready:.0f} of the {count} workers are busy, since a resumed run "
                f"keeps the batch_size of its checkpoint, {search.batch_size}. To use them all, "
                "begin a new checkpoint with the best point so far as x0",
                RuntimeWarning,
                stacklevel=1,
            )
