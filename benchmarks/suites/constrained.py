"""Published constrained problems: CEC 2006 (Liang et al.), and two mixed-integer designs."""

from math import pi, sqrt

import numpy as np
import pygmo

from suites.task import Floats, Task

EXACT_OPTIMA = {
    3: -1.0,
    5: 5126.4981096,
    11: 0.75,
    13: 0.0539498478,
    14: -47.7610908593,
    15: 961.7151721301,
    17: 8853.5398913,
    21: 193.7869253,
    23: -400.0,
}
"""With the equalities held exactly: the published bests use up their tolerance."""


def cec2006(_instance: int, _dim: int) -> list[Task]:
    # No feasible point of g20 is known, and hardly any solver finds one of g22.
    return [_cec2006(number) for number in range(1, 25) if number not in (20, 22)]


def _cec2006(number: int) -> Task:
    definition = pygmo.cec2006(number)
    problem = pygmo.problem(definition)
    optimum = EXACT_OPTIMA.get(number, problem.fitness(definition.best_known())[0])
    return Task(
        f"g{number:02}",
        "equalities" if problem.get_nec() else "inequalities",
        np.column_stack(problem.get_bounds()),
        lambda points: np.array([problem.fitness(x) for x in points]),
        optimum,
        scale=max(1, abs(optimum)),
        constrained=True,
        equalities=problem.get_nec(),
    )


def _pressure_vessel(shell: float, head: float, radius: float, length: float) -> list[float]:
    """Sandgren 1990. The two thicknesses are in sixteenths of an inch."""
    shell, head = shell / 16, head / 16
    return [
        0.6224 * shell * radius * length
        + 1.7781 * head * radius**2
        + shell**2 * (3.1661 * length + 19.84 * radius),
        0.0193 * radius - shell,
        0.00954 * radius - head,
        1_296_000 - pi * radius**2 * (length + 4 / 3 * radius),
    ]


def _speed_reducer(
    width: float, module: float, teeth: float, l1: float, l2: float, d1: float, d2: float
) -> list[float]:
    """Golinski 1973. The two shafts have lengths l and diameters d."""
    pitch = module * teeth
    return [
        0.7854 * width * module**2 * (3.3333 * teeth**2 + 14.9334 * teeth - 43.0934)
        - 1.508 * width * (d1**2 + d2**2)
        + 7.4777 * (d1**3 + d2**3)
        + 0.7854 * (l1 * d1**2 + l2 * d2**2),
        27 / (width * module * pitch) - 1,
        397.5 / (width * pitch**2) - 1,
        1.93 * l1**3 / (pitch * d1**4) - 1,
        1.93 * l2**3 / (pitch * d2**4) - 1,
        sqrt((745 * l1 / pitch) ** 2 + 16.9e6) / (110 * d1**3) - 1,
        sqrt((745 * l2 / pitch) ** 2 + 157.5e6) / (85 * d2**3) - 1,
        pitch / 40 - 1,
        5 * module / width - 1,
        width / (12 * module) - 1,
        (1.5 * d1 + 1.9) / l1 - 1,
        (1.1 * d2 + 1.9) / l2 - 1,
    ]


def designs(_instance: int, _dim: int) -> list[Task]:
    def design(name, formulas, bounds, integers, optimum) -> Task:
        def fun(points: Floats) -> Floats:
            return np.array([formulas(*x) for x in points.tolist()])

        mask = np.isin(range(len(bounds)), integers)
        box = np.array(bounds, dtype=float)
        return Task(name, name, box, fun, optimum, optimum, constrained=True, integers=mask)

    vessel = [(1, 99), (1, 99), (10, 200), (10, 200)]
    reducer = [(2.6, 3.6), (0.7, 0.8), (17, 28), (7.3, 8.3), (7.3, 8.3), (2.9, 3.9), (5, 5.5)]
    return [
        design("pressure vessel", _pressure_vessel, vessel, [0, 1], 6059.714335),
        design("speed reducer", _speed_reducer, reducer, [2], 2994.471066),
    ]
