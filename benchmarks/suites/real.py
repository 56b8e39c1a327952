"""Real, rugged problems with no known optimum: the quick ones of CEC 2011 (Das and Suganthan)."""

import numpy as np

from suites.task import Task


def tasks(_instance: int, _dim: int) -> list[Task]:
    from minionpy import CEC2011Functions

    problems = map(CEC2011Functions, (1, 2, 5, 7, 8, 13, 14, 15, 16))
    return [
        Task(f"p{p.function_number:02}", "CEC 2011", np.array(p.bounds, float), p.evaluate, 0)
        for p in problems
    ]
