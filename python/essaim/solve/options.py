"""The options of a run: their names and types, and their conversion to what the core takes.

Only forms are checked here. The core checks ranges and combinations, and holds the defaults.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import numpy as np

from essaim.arguments import must_be, read_count, read_number
from essaim.arrays import Floats

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from essaim.pool import Workers
    from essaim.solve.result import Result

Method = Literal["pso", "abc", "sa"]
DEFAULT_METHOD: Method = "pso"


class _SearchOptions(TypedDict, total=False):
    x0: ArrayLike | None
    max_evals: float | None
    max_iter: float | None
    max_time: float | None
    target: float | None
    patience: float | None
    seed: int | np.integer[Any] | np.random.SeedSequence | np.random.Generator | None
    maximize: bool
    integrality: ArrayLike | None
    constraints: Any
    equality_tol: float
    variant: Literal["adaptive", "classic"]
    population: int | None
    restarts: bool | None
    refine: bool | None
    updating: Literal["deferred", "immediate"]


class _CallOptions(TypedDict, total=False):
    args: Any
    vectorized: bool
    workers: Workers
    callback: Callable[[Result], object] | None
    progress: bool | None
    checkpoint: str | os.PathLike[str] | None
    verify_checkpoint: bool


class _Swarm(TypedDict, total=False):
    inertia: float | tuple[float, float] | None
    cognitive: float | None
    social: float | None
    topology: Literal["global", "ring"] | None


class _Colony(TypedDict, total=False):
    limit: int | None


class _Annealing(TypedDict, total=False):
    temperature: tuple[float, float] | None
    step: float | None
    move: Literal["coordinate", "gaussian"] | None
    plateau: int | None


class PsoOptions(_SearchOptions, _CallOptions, _Swarm):
    """The keywords of `essaim.pso`."""


class AbcOptions(_SearchOptions, _CallOptions, _Colony):
    """The keywords of `essaim.abc`."""


class SaOptions(_SearchOptions, _CallOptions, _Annealing):
    """The keywords of `essaim.sa`."""


class OptimizerOptions(_SearchOptions, _Swarm, _Colony, _Annealing):
    """The keywords of `essaim.Optimizer`."""


class MinimizeOptions(OptimizerOptions, _CallOptions):
    """The keywords of `essaim.minimize`."""


CALL_OPTIONS = _CallOptions.__optional_keys__
STOPPING_RULES = ("max_evals", "max_iter", "max_time", "target", "patience")
_OPTIONS_OF = {
    "pso": PsoOptions.__optional_keys__,
    "abc": AbcOptions.__optional_keys__,
    "sa": SaOptions.__optional_keys__,
}
# What SciPy and pyswarms call the same things, where spelling alone would not find ours.
_FOREIGN_NAMES = {
    "maxfun": "max_evals",
    "maxfev": "max_evals",
    "iters": "max_iter",
    "popsize": "population",
    "n_particles": "population",
    "rng": "seed",
    "random_state": "seed",
    "polish": "refine",
    "disp": "progress",
    "verbose": "progress",
    "n_jobs": "workers",
    "n_processes": "workers",
    "init_pos": "x0",
    "w": "inertia",
    "c1": "cognitive",
    "c2": "social",
}


def read_options(method: str, options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split options into the core's keywords and the rest. None stands for the default."""
    check_method(method)
    known = _OPTIONS_OF[method]
    core, rest = {}, {}
    for name, value in options.items():
        if name not in known:
            raise TypeError(_describe_unknown(method, name))
        if value is None:
            continue
        if name in _CORE_READERS:
            core[name] = _CORE_READERS[name](name, value)
        else:
            rest[name] = _OTHER_READERS[name](name, value)
    return core, rest


def check_method(method: str) -> None:
    if not isinstance(method, str) or method not in _OPTIONS_OF:
        raise ValueError(f'method must be "pso", "abc" or "sa", not {method!r}')


