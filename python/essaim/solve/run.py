"""The one loop of every run: search for a short slice, then report, save and look for Ctrl-C."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from essaim._core import Function, Search
from essaim.objectives.choice import choose_evaluator
from essaim.objectives.evaluators import Evaluator
from essaim.solve.plan import Plan
from essaim.solve.progress import Progress
from essaim.solve.result import Follower, Origin, Result, attach_result, result_of

if TYPE_CHECKING:
    from essaim.solve.checkpoint import Checkpoint
    from essaim.solve.idleness import IdlenessCheck

_Report = TypeVar("_Report")

_SLICE_SECONDS = 0.05
# However short max_time is, workers have this much longer to start and to give one value.
_FIRST_VALUE_SECONDS = 3.0


def run(method: str, fun: object, bounds: object, options: Mapping[str, Any]) -> Result:
    return run_plan(Plan(method, bounds, options), fun, lambda result, _: result)


def run_plan(plan: Plan, fun: object, conclude: Callable[[Result, Evaluator], _Report]) -> _Report:
    """`conclude` may evaluate more points before the workers are released."""
    search = plan.start()
    calling = plan.calling
    workers = calling.get("workers", 1)
    if workers != 1 and search.one_point_batches:
        raise ValueError(
            "workers cannot share this search, which proposes one point at a time: "
            'it needs updating="deferred" and a population above 1'
        )
    args, vectorized = calling.get("args", ()), calling.get("vectorized", False)
    evaluator = choose_evaluator(fun, args, plan.constraints, plan.variables, vectorized, workers)

    def start() -> Search:
        _follow_workers(plan, fun)
        return plan.start()

    try:
        if "checkpoint" not in calling:
            if _follow_workers(plan, fun):
                search = plan.start()
            return conclude(_drive(search, evaluator, plan), evaluator)
        from essaim.solve.checkpoint import Checkpoint

        # The workers are stopped first: after a SIGTERM, leaving the checkpoint ends the process.
        with Checkpoint(calling["checkpoint"], plan, evaluator) as checkpoint, closing(evaluator):
            search = checkpoint.resume(start)
            if search.done:  # Nothing to save, so a finished run may lie in a read-only folder.
                return conclude(result_of(search, plan.origin), evaluator)
            idleness = None
            if _wants_default_batch_size(plan, fun):  # Yet the stored one holds.
                from essaim.solve.idleness import IdlenessCheck

                idleness = IdlenessCheck(workers)
            return conclude(_drive(search, evaluator, plan, checkpoint, idleness), evaluator)
    finally:
        evaluator.close()


def _follow_workers(plan: Plan, fun: object) -> bool:
    """Give the plan the number of workers as its default `batch_size`. Says whether it did."""
    if not _wants_default_batch_size(plan, fun):
        return False
    from essaim.pool import expected_size

    size = expected_size(plan.calling["workers"], plan.settings.get("max_time", math.inf))
    if size > 1:
        plan.settings["batch_size"] = size
    return size > 1


def _wants_default_batch_size(plan: Plan, fun: object) -> bool:
    if plan.calling.get("workers", 1) == 1 or "batch_size" in plan.settings:
        return False
    # A classic variant keeps the textbook's batches, and a built-in function is too cheap to gain.
    return plan.settings.get("variant") != "classic" and not isinstance(fun, Function)


def _drive(
    search: Search,
    evaluator: Evaluator,
    plan: Plan,
    checkpoint: Checkpoint | None = None,
    idleness: IdlenessCheck | None = None,
) -> Result:
    callback = plan.calling.get("callback")
    watcher = None if callback is None else _Watcher(callback, search, plan.origin)
    progress = Progress(plan.calling.get("progress"))
    max_time = plan.settings.get("max_time")
    give_up = None if max_time is None else max(max_time, search.seconds) + _FIRST_VALUE_SECONDS
    try:
        while not search.done:
            progress.show(search)
            evaluator.advance(search, _SLICE_SECONDS, watcher is not None)
            if watcher:
                watcher.report()
            if checkpoint:
                checkpoint.save_if_due(search)
            if idleness:
                idleness.observe(search)
            if give_up is not None and search.seconds > give_up and not search.outcome()[3]:
                raise TimeoutError(f"no evaluation had finished by max_time, {max_time:g} s")
        result = result_of(search, plan.origin)
        if checkpoint:
            if watcher and watcher.has_halted:
                evaluator.salvage(search)
            if failure := checkpoint.save_last(search):
                checkpoint.warn(failure)
    except BaseException as error:
        try:
            if not search.done:
                evaluator.salvage(search)
        finally:  # Even on a second Ctrl-C.
            attach_result(error, search, plan.origin)
            if checkpoint and (failure := checkpoint.save_last(search)):
                with suppress(AttributeError):
                    error.add_note(failure)
        raise
    finally:
        progress.close(search)
    return result


class _Watcher:
    """Shows each new iteration to the callback, and halts the search if it asks."""

    def __init__(
        self, callback: Callable[[Result], object], search: Search, origin: Origin
    ) -> None:
        self._callback = callback
        self._search = search
        self._origin = origin
        self._nit = search.nit
        self._follower = Follower()
        self.has_halted = False

    def report(self) -> None:
        search = self._search
        if search.nit == self._nit:
            return
        self._nit = search.nit
        try:
            answer = self._callback(result_of(search, self._origin, self._follower))
        except StopIteration:
            answer = True
        # A count, as returned by `log.write(...)`, is not a request to stop.
        if (answer is True or answer is np.True_) and not search.done:
            search.halt()
            self.has_halted = True
