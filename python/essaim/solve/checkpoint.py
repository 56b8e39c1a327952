"""When a run is saved, and whether a saved run is the one that the call describes."""

import hashlib
import json
import os
from pathlib import Path
from time import perf_counter
from typing import Any, NoReturn

import numpy as np

from essaim._core import STATE_VERSION, Search
from essaim.arrays import Floats
from essaim.objectives.evaluators import Evaluator
from essaim.solve.checkpoint_file import Saved, prepare_folder, read_checkpoint, write_checkpoint
from essaim.solve.options import STOPPING_RULES
from essaim.solve.plan import Plan
from essaim.solve.result import attach_result

_LEAST_INTERVAL_SECONDS = 1.0
# A large state or a slow disk is saved less often, to take at most this share of the time.
_SHARE_OF_TIME = 0.01
# Allows for another machine's rounding, and little else.
_SAME_VALUE_RTOL = 1e-12
# Rows enough to pass through each of the kernels with which BLAS multiplies a batch.
_ROWS_OF_A_BATCH = 31
# Giving one of these is the same as leaving it out.
_DEFAULTS = {"variant": "adaptive", "updating": "deferred", "maximize": False, "equality_tol": 1e-8}


class Checkpoint:
    """The file of one run."""

    def __init__(self, path: str | os.PathLike[str], plan: Plan) -> None:
        # Resolved now, as a simulation may change directory.
        self._path = Path(path).expanduser().resolve()
        self._plan = plan
        self._settings = _identity(plan)
        self._due = 0.0
        self._saved_nfev = -1

    def resume(self, fresh: Search, evaluator: Evaluator) -> Search:
        """The saved search, or `fresh` if there is none. The plan adopts the saved seed."""
        search = self._load(evaluator) if self._path.exists() else fresh
        if not search.done:
            prepare_folder(self._path)
        self._due = perf_counter() + _LEAST_INTERVAL_SECONDS
        return search

    def save_if_due(self, search: Search) -> None:
        if perf_counter() >= self._due and search.outcome()[3] != self._saved_nfev:
            self.save(search)

    def save(self, search: Search) -> None:
        start = perf_counter()
        x, values, _, nfev, _, _ = search.outcome()
        history_nfev, history_fun, _ = search.history()
        saved = Saved(
            settings=self._settings,
            seed=self._plan.seed,
            nfev=nfev,
            nit=search.nit,
            seconds=search.seconds,
            equalities=search.equalities,
            x=x,
            values=values,
            history_nfev=history_nfev,
            history_fun=history_fun,
            state_version=STATE_VERSION,
            state=search.to_bytes(),
        )
        write_checkpoint(self._path, saved)
        self._saved_nfev = nfev
        self._due = start + max(_LEAST_INTERVAL_SECONDS, (perf_counter() - start) / _SHARE_OF_TIME)

    def _load(self, evaluator: Evaluator) -> Search:
        plan = self._plan
        try:
            saved = read_checkpoint(self._path)
        except ValueError as error:
            self._refuse(str(error))
        self._check_settings(saved)
        plan.seed = saved.seed
        try:
            search = self._restore(saved)
        except ValueError as error:
            self._refuse(f"is damaged: {error}")
        if saved.nfev and plan.calling.get("verify_checkpoint", True):
            try:
                now = self._changed_values(saved, evaluator)
            except BaseException as error:
                attach_result(error, search, plan.origin)
                raise
            if now is not None:
                what = "the objective or a constraint" if plan.constraints else "the objective"
                self._refuse(
                    f"was saved before {what} changed: its best point had "
                    f"{_describe_values(saved.values)} and now has {_describe_values(now)}. "
                    "If that is only noise, pass verify_checkpoint=False"
                )
        # Last, so that max_time is not charged for the check.
        limits = {rule: plan.settings[rule] for rule in STOPPING_RULES if rule in plan.settings}
        search.set_limits(**limits)
        return search

    def _restore(self, saved: Saved) -> Search:
        plan = self._plan
        kinds_fit = plan.constraints and any(saved.equalities) == plan.has_equality
        if saved.x.shape != plan.lower.shape or (saved.equalities and not kinds_fit):
            raise ValueError("its result does not fit its settings")
        if saved.nfev and not ((plan.lower <= saved.x) & (saved.x <= plan.upper)).all():
            raise ValueError("its best point is outside the bounds")
        if saved.state_version == STATE_VERSION:
            return Search.from_bytes(saved.state)
        search = plan.start()
        if saved.nfev:
            if saved.equalities:
                search.declare(["equality" if it else "inequality" for it in saved.equalities])
            history = saved.history_nfev, saved.history_fun
            search.inherit(saved.x, saved.values, saved.nfev, saved.nit, saved.seconds, history)
        return search

    def _check_settings(self, saved: Saved) -> None:
        ours, theirs = self._settings, saved.settings
        if self._plan.seeded:
            ours, theirs = ours | {"seed": self._plan.seed}, theirs | {"seed": saved.seed}
        differences = [
            _describe_difference(name, theirs.get(name), ours.get(name))
            for name in ours | theirs
            if ours.get(name) != theirs.get(name)
        ]
        if differences:
            self._refuse(f"is of another run, with {', and '.join(differences)}")

    def _changed_values(self, saved: Saved, evaluator: Evaluator) -> Floats | None:
        """The values at the stored best point, if they are no longer the stored ones."""

        def agrees(rows: Floats) -> bool:
            if rows.shape[1] != len(saved.values):
                return False
            with np.errstate(all="ignore"):
                same = np.isclose(rows, saved.values, _SAME_VALUE_RTOL, 0, equal_nan=True)
            return bool(same.any(axis=0).all())

        now = evaluator.probe(saved.x[np.newaxis])
        same = agrees(now)
        if not same and self._plan.calling.get("vectorized"):
            # A batch may round otherwise than one row, and near 0 that changes every digit.
            same = agrees(evaluator.probe(np.tile(saved.x, (_ROWS_OF_A_BATCH, 1))))
        return None if same else now.ravel()

    def _refuse(self, reason: str) -> NoReturn:
        raise ValueError(
            f"the checkpoint {self._path} {reason}. It has been left as it is: to start afresh, "
            "delete it or give another path"
        ) from None


