"""Calibrate an epidemic model: find its rates and its first cases from noisy daily counts.

The box spans decades, as it does when nobody knows the answer.
"""

import essaim
import numpy as np
from scipy.integrate import odeint

PEOPLE = 100_000
DAYS = np.arange(0, 80, 2.0)
BOUNDS = {"transmission": (0.01, 5), "recovery": (0.001, 1), "first cases": (1, 10_000)}
TRUTH = [0.42, 0.11, 12]


def infected(parameters):
    """The SIR model's number of people who are ill on each day."""
    transmission, recovery, first_cases = parameters

    def rates(state, day):
        susceptible, ill = state
        new_cases = transmission * susceptible * ill / PEOPLE
        return -new_cases, new_cases - recovery * ill

    return odeint(rates, [PEOPLE - first_cases, first_cases], DAYS)[:, 1]


def misfit(parameters, counts):
    return np.mean((np.log1p(infected(parameters)) - np.log1p(counts)) ** 2)


counts = infected(TRUTH) * np.random.default_rng(0).lognormal(0, 0.05, len(DAYS))
result = essaim.minimize(misfit, list(BOUNDS.values()), args=(counts,), max_evals=1500, seed=1)

for name, found, true in zip(BOUNDS, result.x, TRUTH, strict=True):
    print(f"{name:>12}: {found:8.4f}   (true value {true})")
assert result.fun <= misfit(TRUTH, counts), "the fit should be at least as close as the truth"
