"""The options of a run, each declared once: its name, its type, and the reader of its value.

Only forms are checked here. The core checks ranges and combinations, and holds the defaults.
"""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, get_args, get_origin

from essaim.arguments import must_be, read_count, read_number
from essaim.solve import forms

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike

    from essaim.pool import Workers
    from essaim.solve.result import Result

    _ByName = Mapping[str, float]

Method = Literal["auto", "pso", "abc", "sa", "cmaes", "surrogate"]
DEFAULT_METHOD: Method = "auto"

_Count = Annotated[float | None, read_count]
_Number = Annotated[float | None, read_number]
_Flag = Annotated[bool | None, forms.read_flag]


class _StoppingRules(TypedDict, total=False):
    max_evals: _Count
    max_iter: _Count
    max_time: _Number
    target: _Number
    patience: _Count


class _SearchOptions(_StoppingRules, total=False):
    x0: Annotated["ArrayLike | _ByName | Sequence[_ByName] | None", forms.read_points]
    seed: Annotated[
        "int | np.integer[Any] | np.random.SeedSequence | np.random.Generator | None",
        forms.read_seed,
    ]
    maximize: _Flag
    integrality: Annotated["ArrayLike | Collection[str] | None", forms.read_mask]
    equality_tol: _Number
    noisy: _Flag
    keep_evaluations: _Flag
    batch_size: _Count
    restarts: _Flag
    refine: _Flag


class _Constraints(TypedDict, total=False):
    constraints: Annotated[Any, forms.read_unchanged]


class _CallOptions(TypedDict, total=False):
    args: Annotated[Any, forms.read_arguments]
    vectorized: _Flag
    workers: Annotated["Workers", forms.read_unchanged]
    callback: Annotated["Callable[[Result], object] | None", forms.read_function]
    progress: _Flag
    checkpoint: Annotated[str | os.PathLike[str] | None, forms.read_path]
    verify_checkpoint: _Flag


class _AnySwarm(_SearchOptions, _Constraints, total=False):
    variant: Literal["adaptive", "classic"]
    population: _Count
    updating: Literal["deferred", "immediate"]


class _Particles(TypedDict, total=False):
    inertia: Annotated[float | tuple[float, float] | None, forms.read_constant_or_schedule]
    cognitive: _Number
    social: _Number
    topology: Literal["global", "ring"]


class _Colony(TypedDict, total=False):
    limit: _Count


class _Annealing(TypedDict, total=False):
    temperature: Annotated[tuple[float, float] | None, forms.read_schedule]
    step: _Number
    move: Literal["coordinate", "gaussian"]
    plateau: _Count


class PsoOptions(_AnySwarm, _CallOptions, _Particles):
    """The keywords of `essaim.pso`."""


class AbcOptions(_AnySwarm, _CallOptions, _Colony):
    """The keywords of `essaim.abc`."""


class SaOptions(_AnySwarm, _CallOptions, _Annealing):
    """The keywords of `essaim.sa`."""


class OptimizerOptions(_AnySwarm, _Particles, _Colony, _Annealing):
    """The keywords of `essaim.Optimizer`."""


class MinimizeOptions(OptimizerOptions, _CallOptions):
    """The keywords of `essaim.minimize`."""


CALL_OPTIONS = _CallOptions.__optional_keys__
STOPPING_RULES = tuple(_StoppingRules.__annotations__)
_NOT_FOR_THE_CORE = CALL_OPTIONS | _Constraints.__optional_keys__


def _reader(hint: Any) -> Callable[[str, Any], object]:
    """The one that an `Annotated` type names, or one for the words of a `Literal`."""
    origin: object = get_origin(hint)
    return get_args(hint)[1] if origin is Annotated else partial(forms.read_word, get_args(hint))


_READERS = {name: _reader(hint) for name, hint in MinimizeOptions.__annotations__.items()}
_ANY_METHOD = (_SearchOptions.__optional_keys__ - {"refine"}) | _NOT_FOR_THE_CORE
_OPTIONS_OF = {
    "pso": PsoOptions.__optional_keys__,
    "abc": AbcOptions.__optional_keys__,
    "sa": SaOptions.__optional_keys__,
    "cmaes": _ANY_METHOD | {"population"},
    "surrogate": _ANY_METHOD,
    "auto": _ANY_METHOD | {"refine"},
}
_SWARM_OPTIONS = MinimizeOptions.__optional_keys__ - _OPTIONS_OF["auto"]
# What SciPy and pyswarms call the same things, where spelling alone would not find ours.
_FOREIGN_NAMES = {
    "maxfun": "max_evals",
    "maxfev": "max_evals",
    "max_nfev": "max_evals",
    "p0": "x0",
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
    "noise": "noisy",
    "w": "inertia",
    "c1": "cognitive",
    "c2": "social",
}


def read_method(method: str | None, options: Mapping[str, Any]) -> str:
    """With no method, an option of a swarm chooses the particle swarm."""
    method = DEFAULT_METHOD if method is None else method
    check_method(method)
    if method != "auto" or _SWARM_OPTIONS.isdisjoint(options):
        return method
    return "pso" if any(options.get(name) is not None for name in _SWARM_OPTIONS) else method


def read_options(method: str, options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split options into the core's keywords and the rest. None stands for the default."""
    known = _OPTIONS_OF[method]
    core: dict[str, Any] = {}
    rest: dict[str, Any] = {}
    for name, value in options.items():
        if name not in known and not (value is None and name in _READERS):
            raise TypeError(_describe_unknown(method, name))
        if value is not None:
            (rest if name in _NOT_FOR_THE_CORE else core)[name] = _READERS[name](name, value)
    return core, rest


def options_of(method: str) -> frozenset[str]:
    return _OPTIONS_OF[method]


def check_method(method: str) -> None:
    if not isinstance(method, str) or method not in _OPTIONS_OF:
        raise ValueError(
            must_be("method", " or ".join(f'"{it}"' for it in get_args(Method)), method)
        )


def fresh_seed() -> int:
    """63 bits, so that the seed fits a signed column of a table."""
    return int.from_bytes(os.urandom(8)) >> 1


def _describe_unknown(method: str, name: str) -> str:
    from difflib import get_close_matches

    for other, known in _OPTIONS_OF.items():
        if name in known:
            return f"{name!r} is an option of {other}, not of {method}"
    known = _OPTIONS_OF["pso" if method == "auto" else method]
    guesses = get_close_matches(_FOREIGN_NAMES.get(name, name), known, n=1)
    hint = f"; did you mean {guesses[0]!r}?" if guesses else ""
    return f"{method} has no option {name!r}{hint}"
