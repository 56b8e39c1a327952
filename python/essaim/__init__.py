"""Particle swarm, bee colony and simulated annealing, and profiles to compare optimisers.

>>> import essaim
>>> result = essaim.minimize(lambda x: (x[0] - 1) ** 2 + x[1] ** 2, [(-5, 5), (-5, 5)], seed=1)
>>> result.fun < 1e-12
True
"""

from importlib import import_module
from typing import TYPE_CHECKING

from essaim._core import __version__
from essaim.problem import Problem
from essaim.solve.optimizer import Optimizer
from essaim.solve.result import Evaluations, History, Minimum, Result
from essaim.solve.scipy_adapter import scipy_method
from essaim.solve.solvers import abc, minimize, pso, sa

__all__ = [
    "Evaluations",
    "FitResult",
    "History",
    "Minimum",
    "Optimizer",
    "Problem",
    "Result",
    "Study",
    "__version__",
    "abc",
    "compare",
    "fit",
    "functions",
    "least_squares",
    "minimize",
    "plot",
    "profiles",
    "pso",
    "read_logs",
    "sa",
    "scipy_method",
    "study",
    "sweep",
]

if TYPE_CHECKING:
    from essaim import functions, plot, profiles, study
    from essaim.fitting import FitResult, fit, least_squares
    from essaim.study import Study, compare, read_logs, sweep
else:

    def __getattr__(name: str) -> object:
        # Loaded on first use: most of these need the `analysis` extra, which is slow to import.
        if name in ("functions", "plot", "profiles", "study"):
            return import_module(f"essaim.{name}")
        if name in ("Study", "compare", "read_logs", "sweep"):
            return getattr(import_module("essaim.study"), name)
        if name in ("FitResult", "fit", "least_squares"):
            globals()[name] = getattr(import_module("essaim.fitting"), name)
            return globals()[name]
        raise AttributeError(f"module 'essaim' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted(__all__)
