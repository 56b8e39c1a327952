"""Draw the README's picture: the share of BBOB's targets that is reached against the budget."""

import math
from functools import partial
from pathlib import Path

import essaim
import ioh
import matplotlib.pyplot as plt
from essaim import plot
from suites.peers import PEERS

NAMES = {
    "ipop-cma": "modcma IPOP-CMA-ES",
    "arrde": "minionpy ARRDE",
    "biteopt": "fcmaes BiteOpt",
    "dual-annealing": "SciPy dual_annealing",
}
SOLVERS = {"essaim.minimize": essaim.minimize} | {
    name: partial(PEERS[key], -math.inf, 1) for key, name in NAMES.items()
}

if __name__ == "__main__":
    problems = [ioh.get_problem(number, 1001, 10) for number in range(1, 25)]
    study = essaim.compare(SOLVERS, problems, seeds=1, max_evals=20_000)
    figure, ax = plt.subplots(figsize=(7.5, 3.8), layout="constrained")
    plot.targets(study, ax=ax).set_title("The 24 BBOB functions in 10 variables, at the defaults")
    figure.savefig(Path(__file__).parents[1] / "docs/images/targets.png", dpi=100)
