"""Whole runs of essaim and of the fastest peers, ready for `harness.best_times`.

Each run includes its set-up, never stops early, and reports the evaluations that it really made.
"""

from collections.abc import Callable
from typing import Any

import essaim
import numpy as np
import pygmo
import sezgi
from colonyx import _colonyx as colonyx
from harness import Run

ENGINES = ("pso", "abc", "sa")
LOW, HIGH = -5.0, 5.0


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


def repeated(call: Callable[[], object], times: int, work: int = 1) -> Run:
    """A run of `times` calls that each do `work` units, for what is too quick to time once."""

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
