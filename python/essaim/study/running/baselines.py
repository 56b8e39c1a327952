"""Ready-made solvers to measure others against: random search, SciPy's optimisers, and pycma."""

import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from essaim.arrays import Floats
from essaim.objectives.variables import Variables
from essaim.solve.bounds import read_bounds
from essaim.study.running.cases import finite_box, spread
from essaim.study.running.feasibility import Feasibility
from essaim.study.running.solvers import Solver

SCIPY_METHODS = (
    "differential_evolution", "dual_annealing", "direct",
    "Nelder-Mead", "Powell", "L-BFGS-B", "TNC", "SLSQP", "COBYLA", "COBYQA",
)  # fmt: skip
_TAKE_CONSTRAINTS = ("differential_evolution", "SLSQP", "COBYLA", "COBYQA")
_NEED_A_BOX = ("differential_evolution", "dual_annealing", "direct")
_DRAWS_AT_ONCE = 256
# Above any real value, and with a square that is still finite.
_INFEASIBLE = 1e100
# pycma's advice for a start anywhere in the box, as a share of its width.
_CMA_STEP = 0.25
# The least step of an integer variable, which is pycma's own.
_CMA_INTEGER_STEP = 0.2


def random_search(
    fun: Callable[[Floats], float],
    bounds: Any,
    *,
    x0: Any,
    max_evals: int,
    seed: int,
    constraints: Any = (),
    integrality: Any = None,
) -> None:
    """Evaluate `x0`, then uniform points. For use in a study, which keeps the best feasible one.

    >>> import essaim
    >>> from essaim.study import random_search
    >>> essaim.compare(random_search, essaim.functions.sphere.problem(2), seeds=3, max_evals=50)
    <Study: 1 solver, 1 problem, 3 runs>
    """
    lower, upper = finite_box(*read_bounds(bounds), x0)
    random = np.random.default_rng(seed)
    fun(x0)
    for left in range(max_evals - 1, 0, -_DRAWS_AT_ONCE):
        size = (min(left, _DRAWS_AT_ONCE), len(lower))
        if integrality is None:
            points = random.uniform(lower, upper, size)
        else:
            points = spread(random.random(size), lower, upper, integrality)
        for point in points:
            fun(point)


def scipy_solver(method: str, **options: Any) -> Solver:
    """One of SciPy's optimisers as a solver for a study, restarted until the budget is spent.

    `method` is `"differential_evolution"`, `"dual_annealing"` or `"direct"`, which take `options`
    as keywords, or one of `minimize`'s: `"Nelder-Mead"`, `"Powell"`, `"L-BFGS-B"`, `"TNC"`,
    `"SLSQP"`, `"COBYLA"` or `"COBYQA"`. Restarts are from uniform points. There are none for
    `"direct"`, which has no start to vary, nor under a study's `max_iter`.

    >>> import essaim
    >>> from essaim.study import scipy_solver
    >>> solvers = {"simplex": scipy_solver("Nelder-Mead", xatol=1e-8)}
    >>> study = essaim.compare(solvers, essaim.functions.sphere.problem(2), seeds=2, max_evals=300)
    >>> study.runs["nfev"].tolist()
    [300, 300]
    """
    spelt = {name.lower(): name for name in SCIPY_METHODS}
    if method.lower() not in spelt:
        raise ValueError(f"method must be one of {', '.join(SCIPY_METHODS)}, not {method!r}")
    # Imported here, so that it is not on the clock of the first run.
    import scipy.optimize

    if method.lower() == "cobyqa" and np.lib.NumpyVersion(scipy.__version__) < "1.14.0":
        raise ImportError(f"COBYQA needs SciPy 1.14 or later, and this is {scipy.__version__}")
    solver = partial(restarted_scipy, spelt[method.lower()], **options)
    vars(solver)["__name__"] = spelt[method.lower()]  # its name in a list of solvers
    return solver


