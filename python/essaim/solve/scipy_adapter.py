"""Lets `scipy.optimize.minimize` run an engine, by its protocol for custom methods."""

import dataclasses
import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from essaim.arguments import must_be
from essaim.arrays import Floats
from essaim.solve.options import DEFAULT_METHOD, Method, MinimizeOptions, check_method
from essaim.solve.result import Result
from essaim.solve.run import run

# The names that SciPy's own methods have for options of ours.
_SYNONYMS = {"maxiter": "max_iter", "maxfev": "max_evals", "maxfun": "max_evals"}
_STOPPED = {"success": False, "status": 99, "message": "`callback` raised `StopIteration`."}


def scipy_method(method: Method = DEFAULT_METHOD) -> Callable[..., Any]:
    """A `method` for `scipy.optimize.minimize`, whose `options` are those of `essaim.minimize`.

    `x0`, `bounds`, `constraints` and `callback` are read as SciPy's own methods read them, and
    so are the options `maxiter`, `maxfev`, `maxfun` and `disp`.

    >>> import essaim
    >>> from scipy.optimize import minimize, rosen
    >>> method = essaim.scipy_method("pso")
    >>> minimize(rosen, [0, 0], bounds=[(-5, 5)] * 2, method=method, options={"seed": 1}).x.round(4)
    array([1., 1.])
    """
    check_method(method)
    return partial(_minimize, method)


def _minimize(
    method: Method, fun: Any, x0: Any, *, bounds: Any = None, callback: Any = None, **options: Any
) -> Any:
    _translate(options)
    if bounds is not None:
        lower, upper = _read_bounds(bounds, len(x0))
        x0, bounds = np.clip(x0, lower, upper), list(zip(lower, upper, strict=True))
    watcher = None if callback is None else _Callback(callback)
    result = _to_scipy(run(method, fun, bounds, options | {"x0": x0, "callback": watcher}))
    if watcher is not None and watcher.has_stopped:
        result.update(_STOPPED)
    return result


def _translate(options: dict[str, Any]) -> None:
    for theirs, ours in _SYNONYMS.items():
        if (value := options.pop(theirs, None)) is not None:
            if ours in options:
                raise TypeError(f"{theirs} and {ours} are the same option: give one of them")
            options[ours] = None if value == np.inf else value
    if (verbosity := options.pop("disp", None)) is not None:
        options.setdefault("progress", bool(verbosity))
    for name in sorted(options.keys() - MinimizeOptions.__annotations__.keys()):
        if options.pop(name) is not None:
            remedy = ": stop it with max_evals, target or patience" if name.endswith("tol") else ""
            # SciPy's own methods warn in the same way of what they do not use.
            warnings.warn(f"essaim does not use {name}{remedy}", RuntimeWarning, stacklevel=4)
    constraints = options.get("constraints")
    if isinstance(constraints, Iterable) and not isinstance(constraints, Mapping):
        options["constraints"] = list(constraints)


def _read_bounds(bounds: Any, dim: int) -> Floats:
    """The two corners. Here a sequence is always of pairs, and one pair serves for all."""
    try:
        if hasattr(bounds, "lb"):
            sides = [bounds.lb, bounds.ub]
        else:
            sides = [
                [absent if limit is None else np.asarray(limit).item() for limit in side]
                for side, absent in zip(zip(*bounds, strict=True), (-np.inf, np.inf), strict=True)
            ]
        return np.array([np.broadcast_to(side, dim) for side in sides], np.float64)
    except (TypeError, ValueError) as error:
        form = f"a Bounds, or a (low, high) pair for each of the {dim} variables of x0"
        raise ValueError(must_be("bounds", form, bounds)) from error


class _Callback:
    """What it returns is ignored, and only `StopIteration` stops the run."""

    def __init__(self, callback: Callable[..., object]) -> None:
        self._callback = callback
        self._takes_result = set(inspect.signature(callback).parameters) == {"intermediate_result"}
        self.has_stopped = False

    def __call__(self, result: Result) -> bool:
        try:
            if self._takes_result:
                self._callback(intermediate_result=_to_scipy(result))
            else:
                self._callback(result.x)
        except StopIteration:
            self.has_stopped = True
        return self.has_stopped


def _to_scipy(result: Result) -> Any:
    from scipy.optimize import OptimizeResult

    fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    converted: Any = OptimizeResult()
    converted.update(fields, status=int(not result.success))
    return converted
