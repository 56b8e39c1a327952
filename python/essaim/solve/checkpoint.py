"""When a run is saved, and whether a saved run is the one that the call describes."""

import os
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from time import perf_counter
from typing import Any, NoReturn, Self

import numpy as np

from essaim._core import STATE_VERSION, Search
from essaim.arrays import Floats
from essaim.objectives.evaluators import Evaluator
from essaim.objectives.functions import widened
from essaim.sameness import digest, find_change
from essaim.solve.checkpoint_file import (
    Saved,
    locked,
    prepare_folder,
    read_checkpoint,
    write_checkpoint,
)
from essaim.solve.checkpoint_identity import (
    arguments_of,
    changed_arguments,
    setting_differences,
    settings_of,
)
from essaim.solve.options import STOPPING_RULES
from essaim.solve.plan import Plan
from essaim.solve.result import attach_result
from essaim.solve.termination import Termination
from essaim.solve.witnesses import pick_witnesses

_LEAST_INTERVAL_SECONDS = 1.0
# A large state or a slow disk is saved less often, to take at most this share of the time.
_SHARE_OF_TIME = 0.01
# The pauses before the last save is tried again. On Windows a virus scanner may hold the file.
_RETRY_SECONDS = (0.05, 0.25)
_SKIP_THE_CHECK = "If it is the same problem, pass verify_checkpoint=False"


