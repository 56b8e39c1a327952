"""Find the frequency, decay and phase of a damped oscillation from noisy samples of it.

The misfit has a local minimum for nearly every wrong frequency, so a local method needs a good
guess. This needs only a box.
"""

import essaim
import numpy as np

TIMES = np.linspace(0, 4, 200)
TRUTH = {"amplitude": 2.5, "decay": 0.7, "frequency": 7.3, "phase": 1.2}
BOUNDS = [(0, 10), (0, 5), (0, 20), (-np.pi, np.pi)]


def oscillation(amplitude, decay, frequency, phase):
    return amplitude * np.exp(-decay * TIMES) * np.cos(2 * np.pi * frequency * TIMES + phase)


samples = oscillation(**TRUTH) + np.random.default_rng(0).normal(0, 0.05, TIMES.size)


def misfit(x):
    return np.mean((oscillation(*x) - samples) ** 2)


result = essaim.minimize(misfit, BOUNDS, seed=1)

print(result, end="\n\n")
for (name, truth), found in zip(TRUTH.items(), result.x, strict=True):
    print(f"{name:>9}  found {found:.3f}, true {truth}")
assert result.fun <= misfit(TRUTH.values())
