"""Lets `scipy.optimize.minimize` run an engine, by its protocol for custom methods."""

import dataclasses
import inspect
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from essaim.solve.bounds import read_bounds
from essaim.solve.options import DEFAULT_METHOD, Method, check_method
from essaim.solve.result import Result
from essaim.solve.run import run


def scipy_method(method: Method = DEFAULT_METHOD) -> Callable[..., Any]:
    """A `method` for `scipy.optimize.minimize`, whose `options` are those of `essaim.minimize`.

    `bounds` is required. SciPy's `maxiter`, `maxfev` and `disp` are understood, and the
    callback follows SciPy's conventions.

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
    if bounds is None:
        raise ValueError("essaim searches a box: pass bounds to scipy.optimize.minimize")
    if "tol" in options:
        raise TypeError("essaim has no tol: stop it with the options max_evals, target or patience")
    for name in ("jac", "hess", "hessp"):
        if options.pop(name, None) is not None:
            # SciPy's own derivative-free methods warn in the same way.
            warnings.warn(f"essaim does not use {name}", RuntimeWarning, stacklevel=3)
    for theirs, ours in (("maxiter", "max_iter"), ("maxfev", "max_evals"), ("disp", "progress")):
        if theirs in options:
            if ours in options:
                raise TypeError(f"{theirs} and {ours} are the same option: give one of them")
            options[ours] = options.pop(theirs)
    if np.size(getattr(bounds, "lb", ())) == 1:
        # SciPy stretches a scalar Bounds over all the variables of x0.
        bounds = list(zip(*read_bounds(bounds), strict=True)) * len(x0)
    if callback is not None:
        options["callback"] = _adapt(callback)
    return _to_scipy(run(method, fun, bounds, options | {"x0": x0}))


def _adapt(callback: Callable[..., object]) -> Callable[[Result], object]:
    if set(inspect.signature(callback).parameters) == {"intermediate_result"}:
        return lambda result: callback(intermediate_result=_to_scipy(result))
    return lambda result: callback(result.x)


def _to_scipy(result: Result) -> Any:
    from scipy.optimize import OptimizeResult

    fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    converted: Any = OptimizeResult()
    converted.update(fields, status=int(not result.success))
    return converted
