"""The 24 noiseless BBOB functions (Hansen et al. 2009): plain, constrained and mixed-integer."""

from collections.abc import Iterator
from dataclasses import replace

import ioh
import numpy as np

from suites.task import Floats, Task, box, stream

GROUPS = {5: "separable", 9: "moderate", 14: "ill-cond.", 19: "multimodal", 24: "weak struct."}
"""Each group by the number of its last function."""


def plain(instance: int, dim: int) -> Iterator[Task]:
    for number in range(1, 25):
        problem = ioh.get_problem(number, instance, dim, ioh.ProblemClass.BBOB)
        yield Task(
            f"f{number:02}",
            next(group for last, group in GROUPS.items() if number <= last),
            box(-5, 5, dim),
            # ioh reads nested lists faster than arrays.
            lambda points, problem=problem: np.array(problem(points.tolist())),
            problem.optimum.y,
            solution=np.array(problem.optimum.x),
        )


def constrained(instance: int, dim: int) -> list[Task]:
    return [_constrain(task, task.solution, instance) for task in plain(instance, dim)]


def mixed_integer(instance: int, dim: int) -> list[Task]:
    return [_discretise(task, task.solution) for task in plain(instance, dim)]


def _constrain(task: Task, solution: Floats, instance: int) -> Task:
    """Add four quadratic constraints, on three of which the optimum leans."""
    rng = stream(task.name, instance)
    linear = rng.standard_normal((task.dim, 4)) / np.sqrt(task.dim)
    square = rng.uniform(-0.5, 1, (task.dim, 4)) / task.dim
    slack = np.array([0.0, 0.0, 0.0, 1.0])
    multipliers = 10 ** rng.uniform(-1, 1, 3)
    units = 10 ** rng.uniform(0, 4, 4)
    equalities = 0 if instance % 2 else 2
    units[:equalities] = 1e4

    def fun(points: Floats) -> Floats:
        z = points - solution
        c = z @ linear + (z * z) @ square - slack
        rows = np.empty((len(points), 5))
        rows[:, 0] = task.fun(points) - c[:, :3] @ multipliers
        rows[:, 1:] = c * units
        return rows

    return replace(task, fun=fun, constrained=True, equalities=equalities)


def _discretise(task: Task, solution: Floats) -> Task:
    """Give a fifth of the variables each 2, 4, 8 and 16 values, on a grid through the optimum."""
    fifth = np.arange(task.dim) * 5 // task.dim
    integers = fifth < 4
    counts = 2 ** (fifth + 1)
    spacing = 8 / (counts + 1)
    nearest = np.clip(np.round((solution + 4) / spacing) - 1, 0, counts - 1)
    slope = np.where(integers, spacing, 1)
    offset = np.where(integers, solution - nearest * spacing, 0)
    bounds = task.bounds.copy()
    bounds[integers] = np.outer(counts[integers] - 1, [0, 1])
    return replace(
        task, fun=lambda points: task.fun(points * slope + offset), bounds=bounds, integers=integers
    )