class Checkpoint:
    """The file of one run. While it is entered no other run may use it, and SIGTERM waits."""

    def __init__(self, path: str | os.PathLike[str], plan: Plan, evaluator: Evaluator) -> None:
        # Resolved now, as a simulation may change directory.
        self._path = Path(path).expanduser().resolve()
        self._plan = plan
        self._evaluator = evaluator
        self._settings = settings_of(plan)
        self._arguments = arguments_of(plan)
        self._witnesses: Floats = np.empty(0)
        self._termination = Termination()
        self._due = 0.0
        self._last_duration = 0.0
        self._saved_nfev = -1
        self._is_failing = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self._termination)
            stack.enter_context(locked(self._path))
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._termination.hold()
        self._cleanup.close()

    def resume(self, start: Callable[[], Search]) -> Search:
        """The saved search, or one from `start`. The plan adopts the saved seed."""
        search = self._load(start) if self._path.exists() else start()
        if not search.done:
            prepare_folder(self._path)
        search.start_sampling()
        self._due = perf_counter() + _LEAST_INTERVAL_SECONDS
        return search

    def save_if_due(self, search: Search) -> None:
        """A failure is reported once, and the run goes on: a later save may well succeed."""
        self._termination.check()
        if perf_counter() < self._due or search.outcome()[3] == self._saved_nfev:
            return
        if not self._last_duration:
            self._forget_varying_arguments()
        start, cpu_start = perf_counter(), time.thread_time()
        try:
            self._save(search)
        except OSError as failure:
            if not self._is_failing:
                self._is_failing = True
                self.warn(f"{self._describe(failure)}. The run goes on, and will try again")
        duration = perf_counter() - start
        # Waiting counts only if it recurs, so that one stall of the disk does not suspend saving.
        cost = max(time.thread_time() - cpu_start, min(duration, self._last_duration))
        pause = cost / _SHARE_OF_TIME
        self._due = start + duration + max(_LEAST_INTERVAL_SECONDS, pause)
        self._last_duration = duration

    def save_last(self, search: Search) -> str | None:
        """Save as the run ends. If that fails, say why."""
        self._termination.hold()
        self._forget_varying_arguments()
        for pause in _RETRY_SECONDS:
            with suppress(OSError):
                self._save(search)
                return None
            time.sleep(pause)
        try:
            self._save(search)
        except OSError as failure:
            return self._describe(failure)
        return None

    @staticmethod
    def warn(message: str) -> None:
        warnings.warn(message, RuntimeWarning, stacklevel=1)

    def _describe(self, failure: OSError) -> str:
        return f"The checkpoint {self._path} could not be brought up to date: {failure}"

    def _forget_varying_arguments(self) -> None:
        """An argument that the run itself changes is a log or a cache, not part of the problem."""
        now = arguments_of(self._plan)
        self._arguments = {k: v if v == now[k] else None for k, v in self._arguments.items()}

    def _save(self, search: Search) -> None:
        x, values, _, nfev, _, _ = search.outcome()
        history_nfev, history_fun, _ = search.history()
        kept_x, kept_fun = search.evaluations() or (np.empty(0), np.empty(0))
        saved = Saved(
            settings=self._settings,
            seed=self._plan.seed,
            nfev=nfev,
            nit=search.nit,
            seconds=search.seconds,
            equalities=[sense == "equality" for sense in search.senses],
            x=x,
            values=values,
            history_nfev=history_nfev,
            history_fun=history_fun,
            state_version=STATE_VERSION,
            state=search.to_bytes(),
            arguments=self._arguments,
            noise=search.noise,
            batch_size=search.batch_size,
            guards=[place for place, sense in enumerate(search.senses) if sense == "guard"],
            suspects=sorted(self._evaluator.suspects),
            witnesses=self._pick_witnesses(search, np.concatenate([x, values]), len(x)).ravel(),
            kept_x=kept_x.ravel(),
            kept_fun=kept_fun,
        )
        write_checkpoint(self._path, saved)
        self._saved_nfev, self._is_failing = nfev, False

    def _pick_witnesses(self, search: Search, best: Floats, dim: int) -> Floats:
        sample = search.sample()
        if not len(sample):
            return self._witnesses
        sample = sample.reshape(-1, len(best))
        if suspects := self._evaluator.suspects:
            sample = sample[[digest(row[:dim]) not in suspects for row in sample]]
        earlier = self._witnesses.reshape(-1, len(best))
        maximize = self._settings.get("maximize", False)
        return pick_witnesses(best, earlier, sample, search.senses, maximize, search.noise > 0)

    def _load(self, start: Callable[[], Search]) -> Search:
        plan = self._plan
        try:
            saved = read_checkpoint(self._path)
        except ValueError as error:
            self._refuse(str(error))
        if saved.settings.get("keep_evaluations"):
            plan.settings.setdefault("keep_evaluations", True)
            self._settings = settings_of(plan)
        if differences := setting_differences(plan, self._settings, saved):
            self._refuse(f"is of another run, with {', and '.join(differences)}")
        plan.seed = saved.seed
        try:
            search = self._restore(saved, start)
        except ValueError as error:
            self._refuse(f"is damaged: {error}")
        if saved.nfev:  # Until then a row may grow, as constraints come to light.
            self._witnesses = saved.witnesses
        self._evaluator.suspects = set(saved.suspects)
        self._evaluator.survives_deaths = bool(saved.suspects)
        if saved.nfev and plan.calling.get("verify_checkpoint", True):
            if changed := changed_arguments(self._arguments, saved):
                self._refuse(f"was saved with another {' and '.join(changed)}. {_SKIP_THE_CHECK}")
            self._check_values(saved, search)
            if "max_time" in plan.settings:  # A new clock, so that the check is not charged to it.
                search = self._restore(saved, start)
        limits = {rule: plan.settings[rule] for rule in STOPPING_RULES if rule in plan.settings}
        search.set_limits(**limits)
        return search

    def _restore(self, saved: Saved, start: Callable[[], Search]) -> Search:
        plan = self._plan
        kinds_fit = plan.constraints and any(saved.equalities) == plan.has_equality
        if saved.x.shape != plan.lower.shape or (saved.nfev and saved.equalities and not kinds_fit):
            raise ValueError("its result does not fit its settings")
        points = self._stored_points(saved)[:, : len(saved.x)]
        if saved.nfev and not ((plan.lower <= points) & (points <= plan.upper)).all():
            raise ValueError("it has a point outside the bounds")
        if saved.state_version == STATE_VERSION:
            return Search.from_bytes(saved.state)
        if saved.batch_size is not None:
            plan.settings["batch_size"] = saved.batch_size
        search = start()
        if saved.nfev:
            senses: list[Any] = [
                "equality" if is_equality else "guard" if place in saved.guards else "inequality"
                for place, is_equality in enumerate(saved.equalities)
            ]
            search.declare(senses)
            history = saved.history_nfev, saved.history_fun
            search.inherit(saved.x, saved.values, saved.nfev, saved.nit, saved.seconds, history)
            search.inherit_evaluations(saved.kept_x, saved.kept_fun)
        return search

    @staticmethod
    def _stored_points(saved: Saved) -> Floats:
        """Rows `[x..., f, c...]`, the best first."""
        best = np.concatenate([saved.x, saved.values])
        return np.concatenate([best, saved.witnesses]).reshape(-1, len(best))

    def _check_values(self, saved: Saved, search: Search) -> None:
        points, values = np.hsplit(self._stored_points(saved), [len(saved.x)])
        if digest(saved.x) in saved.suspects:  # Every point so far has failed.
            return

        def evaluate(points: Floats) -> Floats:
            rows = self._evaluator.probe(points)
            # Points that fail a guard may not show a worker the other constraints.
            is_screened = saved.guards and np.isnan(rows[:, 0]).all()
            return widened(rows, search.senses) if is_screened else rows

        try:
            change = find_change(evaluate, points, values, saved.noise)
        except BaseException as error:
            attach_result(error, search, self._plan.origin)
            raise
        if change is not None:
            what = "the objective or a constraint" if self._plan.constraints else "the objective"
            which = "a stored point" if change.index else "its best point"
            self._refuse(f"was saved before {what} changed: {which} {change}. {_SKIP_THE_CHECK}")

    def _refuse(self, reason: str) -> NoReturn:
        raise ValueError(
            f"the checkpoint {self._path} {reason}. It has been left as it is: to start afresh, "
            "delete it or give another path"
        ) from None