def _identity(plan: Plan) -> dict[str, Any]:
    """What must be the same for a call to resume a run. It is stored, so its form is fixed."""
    settings = {"method": plan.method, "bounds": _digest(plan.lower, plan.upper)}
    for name, value in plan.settings.items():
        if name in ("x0", "integrality"):
            if name == "x0" or any(value):
                settings[name] = _digest(value)
        elif name not in STOPPING_RULES and value != _DEFAULTS.get(name):
            settings[name] = value
    if plan.constraints:
        parts = [(c.lower, c.upper, c.dense_matrix()) for c in plan.constraints]
        settings["constraints"] = _digest(*(array for part in parts for array in part))
    as_stored: dict[str, Any] = json.loads(json.dumps(settings))
    return as_stored


def _digest(*arrays: Any) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        numbers = (np.asarray(array, np.float64) + 0.0).astype("<f8")  # Adding 0 makes -0.0 0.0.
        digest.update(numbers.size.to_bytes(8, "little") + numbers.tobytes())
    return digest.hexdigest()


def _describe_difference(name: str, stored: object, given: object) -> str:
    if name in ("bounds", "x0", "integrality", "constraints"):
        return f"different {name}"
    there, here = ("the default" if value is None else repr(value) for value in (stored, given))
    return f"{there} for {name} (this call has {here})"


def _describe_values(values: Floats) -> str:
    return f"the value {values[0]}" if len(values) == 1 else f"the values {values[:8].tolist()}"
