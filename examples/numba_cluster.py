"""A numba objective, called without Python: the shape in which eight atoms have least energy."""

import time

import essaim
import numba
import numpy as np

ATOMS = 8
LEAST_ENERGY = -19.821489


@numba.njit(error_model="numpy")
def energy(x, diameter):
    """The Lennard-Jones energy of atoms whose coordinates are `x`, three at a time."""
    total = 0.0
    for i in range(0, len(x), 3):
        for j in range(0, i, 3):
            squared = (x[i] - x[j]) ** 2 + (x[i + 1] - x[j + 1]) ** 2 + (x[i + 2] - x[j + 2]) ** 2
            attraction = (diameter**2 / squared) ** 3
            total += 4 * attraction * (attraction - 1)
    return total


start = time.perf_counter()
result = essaim.minimize(
    energy,
    [(-1.5, 1.5)] * (3 * ATOMS),
    args=(1.0,),
    target=LEAST_ENERGY + 1e-5,
    max_evals=5e6,
    workers=-1,
    seed=1,
)

seconds = time.perf_counter() - start
print(f"Energy {result.fun:.5f} after {result.nfev:,} evaluations ({seconds:.1f} s with compiling)")
print(np.round(result.x.reshape(ATOMS, 3), 3))
assert result.success
