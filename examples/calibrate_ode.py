"""Calibrate an epidemic model: find its rates and its first cases from noisy daily counts.

The box spans decades, as it does when nobody knows the answer.
"""

import essaim
import numpy as np
from scipy.integrate import odeint

PEOPLE = 100_000
DAYS = np.arange(0, 80, 2.0)
BOUNDS = {"transmission": (0.01, 5), "recovery": (0.001, 1), "first_cases": (1, 10_000)}
TRUTH = {"transmission": 0.42, "recovery": 0.11, "first_cases": 12}


def infected(days, transmission, recovery, first_cases):
    """The SIR model's number of people who are ill on each day."""

    def rates(state, day):
        susceptible, ill = state
        new_cases = transmission * susceptible * ill / PEOPLE
        return -new_cases, new_cases - recovery * ill

    return odeint(rates, [PEOPLE - first_cases, first_cases], days)[:, 1]


counts = infected(DAYS, **TRUTH) * np.random.default_rng(0).normal(1, 0.05, len(DAYS))
result = essaim.fit(infected, DAYS, counts, BOUNDS, sigma=0.05 * counts, seed=1)

print(result)
print(f"\nThe true values are {TRUTH}")
assert (abs(result.x - list(TRUTH.values())) < 3 * result.stderr).all()
