"""The three swarms in both variants: over sizes, options, objectives and constraints."""

import ctypes
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from itertools import product

import numba
import numpy as np
from contenders import (
    HIGH,
    LOW,
    ask_and_tell,
    batch_squares,
    looped_squares,
    ours,
    pygmo_problem,
    pygmo_run,
    repeated,
)
from essaim import functions
from scipy import optimize

from surveys import Row

VARIANTS = ("classic", "adaptive")
DIM, EVALS = 20, 20_000
BOX = [(LOW, HIGH)] * DIM


def solvers(cli: Namespace) -> Iterator[tuple[str, str, dict]]:
    """The name, the engine and the options of each solver asked for."""
    for variant, engine in product(cli.variants, cli.engines):
        population = {"population": 50} if variant == "classic" else {}
        yield f"{variant} {engine}", engine, {"variant": variant, **population}


def beside_pygmo(
    solver: tuple[str, str, dict],
    case: str,
    dim: int,
    evals: int,
    tenfold: int | None,
    **extra: int,
) -> Row:
    name, engine, options = solver
    options = options | extra
    problem, bounds = pygmo_problem("rastrigin", dim)
    members = options.get("population", 50)
    # pygmo's cost per evaluation is steady, so a short run tells it. Its SA sweeps all variables.
    rival = engine if options["variant"] == "classic" and dim <= 1000 else "pso"
    peer = pygmo_run(rival, problem, min(evals, 300_000 // dim), members)
    mine = ours(engine, functions.rastrigin, bounds, evals, **options)
    return Row(name, case, mine, f"pygmo {rival}", peer, is_peer=True, tenfold=tenfold)


def dims(cli: Namespace) -> Iterator[Row]:
    for solver, dim in product(solvers(cli), [1, 10, 100, 1000, 10_000]):
        yield beside_pygmo(solver, f"d = {dim:,}", dim, EVALS, 1 if dim > 1 else None)


def odd_dims(cli: Namespace) -> Iterator[Row]:
    for solver, dim in product(solvers(cli), [2, 3, 5, 7, 9, 17, 33, 40, 41, 65]):
        yield beside_pygmo(solver, f"d = {dim}", dim, EVALS, None)


def populations(cli: Namespace) -> Iterator[Row]:
    for solver in solvers(cli):
        least = 2 if solver[2]["variant"] == "classic" else 4
        for size in (least, 10, 100, 1000, 10_000):
            tenfold = 10 if size > 10 else None
            yield beside_pygmo(
                solver, f"population {size:,}", 10, 200_000, tenfold, population=size
            )


def budgets(cli: Namespace) -> Iterator[Row]:
    for solver, power in product(solvers(cli), range(2, 7)):
        tenfold = 10 if power > 2 else None
        yield beside_pygmo(solver, f"1e{power} evaluations", DIM, 10**power, tenfold)


def benchmark_functions(_: Namespace, instance: int) -> Iterator[Row]:
    """On arrays. The floor reads each number once or, if rotated, is one matrix product."""
    sizes = [10, 100, 1000]
    for problems in zip(*(functions.suite([d], [instance]) for d in sizes), strict=True):
        for dim, problem in zip(sizes, problems, strict=True):
            shape = 100_000 // dim, dim
            points = np.random.default_rng(1).uniform(*np.transpose(problem.bounds), shape)
            floor = partial(np.matmul, points, np.eye(dim)) if instance else None
            yield Row(
                problem.fun.name,
                f"d = {dim:,}",
                repeated(partial(problem.fun, points), 2, len(points)),
                "matrix product" if instance else "sum of squares",
                repeated(floor or partial(batch_squares, points), 2, len(points)),
                tenfold=1 if dim > sizes[0] else None,
            )


SHARED_OPTIONS = [
    {"maximize": True},
    {"target": -1.0},
    {"patience": 10**9},
    {"max_time": 1e3},
    {"max_iter": 10**9},
    {"progress": True},
]
CLASSIC_OPTIONS = {
    "pso": [{"inertia": (0.9, 0.4)}, {"topology": "ring"}, {"updating": "immediate"}],
    "abc": [{"limit": 5}, {"updating": "immediate"}],
    "sa": [{"move": "gaussian"}, {"plateau": 20}, {"temperature": (10, 0.1)}, {"population": 1}],
}


def with_and_without(cli: Namespace, changes_for) -> Iterator[Row]:
    """`changes_for(engine, variant)` maps the name of a case to the arguments that it changes."""
    for name, engine, options in solvers(cli):
        plain = {"fun": functions.rastrigin, "bounds": BOX, "evals": 5 * EVALS, **options}
        for case, changes in changes_for(engine, options["variant"]).items():
            run = ours(engine, **(plain | changes))
            yield Row(name, case, run, "without", ours(engine, **plain))


def option_changes(engine: str, variant: str) -> dict[str, dict]:
    classic = variant == "classic"
    changes = [*SHARED_OPTIONS, {"refine": classic}, {"restarts": classic}]
    changes += CLASSIC_OPTIONS[engine] if classic else []
    return {f"{key}={value}": {key: value} for change in changes for key, value in change.items()}


def space_changes(_engine: str, _variant: str) -> dict[str, dict]:
    return {
        "x0": {"x0": np.ones(DIM)},
        "one fixed variable": {"bounds": [(1, 1), *BOX[1:]]},
        "bounds over decades": {"bounds": [(1e-3, 5)] * DIM},
        "half integers": {"integrality": np.arange(DIM) % 2 == 0},
        "all integers": {"integrality": np.full(DIM, True)},
    }


def callback_changes(_engine: str, _variant: str) -> dict[str, dict]:
    return {"callback": {"callback": lambda _: None}}


def objectives(cli: Namespace) -> Iterator[Row]:
    point, points = np.ones(DIM), np.ones((50, DIM))
    jitted = numba.njit(looped_squares)

    def dot(x: np.ndarray, scale: float = 1.0) -> float:
        return x @ x * scale

    @numba.cfunc("float64(intc, CPointer(float64), voidptr)")
    def in_c(n: int, x: np.ndarray, _: object) -> float:
        return jitted(numba.carray(x, n))

    signature = ctypes.c_double, ctypes.c_int, ctypes.POINTER(ctypes.c_double), ctypes.c_void_p
    c_function = ctypes.CFUNCTYPE(*signature)(in_c.address)
    for name, engine, options in solvers(cli):
        run = partial(ours, engine, bounds=BOX, evals=EVALS, **options)
        alone, builtin = repeated(partial(dot, point), 2000), run(functions.sphere)
        yield Row(name, "Python", run(dot), "objective alone", alone)
        yield Row(name, "Python, args", run(dot, args=(2.0,)), "objective alone", alone)
        yield Row(name, "Python, returns an int", run(lambda x: int(x @ x)), "a float", run(dot))
        alone = repeated(partial(batch_squares, points), 100, len(points))
        yield Row(name, "vectorised", run(batch_squares, vectorized=True), "objective alone", alone)
        yield Row(name, "numba", run(jitted), "built-in sphere", builtin)
        yield Row(name, "C", run(c_function), "built-in sphere", builtin)


def ask_tell(cli: Namespace) -> Iterator[Row]:
    for name, engine, options in solvers(cli):
        one_call = ours(engine, batch_squares, BOX, EVALS, vectorized=True, **options)
        mine = ask_and_tell(batch_squares, BOX, EVALS, method=engine, **options)
        yield Row(name, "ask and tell", mine, "one call", one_call)


def constraints(cli: Namespace) -> Iterator[Row]:
    def linear(count: int) -> optimize.LinearConstraint:
        return optimize.LinearConstraint(np.random.default_rng(1).normal(size=(count, DIM)), ub=1)

    def norm(x: np.ndarray) -> float:
        return x @ x

    for name, engine, options in solvers(cli):
        run = partial(ours, engine, bounds=BOX, evals=EVALS // 4, **options)
        batched = partial(run, batch_squares, vectorized=True)
        for count in (1, 10, 100):
            mine = batched(constraints=linear(count))
            tenfold = 1 if count > 1 else None
            yield Row(
                name, f"{count} linear, vectorised", mine, "without", batched(), False, tenfold
            )
        builtin = partial(run, functions.rastrigin)
        yield Row(name, "1 linear, built-in", builtin(constraints=linear(1)), "without", builtin())
        twice = run(lambda x: norm(x) + norm(x))
        for case, low in {"inequality, Python": 1, "equality, Python": 4}.items():
            mine = run(norm, constraints=optimize.NonlinearConstraint(norm, low, 4))
            yield Row(name, case, mine, "the same calls", twice)


SECTIONS = {
    "dims": dims,
    "odd-dims": odd_dims,
    "populations": populations,
    "budgets": budgets,
    "functions": partial(benchmark_functions, instance=0),
    "rotated": partial(benchmark_functions, instance=1),
    "options": partial(with_and_without, changes_for=option_changes),
    "space": partial(with_and_without, changes_for=space_changes),
    "callback": partial(with_and_without, changes_for=callback_changes),
    "objectives": objectives,
    "ask-tell": ask_tell,
    "constraints": constraints,
}