def fresh_seed() -> int:
    """63 bits, so that the seed fits a signed column of a table."""
    return int.from_bytes(os.urandom(8)) >> 1


def _describe_unknown(method: str, name: str) -> str:
    from difflib import get_close_matches

    for other, known in _OPTIONS_OF.items():
        if name in known:
            return f"{name!r} is an option of {other}, not of {method}"
    guesses = get_close_matches(_FOREIGN_NAMES.get(name, name), _OPTIONS_OF[method], n=1)
    hint = f"; did you mean {guesses[0]!r}?" if guesses else ""
    return f"{method} has no option {name!r}{hint}"


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise TypeError(must_be(name, "True or False", value))
    return bool(value)


def _word(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(must_be(name, "a string", value))
    return value


def _schedule(name: str, value: Any) -> tuple[float, float]:
    try:
        start, end = value
    except (TypeError, ValueError):
        raise TypeError(must_be(name, "a pair (start, end)", value)) from None
    return read_number(name, start), read_number(name, end)


def _constant_or_schedule(name: str, value: Any) -> tuple[float, float]:
    return _schedule(name, (value, value) if isinstance(value, Real) else value)


def _seed(name: str, value: Any) -> int:
    if type(value) is int and 0 <= value < 2**64:
        return value
    if isinstance(value, np.integer):
        return _seed(name, int(value))
    try:
        return int(np.random.default_rng(value).integers(2**63))
    except (TypeError, ValueError) as error:
        form = "an int of 0 or more, a SeedSequence or a Generator"
        raise type(error)(must_be(name, form, value)) from None


def _points(name: str, value: Any) -> Floats:
    form = "one point, or a (k, d) array of points"
    try:
        points = np.array(value, dtype=np.float64, order="C", ndmin=2)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(must_be(name, form, value)) from error
    if points.ndim != 2 or not points.size:
        raise ValueError(f"{name} must be {form}; its shape is {np.shape(value)}")
    return points


def _mask(name: str, value: Any) -> list[bool]:
    mask = np.array(value, ndmin=1)
    # Indices such as [0, 2] would pass for a mask if any true value counted.
    if mask.ndim != 1 or mask.dtype.kind not in "biuf" or not np.isin(mask, (0, 1)).all():
        raise ValueError(must_be(name, "a mask, with True or False for each variable", value))
    return [bool(flag) for flag in mask.tolist()]


def _arguments(name: str, value: Any) -> tuple[object, ...]:
    # As in scipy.optimize.minimize, anything but a tuple is one argument.
    return tuple(value) if isinstance(value, tuple) else (value,)


def _function(name: str, value: Any) -> object:
    if not callable(value):
        raise TypeError(must_be(name, "callable", value))
    return value


def _path(name: str, value: Any) -> object:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(must_be(name, "a path", value))
    return value


def _unchanged(name: str, value: Any) -> object:
    return value


_Reader = Callable[[str, Any], object]
_CORE_READERS: dict[str, _Reader] = {
    **dict.fromkeys(("max_evals", "max_iter", "patience"), read_count),
    **dict.fromkeys(("population", "limit", "plateau"), read_count),
    **dict.fromkeys(("max_time", "target", "equality_tol"), read_number),
    **dict.fromkeys(("cognitive", "social", "step"), read_number),
    **dict.fromkeys(("maximize", "restarts", "refine"), _flag),
    **dict.fromkeys(("variant", "updating", "topology", "move"), _word),
    "x0": _points,
    "seed": _seed,
    "integrality": _mask,
    "inertia": _constant_or_schedule,
    "temperature": _schedule,
}
_OTHER_READERS: dict[str, _Reader] = {
    **dict.fromkeys(("vectorized", "progress", "verify_checkpoint"), _flag),
    **dict.fromkeys(("constraints", "workers"), _unchanged),
    "args": _arguments,
    "callback": _function,
    "checkpoint": _path,
}
