"""The two calls that fit: to residuals, or to a model and its data."""

import math
from collections.abc import Mapping, Sequence
from time import perf_counter
from typing import Any, Literal, Unpack, get_args

import numpy as np

from essaim.arguments import must_be, read_positive
from essaim.fitting.curve import Curve
from essaim.fitting.data import read_data, read_xdata
from essaim.fitting.failures import add_advice, locate_failure
from essaim.fitting.jacobian import differentiate, reserve
from essaim.fitting.parameters import as_pairs, check_names, parameter_names, refuse_start_values
from essaim.fitting.result import FitResult
from essaim.objectives.c_functions import read_c_function
from essaim.objectives.evaluators import Evaluator
from essaim.objectives.residuals import Residuals
from essaim.solve.forms import read_arguments, read_flag
from essaim.solve.names import named_starts
from essaim.solve.options import DEFAULT_METHOD, Method, MinimizeOptions
from essaim.solve.plan import Plan
from essaim.solve.result import Result
from essaim.solve.run import run_plan

Loss = Literal["linear", "soft_l1", "huber", "cauchy", "arctan"]
_LOSSES = get_args(Loss)

# The Jacobian may overrun `max_time` by this share of it, or by so many seconds.
_OVERTIME, _LEAST_SECONDS = 0.1, 0.2


def least_squares(
    residuals: Any,
    bounds: Any = None,
    *,
    loss: Loss = "linear",
    f_scale: float = 1.0,
    absolute_sigma: bool = False,
    method: Method = DEFAULT_METHOD,
    **options: Unpack[MinimizeOptions],
) -> FitResult:
    """Find the global minimum of a sum of squared residuals, and the errors of the variables.

    It takes the options of `essaim.minimize`, less `maximize`. With `x0` and `restarts=False` it is
    one local fit by Levenberg-Marquardt.

    Args:
        residuals: `residuals(x, *args)`, or `residuals(*args, **params)` if the variables have
            names. It returns a real or complex array, of any shape but always of one size.
        bounds: As for `essaim.minimize`, or SciPy's `(lows, highs)`.
        loss: As in SciPy: a residual r costs `f_scale**2 * rho((r / f_scale)**2)`.
        f_scale: The size at which a residual starts to count as an outlier.
        absolute_sigma: Whether the residuals have a variance of 1. If not, their variance is
            estimated from the fit.
        method: The engine that searches beside Levenberg-Marquardt.

    >>> import essaim
    >>> import numpy as np
    >>> times, counts = np.array([0, 1, 2, 3]), np.array([9.9, 6.2, 3.6, 2.3])
    >>> def residuals(size, rate):
    ...     return size * np.exp(-rate * times) - counts
    >>> result = essaim.least_squares(residuals, {"size": (0, 100), "rate": (0, 10)}, seed=1)
    >>> result.x.round(2), result.stderr.round(2)
    (array([9.93, 0.49]), array([0.12, 0.01]))
    """
    objective = Residuals(residuals, _read_loss(loss, f_scale))
    bounds = as_pairs(bounds, None, options.get("x0"))
    refuse_start_values(bounds, options)
    return _solve(Plan(method, bounds, options), objective, absolute_sigma, None)


