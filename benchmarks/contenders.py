"""Whole runs of essaim and of the fastest peers, ready for `harness.best_times`.

Each run includes its set-up, never stops early, and reports the evaluations that it really made.
"""

from collections.abc import Callable
from typing import Any

import cma
import cmaes
import essaim
import numpy as np
import pygmo
import sezgi
from colonyx import _colonyx as colonyx
from harness import Run

ENGINES = ("pso", "abc", "sa")
LOW, HIGH = -5.0, 5.0


def timed_budget(dim: int) -> int:
    return 50_000 if dim < 500 else 5_000


def ours(engine: str, fun: Any, bounds: Any, evals: int, **options: Any) -> Run:
    solve = getattr(essaim, engine)
    return lambda: solve(fun, bounds, max_evals=evals, seed=1, **options).nfev


def pygmo_problem(name: str, dim: int) -> tuple[Any, np.ndarray]:
    """pygmo's own compiled function, and its box."""
    problem = getattr(pygmo, name)(dim)
    return problem, np.column_stack(pygmo.problem(problem).get_bounds())


def pygmo_run(engine: str, problem: Any, evals: int, population: int) -> Run:
    dim = pygmo.problem(problem).get_nx()
    generations = max(1, evals // population - 1)
    moves = max(1, min(10, evals // (5 * dim)))

    def run() -> int:
        if engine == "pso":
            method = pygmo.pso(generations, 0.7, 1.5, 1.5, variant=1, neighb_type=1, seed=1)
        elif engine == "abc":
            method = pygmo.bee_colony(max(1, generations // 2), limit=population * dim, seed=1)
        else:
            coolings = max(1, evals // (moves * dim))
            method = pygmo.simulated_annealing(10, 1e-3, coolings, 1, moves, seed=1)
        members = pygmo.population(problem, 1 if engine == "sa" else population, seed=1)
        return pygmo.algorithm(method).evolve(members).problem.get_fevals()

    return run


def _pygmo_python(engine: str, fun: Callable, dim: int, evals: int, population: int) -> Run:
    class Problem:
        def fitness(self, x: np.ndarray) -> tuple[float]:
            return (fun(x),)

        def get_bounds(self) -> tuple[list[float], list[float]]:
            return [LOW] * dim, [HIGH] * dim

    return pygmo_run(engine, Problem(), evals, population)


def sezgi_run(
    engine: str, fun: Callable, dim: int, evals: int, population: int, vectorized: bool = False
) -> Run:
    def run() -> int:
        if engine == "sa":
            method = sezgi.SimulatedAnnealing()
        else:
            kind = sezgi.ParticleSwarm if engine == "pso" else sezgi.ArtificialBeeColony
            method = kind(pop_size=population)
        problem = sezgi.from_callable(fun, LOW, HIGH, dim, vectorized=vectorized)
        return method.run(problem, budget=evals, seed=1).evals_used

    return run


def _colonyx(engine: str, fun: Callable, dim: int, evals: int, population: int) -> Run:
    def solve(objective: Callable) -> None:
        if engine == "pso":
            method = colonyx.ParticleSwarm(population, evals // population, random_state=1)
        elif engine == "abc":
            method = colonyx.BeeColony(population, evals // population, evals, random_state=1)
        else:
            method = colonyx.SimulatedAnnealing(n_iterations=evals, random_state=1)
        method.fit(objective, [LOW] * dim, [HIGH] * dim)

    # colonyx reports no count, so take one from a rehearsal on the same seed.
    values = []
    solve(lambda x: values.append(fun(x)) or values[-1])
    count = len(values)
    return lambda: solve(fun) or count


def python_peers(
    engine: str, fun: Callable, dim: int, evals: int, population: int, takes_lists: bool = False
) -> dict[str, Run]:
    """The peers on an objective that they call through Python, one point at a time."""
    on_lists = fun if takes_lists else lambda x: fun(np.array(x))
    return {
        "pygmo": _pygmo_python(engine, fun, dim, evals, population),
        "sezgi": sezgi_run(engine, fun, dim, evals, population),
        "colonyx": _colonyx(engine, on_lists, dim, evals, population),
    }


def ask_and_tell(fun: Callable, bounds: Any, evals: int, **options: Any) -> Run:
    """`essaim.Optimizer` on an objective that takes a batch of points."""

    def run() -> int:
        optimizer = essaim.Optimizer(bounds, max_evals=evals, seed=1, **options)
        while not optimizer.done:
            optimizer.tell(fun(optimizer.ask()))
        return optimizer.result.nfev

    return run


def ask_and_tell_peers(
    fun: Callable, dim: int, evals: int, population: int | None
) -> dict[str, Run]:
    """The `cmaes` package and pycma, in the box. Each starts again when it has converged."""
    start, spread = np.ones(dim), (HIGH - LOW) / 4

    def with_cmaes() -> int:
        box, spent = np.tile([LOW, HIGH], (dim, 1)), 0
        while spent < evals:
            method = cmaes.CMA(start, spread, box, seed=1 + spent, population_size=population)
            while spent < evals and not method.should_stop():
                points = [method.ask() for _ in range(method.population_size)]
                method.tell(list(zip(points, fun(np.array(points)).tolist(), strict=True)))
                spent += len(points)
        return spent

    def with_pycma() -> int:
        options, spent = {"bounds": [LOW, HIGH], "verbose": -9}, 0
        options |= {"popsize": population} if population else {}
        while spent < evals:
            method = cma.CMAEvolutionStrategy(start, spread, options | {"seed": 1 + spent})
            while spent < evals and not method.stop():
                points = method.ask()
                method.tell(points, fun(np.array(points)).tolist())
                spent += len(points)
        return spent

    return {"cmaes": with_cmaes, "pycma": with_pycma}


def repeated(call: Callable[[], object], times: int = 1, work: int = 1) -> Run:
    """A run of `times` calls that each do `work` units, several if one is too quick to time."""

    def run() -> int:
        for _ in range(times):
            call()
        return times * work

    return run


def batch_squares(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points)


def looped_squares(x: np.ndarray) -> float:
    """For numba to compile."""
    total = 0.0
    for value in x:
        total += value * value
    return total
