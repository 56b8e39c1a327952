"""Make a study's runs, here or on workers, and hand each over as soon as it is known."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from essaim.pool import Pool, Workers, worker_count
from essaim.study.cases import Case
from essaim.study.entrants import Entrant
from essaim.study.run import Run

Key = tuple[str, str, int]

# Quick runs travel together, so that the round trip is a small share of the work.
_BATCH_SECONDS = 0.03
_WAKE_SECONDS = 0.1
# Evaluations times variables. Ctrl-C must wait for a thread's run, so that has to be short.
_LARGEST_THREADED_RUN = 10**7


@dataclass(frozen=True)
class Maker:
    """All that a worker needs."""

    entrants: dict[str, Entrant]
    cases: dict[str, Case]

    def __call__(self, keys: list[Key]) -> list[Run]:
        return [self.entrants[name].run(self.cases[case], seed) for name, case, seed in keys]

    def suits_threads(self) -> bool:
        """Whether every run is short and releases the GIL."""
        return all(
            (case.max_evals or math.inf) * len(case.lower) <= _LARGEST_THREADED_RUN
            and all(entrant.is_native(case) for entrant in self.entrants.values())
            for case in self.cases.values()
        )


def make_runs(maker: Maker, keys: list[Key], workers: Workers, keep: Callable[[Run], None]) -> None:
    """Call `keep` with the run of each key, in the order in which they finish."""
    if worker_count(workers) == 1:
        for key in keys:
            keep(*maker([key]))
        return
    waiting = deque(keys)
    seconds: dict[tuple[str, str], float] = {}
    with Pool[None, list[Key], list[Run]](workers, maker, threads=maker.suits_threads()) as pool:
        try:
            while waiting or pool.pending:
                # A queue keeps the workers fed, and shows a cluster that it may grow.
                while waiting and pool.pending <= 2 * pool.size:
                    pool.submit(None, _next_batch(waiting, seconds))
                _, runs = pool.take(_WAKE_SECONDS) or (None, [])
                for run in runs:
                    seconds[run.solver, run.problem] = run.seconds
                    keep(run)
        except BaseException:
            for _, runs in pool.take_finished():
                for run in runs:
                    keep(run)
            raise


def _next_batch(waiting: deque[Key], seconds: dict[tuple[str, str], float]) -> list[Key]:
    """The next run, and as many more as are known to fit in the time of a batch."""
    batch: list[Key] = []
    total = 0.0
    while waiting:
        total += seconds.get(waiting[0][:2], math.inf)
        if batch and total > _BATCH_SECONDS:
            break
        batch.append(waiting.popleft())
    return batch
