"""The options of `minimize`, each beside the same search without it, and through each way in."""

import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import essaim
import numba
import numpy as np
from contenders import HIGH, LOW, ask_and_tell, batch_squares, looped_squares, ours
from essaim import functions
from harness import Run
from scipy import optimize

from surveys import Row

DIM, EVALS = 13, 30_000
BOX = [(LOW, HIGH + 1)] * DIM
GUESS = np.full(DIM, 2.0)
FEATURES = {
    "no bounds": {"bounds": None, "x0": GUESS},
    "100 starts": {"x0": np.random.default_rng(1).uniform(LOW, HIGH, (100, DIM))},
    "keep_feasible": {
        "constraints": optimize.LinearConstraint(np.ones(DIM), 0.5, keep_feasible=True)
    },
    "noisy": {"noisy": True},
    "batch_size=7": {"batch_size": 7},
    "batch_size=1000": {"batch_size": 1000},
    "keep_evaluations": {"keep_evaluations": True},
    "cmaes": {"method": "cmaes"},
}


def dot(x: np.ndarray) -> float:
    return x.dot(x)


def through_scipy(bounds: object, evals: int, x0: np.ndarray = GUESS, **options: object) -> Run:
    method = essaim.scipy_method(options.pop("method", "auto"))
    stated = {name: options.pop(name) for name in ("constraints", "callback") if name in options}
    call = partial(optimize.minimize, dot, np.atleast_2d(x0)[0], method=method, bounds=bounds)
    return lambda: call(options={"maxfev": evals, "seed": 1, **options}, **stated).nfev


def features(_: Namespace) -> Iterator[Row]:
    ways = {
        "Python": partial(ours, "minimize", dot),
        "vectorised": partial(ours, "minimize", batch_squares, vectorized=True),
        "numba": partial(ours, "minimize", numba.njit(looped_squares)),
        "ask and tell": partial(ask_and_tell, batch_squares),
        "SciPy": through_scipy,
    }
    plain = {"bounds": BOX, "evals": EVALS}
    for way, run in ways.items():
        for case, changes in FEATURES.items():
            yield Row(way, case, run(**plain | changes), "without", run(**plain))
    yield Row("SciPy", "the adapter", through_scipy(**plain), "minimize", ways["Python"](**plain))


def with_checkpoint(run: Callable[..., Run]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        return run(checkpoint=Path(folder, "run"))()


def long_runs(_: Namespace) -> Iterator[Row]:
    """Whatever looks at a growing search must not slow down with it."""

    def ignore(_: object) -> None:
        pass

    watched = {
        "callback": {"callback": ignore},
        "callback, keep_evaluations": {"callback": ignore, "keep_evaluations": True},
    }
    for case, changes in (FEATURES | watched | {"checkpoint": {}}).items():
        for evals in (EVALS, 10 * EVALS):
            plain = {"fun": functions.rastrigin, "bounds": BOX, "evals": evals}
            run = partial(ours, "minimize", **plain | changes)
            mine = partial(with_checkpoint, run) if case == "checkpoint" else run()
            tenfold = 10 if evals > EVALS else None
            floor = ours("minimize", **plain)
            yield Row(case, f"{evals:,} evaluations", mine, "without", floor, tenfold=tenfold)


def names(_: Namespace) -> Iterator[Row]:
    def spread(a: float, b: float, c: float) -> float:
        return a * a + b * b + c * c

    def packed(x: np.ndarray) -> float:
        return x[0] * x[0] + x[1] * x[1] + x[2] * x[2]

    ways = {
        "Python": (spread, packed, {}),
        "vectorised": (spread, lambda points: packed(points.T), {"vectorized": True}),
        "numba": (numba.njit(spread), numba.njit(packed), {}),
    }
    for way, (by_name, by_place, options) in ways.items():
        mine = ours("minimize", by_name, dict.fromkeys("abc", BOX[0]), EVALS, **options)
        floor = ours("minimize", by_place, BOX[:3], EVALS, **options)
        yield Row(way, "named variables", mine, "an array", floor)
    for count in (700, 7000):
        box = {f"x{index}": BOX[0] for index in range(count)}
        stated = {"x0": {"x0": 1}, "integrality": list(box)[::2]}
        mine = ours("minimize", lambda x0, **_: x0 * x0, box, 60, **stated)
        floor = ours("minimize", lambda x0, **_: x0 * x0, box, 60)
        tenfold = 1 if count > 700 else None
        yield Row(
            "Python", f"{count:,} names, in x0 too", mine, "bounds only", floor, tenfold=tenfold
        )


def surrogate(_: Namespace) -> Iterator[Row]:
    def cobyqa(dim: int) -> int:
        start, limit = np.full(dim, 2.0), {"maxfev": 30 * dim}
        call = partial(optimize.minimize, functions.rastrigin, start, method="COBYQA")
        return call(bounds=BOX[:dim], options=limit).nfev

    for dim in (3, DIM):
        for evals in (30 * dim, 300 * dim):
            mine = ours("minimize", functions.rastrigin, BOX[:dim], evals, method="surrogate")
            tenfold = 10 if evals > 30 * dim else None
            case = f"d = {dim}, {evals:,} evaluations"
            yield Row("surrogate", case, mine, "COBYQA", partial(cobyqa, dim), True, tenfold)


SECTIONS = {"features": features, "long-runs": long_runs, "names": names, "surrogate": surrogate}
