"""What must be the same for a call to resume a run. It is stored, so its form is fixed."""

import hashlib
import json
from typing import Any

import numpy as np

from essaim.objectives.constraints import Constraint
from essaim.sameness import digest
from essaim.solve.checkpoint_file import Saved
from essaim.solve.options import STOPPING_RULES
from essaim.solve.plan import Plan

# Giving one of these is the same as leaving it out.
_DEFAULTS = {"variant": "adaptive", "updating": "deferred", "maximize": False}
_ALL_DEFAULTS = _DEFAULTS | {"keep_evaluations": False}
_DIGESTS = ("bounds", "x0", "integrality", "constraints")
# All that a file of the first release can say of a call.
_FIRST_SETTINGS = {
    *(*_DIGESTS, *_DEFAULTS, "method", "equality_tol", "population", "restarts", "refine"),
    *("inertia", "cognitive", "social", "topology", "limit"),
    *("temperature", "step", "move", "plateau"),
}


def settings_of(plan: Plan) -> dict[str, Any]:
    """The method, the bounds, and every option that shapes the search and is never adopted."""
    settings = {"method": plan.method, "bounds": _digest_arrays(plan.lower, plan.upper)}
    for name, value in plan.settings.items():
        if name in ("x0", "integrality"):
            if name == "x0" or any(value):
                settings[name] = _digest_arrays(value)
        elif name not in (*STOPPING_RULES, "batch_size") and value != _ALL_DEFAULTS.get(name):
            settings[name] = value
    if plan.constraints:
        settings["constraints"] = digest([(c.limits(), c.matrix) for c in plan.constraints])
    as_stored: dict[str, Any] = json.loads(json.dumps(settings))
    return as_stored


def arguments_of(plan: Plan) -> dict[str, str | None]:
    """A digest of each argument of the objective and the constraints, by its name in messages."""
    owners = {"": plan.calling.get("args", ())}
    owners |= {f" of {constraint.name}": constraint.args for constraint in plan.constraints}
    return {
        f"args[{place}]{owner}": digest(value)
        for owner, args in owners.items()
        for place, value in enumerate(args)
    }


def setting_differences(plan: Plan, ours: dict[str, Any], saved: Saved) -> list[str]:
    """A phrase for each way in which the settings of the call, `ours`, are not the saved ones."""
    theirs = saved.settings
    if saved.arguments is None:
        ours, theirs = _as_in_the_first_release(plan, ours, theirs)
    elif "batch_size" in plan.settings:
        ours = ours | {"batch_size": plan.settings["batch_size"]}
        theirs = theirs | {"batch_size": saved.batch_size}
    if plan.seeded:
        ours, theirs = ours | {"seed": plan.seed}, theirs | {"seed": saved.seed}
    return [
        _describe(name, theirs.get(name), ours.get(name))
        for name in ours | theirs
        if ours.get(name) != theirs.get(name)
    ]


def changed_arguments(ours: dict[str, str | None], saved: Saved) -> list[str]:
    """The names of those that differ. One that a run itself changes is stored as None."""
    theirs = ours if saved.arguments is None else saved.arguments
    return [name for name in ours | theirs if theirs.get(name, "") not in (None, ours.get(name))]


def _as_in_the_first_release(
    plan: Plan, ours: dict[str, Any], theirs: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """It stored fewer settings, and had other defaults."""
    ours = {name: value for name, value in ours.items() if name in _FIRST_SETTINGS}
    if plan.method == "auto":
        ours["method"] = "pso"
    if plan.constraints:
        parts = [part for c in plan.constraints for part in (c.lower, c.upper, _dense_matrix(c))]
        ours["constraints"] = _digest_arrays(*parts)
    defaults = {"equality_tol": 1e-8} | ({"refine": True} if plan.has_equality else {})
    return defaults | ours, defaults | theirs


def _dense_matrix(constraint: Constraint) -> Any:
    matrix = constraint.matrix
    return () if matrix is None else matrix.toarray() if hasattr(matrix, "toarray") else matrix


def _digest_arrays(*arrays: Any) -> str:
    sha = hashlib.sha256()
    for array in arrays:
        numbers = (np.asarray(array, np.float64) + 0.0).astype("<f8")  # Adding 0 makes -0.0 0.0.
        sha.update(numbers.size.to_bytes(8, "little") + numbers.tobytes())
    return sha.hexdigest()


def _describe(name: str, stored: object, given: object) -> str:
    if name in _DIGESTS:
        return f"different {name}"
    default = repr(_ALL_DEFAULTS[name]) if name in _ALL_DEFAULTS else "the default"
    there, here = (default if value is None else repr(value) for value in (stored, given))
    return f"{there} for {name} (this call has {here})"