def pycma_solver(**options: Any) -> Solver:
    """The CMA-ES of the `cma` package as a solver for a study. `options` are its `CMAOptions`.

    It is restarted with twice the population (IPOP) until the budget is spent, except under a
    study's `max_iter`.

    >>> import essaim
    >>> from essaim.study import pycma_solver
    >>> essaim.compare(pycma_solver(), essaim.functions.sphere.problem(2), seeds=2, max_evals=50)
    <Study: 1 solver, 1 problem, 2 runs>
    """
    if find_spec("cma") is None:
        raise ModuleNotFoundError("pycma_solver needs the cma package: pip install cma", name="cma")
    import cma

    for name in options.keys() - cma.CMAOptions.defaults().keys():
        raise TypeError(f"pycma has no option {name!r}: see cma.CMAOptions()")
    return partial(pycma, **options)


class _BudgetSpent(BaseException):
    pass


class _Relaxed:
    """A problem as other libraries take it: real variables, none of them fixed.

    Calling it evaluates the nearest allowed point, and raises `_BudgetSpent` past the budget.
    """

    def __init__(
        self,
        fun: Callable[[Floats], float],
        bounds: Any,
        max_evals: int | None,
        constraints: Any,
        integrality: Any,
    ) -> None:
        lower, upper = read_bounds(bounds)
        whole = np.broadcast_to(False if integrality is None else integrality, lower.shape)
        self._lower = np.where(whole, np.ceil(lower), lower)
        self._upper = np.where(whole, np.floor(upper), upper)
        self._whole = np.flatnonzero(whole)
        self.free = self._lower < self._upper
        # Each whole number gets an equal share of the range.
        self.low = (self._lower - 0.5 * whole)[self.free]
        self.high = (self._upper + 0.5 * whole)[self.free]
        self.integers = whole[self.free].astype(bool)
        self.nfev = 0
        self.feasibility = Feasibility(constraints, Variables(lower, upper))
        self._fun = fun
        self._max_evals = max_evals or math.inf

    def point(self, y: Floats) -> Floats:
        x = self._lower.copy()
        x[self.free] = y
        if len(self._whole):
            x[self._whole] = x[self._whole].round()
        return np.fmin(np.fmax(x, self._lower), self._upper)  # some methods step a little outside

    def __call__(self, y: Floats) -> Any:
        if self.nfev >= self._max_evals:
            raise _BudgetSpent
        self.nfev += 1
        return self._fun(self.point(y))

    def with_barrier(self) -> Callable[[Floats], Any]:
        """For a method that takes no constraints: feasible points first, then the nearest."""

        def penalised(y: Floats) -> Any:
            value = self(y)
            violation = self.feasibility.violations(self.point(y)[None])[0]
            return _INFEASIBLE * (1 + np.log1p(violation)) if violation else value

        return penalised if self.feasibility.constraints else self

    def scipy_constraints(self) -> list[Any]:
        from scipy.optimize import NonlinearConstraint

        def values(constraint: Any, y: Floats) -> Any:
            return self.feasibility.values(constraint, self.point(y)[None])[0]

        return [
            NonlinearConstraint(partial(values, constraint), constraint.lower, constraint.upper)
            for constraint in self.feasibility.constraints
        ]

    def restart(self, attempt: Callable[[Floats], object], x0: Floats, random: Any) -> None:
        """Call `attempt` from `x0`, and with a `random` stream, again from uniform points."""
        start = x0[self.free]
        with suppress(_BudgetSpent), np.errstate(all="ignore"):  # infinite values are not faults
            while True:
                before = self.nfev
                (attempt if self.free.any() else self)(start)
                if random is None or self.nfev == before or not self.free.any():
                    return
                start = random.uniform(*finite_box(self.low, self.high, x0[self.free]))


