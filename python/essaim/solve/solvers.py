"""The one-call solvers. They differ only in the engine that they name and its own options."""

from typing import Any, Unpack

from essaim.solve.options import (
    DEFAULT_METHOD,
    AbcOptions,
    Method,
    MinimizeOptions,
    PsoOptions,
    SaOptions,
)
from essaim.solve.result import Result
from essaim.solve.run import run


def minimize(
    fun: Any,
    bounds: Any = None,
    *,
    method: Method = DEFAULT_METHOD,
    **options: Unpack[MinimizeOptions],
) -> Result:
    """Minimise `fun` with whichever solvers suit the budget and the problem.

    An exception that ends the run, `KeyboardInterrupt` included, is raised as it was, with the
    best so far as its `partial_result`.

    Args:
        fun: `fun(x, *args) -> float`, a benchmark function, a numba function, or a C function
            `double f(int n, double *x, void *data)`. NaN ranks below every number.
        bounds: A `(low, high)` pair for each variable, a `(d, 2)` array, a
            `scipy.optimize.Bounds`, or a dict that names the variables. `low == high` fixes a
            variable. With `x0`, a side may be None, or `bounds` left out.
        method: `"auto"`; `"pso"`, `"abc"` or `"sa"`, with the options of that function; or
            `"cmaes"` or `"surrogate"`, for that solver alone.

    Keyword Args:
        args (tuple): Extra arguments of `fun`.
        x0 (array): One start point or `(k, d)` of them, evaluated first, exactly as given.
            Each gets a local search of its own.
        max_evals (int): A hard cap on points evaluated. By default 5,000 a variable, at most
            1,000,000, unless `max_iter` or `max_time` is given. With no stopping rule at all, the
            search ends sooner once its restarts agree.
        max_iter (int): Stop after so many iterations.
        max_time (float): Stop after so many seconds.
        target (float): Stop at this value or a better one.
        patience (int): Stop after so many evaluations with no gain.
        seed (int | SeedSequence | Generator): With `batch_size`, fixes the answer.
        maximize (bool): Maximise instead. Results, `target` and history keep the sign of `fun`.
        vectorized (bool): `fun` takes `(n, d)`, one point a row, and returns `(n,)`. Constraint
            functions take the same and return `(n,)` or `(n, m)`.
        workers (int | Executor | Client): A count (-1 for all cores; threads for a compiled
            objective, processes for a Python one), an `Executor` or a Dask `Client`.
        batch_size (int): The points to keep in progress at once. By default the number of workers.
        noisy (bool): Whether equal points give unequal values. By default a few repeats find out.
        integrality (array): True for each variable that takes whole values.
        constraints (list): SciPy's `LinearConstraint`, `NonlinearConstraint` or
            `{"type": "ineq" or "eq", "fun": g}`. `fun` is also called at points that break them,
            unless they have `keep_feasible=True`.
        equality_tol (float): How nearly an equality must hold. By default 1e-8, or 1e-8 of the
            range of its values if that is less. It is wider where rounding needs it to be.
        callback (callable): Gets the `Result` so far after each iteration. Returning `True` or
            raising `StopIteration` stops the run.
        progress (bool): Show a bar. By default it appears after 2 s, on a terminal or in a
            notebook.
        checkpoint (path): A file saved to as the run goes. The same call resumes from it.
        verify_checkpoint (bool): On resuming, refuse other `args`, or an objective whose values at
            a few stored points have changed. On by default.
        keep_evaluations (bool): Keep every point and its value, as `result.evaluations`.
        variant (str): `"adaptive"` (the default) or `"classic"`, the textbook algorithm.
        population (int): The number of particles, food sources or chains.
        restarts (bool): Start afresh when a run stalls. On for adaptive, off for classic.
        refine (bool): Polish the best point of each run by local descent. On for adaptive, and
            for classic when there is an equality constraint.
        updating (str): `"deferred"` (the default) or `"immediate"` (classic only).

    >>> import essaim
    >>> def rosenbrock(x):
    ...     return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2
    >>> essaim.minimize(rosenbrock, [(-5, 5), (-5, 5)], seed=1).x.round(4)
    array([1., 1.])
    """
    return run(method, fun, bounds, options)


def pso(fun: Any, bounds: Any = None, **options: Unpack[PsoOptions]) -> Result:
    """Minimise `fun` over a box with a particle swarm.

    It takes the options of `essaim.minimize`, and these. Only `topology` needs
    `variant="classic"`. The defaults shown are the classic ones: the adaptive variant chooses its
    own, unless you fix them.

    Keyword Args:
        inertia (float | tuple): The share of its velocity that a particle keeps, or
            `(start, end)` for one that changes linearly; 0.7.
        cognitive (float): The pull towards a particle's own best; 1.5.
        social (float): The pull towards its neighbourhood's best; 1.5.
        topology (str): The neighbourhood: `"global"` (the default) or `"ring"`.

    >>> import essaim
    >>> essaim.pso(lambda x: (x[0] - 2) ** 2 + (x[1] - 3) ** 2, [(-5, 5), (0, 10)]).x.round(4)
    array([2., 3.])
    """
    return run("pso", fun, bounds, options)


def abc(fun: Any, bounds: Any = None, **options: Unpack[AbcOptions]) -> Result:
    """Minimise `fun` over a box with an artificial bee colony.

    It takes the options of `essaim.minimize`, and one more, for either variant.

    Keyword Args:
        limit (int): Failures before a food source is abandoned. The classic default is the
            population times the number of variables.

    >>> import essaim
    >>> essaim.abc(essaim.functions.rastrigin, [(-5, 10)] * 3, seed=1).fun < 1e-8
    True
    """
    return run("abc", fun, bounds, options)


def sa(fun: Any, bounds: Any = None, **options: Unpack[SaOptions]) -> Result:
    """Minimise `fun` over a box by simulated annealing.

    It takes the options of `essaim.minimize`, and with `variant="classic"` these too.

    Keyword Args:
        temperature (tuple): `(start, end)` of a geometric schedule. By default the start is
            measured from the first moves, and the end is 1e-4 of it.
        step (float): The size of a move, as a share of the box; 0.05 by default.
        move (str): `"coordinate"` (the default) changes one variable, `"gaussian"` all of them.
        plateau (int): Moves at each temperature; 1 by default.

    >>> import essaim
    >>> essaim.sa(lambda x: 4 - (x[0] - 1) ** 2, [(-3, 3)], maximize=True, seed=1).fun
    4.0
    """
    return run("sa", fun, bounds, options)
