"""Ready-made solvers to measure others against: random search, and SciPy's optimisers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from essaim.arrays import Floats
from essaim.solve.bounds import read_bounds
from essaim.study.running.recorder import Recorder
from essaim.study.running.solvers import Solver

SCIPY_METHODS = (
    "differential_evolution", "dual_annealing", "direct",
    "Nelder-Mead", "Powell", "L-BFGS-B", "TNC", "SLSQP", "COBYLA",
)  # fmt: skip
_DRAWS_AT_ONCE = 256


def random_search(
    fun: Callable[[Floats], float], bounds: Any, *, x0: Any, max_evals: int, seed: int
) -> None:
    """Evaluate `x0`, then uniform points. For use in a study, which keeps the best.

    >>> import essaim
    >>> from essaim.study import random_search
    >>> essaim.compare(random_search, essaim.functions.sphere.problem(2), seeds=3, max_evals=50)
    <Study: 1 solver, 1 problem, 3 runs>
    """
    lower, upper = read_bounds(bounds)
    random = np.random.default_rng(seed)
    fun(x0)
    for left in range(max_evals - 1, 0, -_DRAWS_AT_ONCE):
        for point in random.uniform(lower, upper, (min(left, _DRAWS_AT_ONCE), len(lower))):
            fun(point)


def scipy_solver(method: str, **options: Any) -> Solver:
    """One of SciPy's optimisers as a solver for a study, restarted until the budget is spent.

    `method` is `"differential_evolution"`, `"dual_annealing"` or `"direct"`, which take `options`
    as keywords, or one of `minimize`'s: `"Nelder-Mead"`, `"Powell"`, `"L-BFGS-B"`, `"TNC"`,
    `"SLSQP"` or `"COBYLA"`. Restarts are from uniform points; `"direct"` has no start to vary.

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
    import scipy.optimize  # noqa: F401

    return partial(restarted_scipy, spelt[method.lower()], **options)


def restarted_scipy(
    method: str,
    /,
    fun: Callable[[Floats], float],
    bounds: Any,
    *,
    x0: Floats,
    max_evals: int,
    seed: int,
    **options: Any,
) -> None:
    """What `scipy_solver` binds its arguments to."""
    from scipy import optimize

    lower, upper = read_bounds(bounds)
    free = lower < upper  # some methods refuse a fixed variable
    low, high = lower[free], upper[free]
    box = optimize.Bounds(low, high)
    random = np.random.default_rng(seed)

    def restart_for_ever(counted: Callable[[Floats], float]) -> None:
        def objective(y: Floats) -> Any:
            x = lower.copy()
            x[free] = np.fmin(np.fmax(y, low), high)  # some methods step a little outside
            return counted(x)

        start = x0[free]
        if method == "direct" or not free.any():
            objective(start)
            if free.any():
                options.setdefault("maxfun", max_evals)
                try:
                    optimize.direct(objective, box, **options)
                except SystemError as error:  # how older SciPy reports the objective's exception
                    raise error.__cause__ or error from None
            return
        while True:
            if method in ("differential_evolution", "dual_annealing"):
                getattr(optimize, method)(objective, box, x0=start, seed=random, **options)
            else:
                minimize: Any = optimize.minimize
                minimize(objective, start, method=method, bounds=box, options=options)
            start = random.uniform(low, high)

    with np.errstate(all="ignore"):  # differences of infinite values are the objective's doing
        Recorder(fun, lower, upper, max_evals).run(restart_for_ever)