def restarted_scipy(
    method: str,
    /,
    fun: Callable[[Floats], float],
    bounds: Any,
    *,
    x0: Floats,
    max_evals: int | None,
    seed: int,
    max_iter: int | None = None,
    constraints: Any = (),
    integrality: Any = None,
    **options: Any,
) -> None:
    """What `scipy_solver` binds its arguments to."""
    from scipy import optimize

    problem = _Relaxed(fun, bounds, max_evals, constraints, integrality)
    if method in _NEED_A_BOX and not np.isfinite([problem.low, problem.high]).all():
        raise ValueError(f"SciPy's {method} needs finite bounds on every variable")
    box = optimize.Bounds(problem.low, problem.high)
    random = np.random.default_rng(seed)
    objective, handed = problem.with_barrier(), {}
    if method in _TAKE_CONSTRAINTS and problem.feasibility.constraints:
        objective, handed = problem, {"constraints": problem.scipy_constraints()}
    if max_iter is not None:
        options["maxfun" if method == "TNC" else "maxiter"] = max_iter

    def attempt(start: Floats) -> None:
        if method == "direct":
            objective(start)
            _direct(objective, box, max_evals, options)
        elif method in ("differential_evolution", "dual_annealing"):
            getattr(optimize, method)(objective, box, x0=start, seed=random, **handed | options)
        else:
            minimize: Any = optimize.minimize
            minimize(objective, start, method=method, bounds=box, options=options, **handed)

    with warnings.catch_warnings():
        if handed:  # its advice on the constraints is for whoever wrote the call
            warnings.filterwarnings("ignore", module="scipy")
        problem.restart(attempt, x0, random if max_iter is None and method != "direct" else None)


def _direct(objective: Any, box: Any, max_evals: int | None, options: dict[str, Any]) -> None:
    from scipy import optimize

    # By default it stops when its best rectangle is small, which takes few steps in many variables.
    limits: dict[str, Any] = {"vol_tol": 0, "len_tol": 0}
    if max_evals is not None:
        limits |= {"maxfun": max_evals, "maxiter": max_evals}
    try:
        optimize.direct(objective, box, **limits | options)
    except SystemError as error:  # how older SciPy reports the objective's exception
        raise error.__cause__ or error from None


def pycma(
    fun: Callable[[Floats], float],
    bounds: Any,
    *,
    x0: Floats,
    max_evals: int | None,
    seed: int,
    max_iter: int | None = None,
    constraints: Any = (),
    integrality: Any = None,
    **options: Any,
) -> None:
    """What `pycma_solver` binds its arguments to."""
    import cma

    problem = _Relaxed(fun, bounds, max_evals, constraints, integrality)
    objective, integers = problem.with_barrier(), problem.integers
    # Reals are mapped onto [0, 1], or scaled by their start. Integers keep their own units.
    widths, first = problem.high - problem.low, x0[problem.free]
    is_open = np.isinf(widths)
    widths[is_open] = np.where(first == 0, 1, abs(first))[is_open]
    origin, unit = np.where(integers | is_open, 0, problem.low), np.where(integers, 1, widths)
    low, high = (problem.low - origin) / unit, (problem.high - origin) / unit
    random = np.random.default_rng(seed)
    settings = {
        "bounds": [low.tolist(), high.tolist()],
        "CMA_stds": widths / unit,
        # Its own handling of integers draws from NumPy's global stream, and so cannot be repeated.
        **({"minstd": _CMA_INTEGER_STEP * integers} if integers.any() else {}),
        "verbose": -9,
        "maxstd": math.inf if len(low) == 1 else None,  # it cannot limit a lone variable's step
        # A stream of its own, where it would seed NumPy's global one.
        "seed": math.nan,
        "randn": lambda *shape: random.standard_normal(shape),
        **({} if max_iter is None else {"maxiter": max_iter}),
        **options,
    }

    def attempt(start: Floats) -> None:
        strategy = cma.CMAEvolutionStrategy((start - origin) / unit, _CMA_STEP, dict(settings))
        settings["popsize"] = 2 * strategy.popsize
        while not strategy.stop():
            points = strategy.ask()
            values = [objective(origin + unit * point) for point in points]
            strategy.tell(points, np.fmin(values, _INFEASIBLE**1.5).tolist())

    problem.restart(attempt, x0, random if max_iter is None else None)