def fit(
    model: Any,
    xdata: Any,
    ydata: Any,
    bounds: Any = None,
    *,
    sigma: Any = None,
    absolute_sigma: bool = False,
    loss: Loss = "linear",
    f_scale: float = 1.0,
    method: Method = DEFAULT_METHOD,
    **options: Unpack[MinimizeOptions],
) -> FitResult:
    """Fit `model(xdata, rate, size, ...)` to `ydata`. With bounds, it needs no start values.

    It takes the options of `essaim.least_squares`. Any `args` come straight after `xdata`.

    Args:
        model: Returns an array with the shape of `ydata`.
        xdata: Anything. A list of numbers becomes an array; the rest goes to the model as it is.
        ydata: Real or complex numbers, of any shape. Those that are NaN or masked are left out.
        bounds: A `(low, high)` pair for each parameter: in a dict by name, or in a list in the
            model's order. A side may be None for a parameter that is in `x0`.
        sigma: The standard deviation of the data: one number, one for each value, or their
            covariance matrix.
        absolute_sigma: Whether `sigma` gives the true size of the errors. If not it gives only
            their ratios, and their size is estimated from the fit.
        loss: As for `essaim.least_squares`, on the residuals `(model - ydata) / sigma`.
        f_scale: The size at which such a residual starts to count as an outlier.
        method: The engine that searches beside Levenberg-Marquardt.

    >>> import essaim
    >>> import numpy as np
    >>> def decay(t, size, rate):
    ...     return size * np.exp(-rate * t)
    >>> bounds = {"size": (0, 100), "rate": (0, 10)}
    >>> result = essaim.fit(decay, [0, 1, 2, 3], [9.9, 6.2, 3.6, 2.3], bounds, seed=1)
    >>> round(result.params["rate"], 2), result.predict([4]).round(1)
    (0.49, array([1.4]))
    """
    if not callable(model):
        raise TypeError(must_be("model", "callable", model))
    xdata, x0 = read_xdata(xdata, model), options.get("x0")
    data = read_data(xdata, ydata, sigma)
    args = options.get("args")
    args = () if args is None else read_arguments("args", args)
    by_position = not (named_starts(x0) if bounds is None else isinstance(bounds, Mapping))
    names: Sequence[str] | None = None
    if by_position:
        bounds, names = parameter_names(model, 1 + len(args), bounds, options)
    plan = Plan(method, bounds, {**options, "args": (xdata, *args)}, names)
    if not by_position:
        check_names(model, 1 + len(args), plan.names or ())
    vectorized = plan.calling.get("vectorized", False)
    curve = Curve(model, xdata, args, data, plan.variables, vectorized)
    objective = data.residuals(model, _read_loss(loss, f_scale), by_position, vectorized)
    return _solve(plan, objective, absolute_sigma, curve)


def _read_loss(loss: object, f_scale: object) -> tuple[str, float]:
    if not (isinstance(loss, str) and loss in _LOSSES):
        raise ValueError(must_be("loss", f"one of {', '.join(map(repr, _LOSSES))}", loss))
    return loss, read_positive("f_scale", f_scale)


def _solve(
    plan: Plan, objective: Residuals, absolute_sigma: object, curve: Curve | None
) -> FitResult:
    if plan.settings.get("maximize"):
        raise TypeError("a sum of squares is minimised: leave out maximize")
    if read_c_function(objective.function, ()) is not None:
        raise TypeError("a C function returns one number, and not residuals: use essaim.minimize")
    is_absolute = read_flag("absolute_sigma", absolute_sigma)
    plan.settings["loss"] = objective.loss
    max_evals, variables = plan.settings.get("max_evals"), plan.variables
    max_time, started = plan.settings.get("max_time"), perf_counter()
    if variables.starts is None and variables.names:
        for name, low, high in zip(variables.names, variables.lower, variables.upper, strict=True):
            if low == -math.inf or high == math.inf:
                raise ValueError(
                    f"{name!r} lacks a finite bound, so its scale is unknown: "
                    "give bounds, or a guess as x0"
                )
    if max_evals is not None:
        plan.settings["max_evals"] -= reserve(variables, max_evals)

    def conclude(result: Result, evaluator: Evaluator) -> FitResult:
        allowance = math.inf if max_evals is None else max_evals - result.nfev
        if max_time is not None:
            spent = perf_counter() - started
            seconds = max(max_time * (1 + _OVERTIME) - spent, _LEAST_SECONDS)
            allowance = min(allowance, seconds / spent * result.nfev)
        try:
            if not math.isfinite(result.fun) and result.nfev and allowance >= 1:
                locate_failure(result, evaluator, curve)
            jacobian = differentiate(evaluator, result, variables, allowance, len(objective.data))
        except BaseException as error:
            vars(error)["partial_result"] = result
            raise
        return FitResult.of(result, jacobian, variables, objective.loss, is_absolute, curve)

    # A wide search is bound to try points at which the model overflows, and goes round them.
    quiet: Any = {kind: "ignore" for kind, action in np.geterr().items() if action == "warn"}
    with np.errstate(**quiet):
        try:
            return run_plan(plan, objective, conclude)
        except Exception as error:
            add_advice(error, curve)
            raise
