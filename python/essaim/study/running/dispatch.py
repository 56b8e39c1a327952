"""Make a study's runs, here or on workers, and hand each over as soon as it is known."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from essaim._extra import is_instance
from essaim.pool import Pool, Workers, is_lone_death, worker_count
from essaim.study.run import Key, Run
from essaim.study.running.cases import Case
from essaim.study.running.solvers import NamedSolver

_Pool = Pool[None, list[Key], list[Run]]

# Quick runs travel together, so that the round trip is a small share of the work.
_BATCH_SECONDS = 0.03
# An adaptive cluster grows by the work that it sees waiting.
_CLUSTER_BACKLOG = 1000
# Evaluations times variables. Ctrl-C must wait for a thread's run, so that has to be short.
_LARGEST_THREADED_RUN = 10**7


@dataclass(frozen=True)
class Maker:
    """All that a worker needs. Runs with the `sampled` seed keep samples of the objective."""

    solvers: dict[str, NamedSolver]
    cases: dict[str, Case]
    sampled: int | None = None

    def __call__(self, keys: list[Key]) -> list[Run]:
        return [
            self.solvers[name].run(self.cases[case], seed, seed == self.sampled)
            for name, case, seed in keys
        ]

    def suits_threads(self) -> bool:
        """Whether every run is short and releases the GIL."""
        return all(
            (case.max_evals or math.inf) * case.dim <= _LARGEST_THREADED_RUN
            and all(solver.is_native(case) for solver in self.solvers.values())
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
    suspects: set[Key] = set()
    backlog = _CLUSTER_BACKLOG if is_instance(workers, "distributed", "Client") else 0

    def receive(runs: list[Run]) -> None:
        for run in runs:
            seconds[run.solver, run.problem] = run.seconds
            keep(run)

    def recover(batch: list[Key]) -> None:
        """After a worker's death, make its runs one at a time. One that kills again has crashed."""
        for solver, problem, seed in batch:
            if (solver, problem, seed) in suspects:
                keep(maker.solvers[solver].fatal_run(maker.cases[problem], seed))
            else:
                suspects.add((solver, problem, seed))
                pool.submit(None, [(solver, problem, seed)])

    with _Pool(workers, maker, threads=maker.suits_threads()) as pool:
        list(pool.results([(None, [])]))  # workers that cannot even start are no run's fault
        try:
            while waiting or pool.pending:
                while waiting and pool.pending <= 2 * pool.size + backlog:
                    pool.submit(None, _next_batch(waiting, seconds))
                if (arrival := pool.arrival()) is None:
                    continue
                if arrival.error is None:
                    receive(arrival.value or [])
                elif is_lone_death(arrival.error):
                    recover(arrival.item)
                else:
                    raise arrival.error
        except BaseException:
            for _, runs in pool.take_finished():
                receive(runs)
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
