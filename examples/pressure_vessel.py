"""A constrained design with whole-number choices: the cheapest pressure vessel of a given volume.

Plate comes in sixteenths of an inch. The least cost of this standard problem is 6059.714.
"""

import essaim
import numpy as np
from scipy.optimize import LinearConstraint, NonlinearConstraint

# Sixteenths of the shell and of the heads; radius and length in inches.
BOUNDS = [(1, 99), (1, 99), (10, 200), (10, 200)]


def cost(design):
    shell, head = design[:2] / 16
    radius, length = design[2:]
    material = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    welding = 3.1661 * shell**2 * length + 19.84 * shell**2 * radius
    return material + welding


def volume(design):
    radius, length = design[2:]
    return np.pi * radius**2 * length + 4 / 3 * np.pi * radius**3


thick_enough = LinearConstraint([[1 / 16, 0, -0.0193, 0], [0, 1 / 16, -0.00954, 0]], lb=0)
large_enough = NonlinearConstraint(volume, 1_296_000, np.inf)

result = essaim.minimize(
    cost,
    BOUNDS,
    integrality=[True, True, False, False],
    constraints=[thick_enough, large_enough],
    seed=1,
)

print(result)
assert result.success
assert result.fun < 6059.72
