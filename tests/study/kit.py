"""Small solvers, problems and hand-made runs for the tests of studies."""

import numpy as np
from essaim import Problem
from essaim.study import Run

AWKWARD_NAMES = ["<b>", "$x_1", "_a", "=1+1", "$a$ & b|c", "<script>alert(1)</script>"]


def squares(x):
    return float(x @ x)


def bowl(dim=2, name="bowl", optimum=0):
    return Problem(squares, [(-5, 5)] * dim, name, optimum)


def halving(fun, bounds, *, x0, max_evals, seed, factor=0.5):
    """Walks straight to the origin, so that every value is known in advance."""
    for step in range(max_evals):
        fun(x0 * factor**step)


def run_of(solver, history, problem="p", seed=0, f0=10.0, nfev=100, dim=2, **rest):
    """A run whose `history` is `{evaluation: value}`."""
    return Run(
        solver=solver,
        problem=problem,
        dim=dim,
        seed=seed,
        f0=f0,
        nfev=nfev,
        history_nfev=np.array(list(history), dtype=np.int64),
        history_fun=np.array(list(history.values()), dtype=float),
        **rest,
    )


def contents(study):
    """All that a study knows of its runs, but for the time that they took."""
    return [
        (
            *run.key,
            repr(run.f0),
            run.nfev,
            run.outside,
            run.error,
            run.optimum,
            dict(run.options),
            None if run.x is None else run.x.tolist(),
            run.history_nfev.tolist(),
            run.history_fun.tolist(),
        )
        for run in study.records
    ]
