"""Particle swarm, bee colony and simulated annealing, and profiles to compare optimisers.

>>> import essaim
>>> result = essaim.minimize(lambda x: (x[0] - 1) ** 2 + x[1] ** 2, [(-5, 5), (-5, 5)], seed=1)
>>> result.fun < 1e-12
True
"""

from importlib import import_module
from typing import TYPE_CHECKING

from essaim._core import __version__
from essaim.solve.result import Evaluations, History, Minimum, Result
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
    from essaim.problem import Problem
    from essaim.solve.optimizer import Optimizer
    from essaim.solve.scipy_adapter import scipy_method
    from essaim.study import Study, compare, read_logs, sweep
else:
    # Loaded on first use, so that a worker, or a script that only minimises, starts quickly.
    _HOMES = {
        "Optimizer": "solve.optimizer",
        "Problem": "problem",
        "scipy_method": "solve.scipy_adapter",
        **dict.fromkeys(["FitResult", "fit", "least_squares"], "fitting"),
        **dict.fromkeys(["Study", "compare", "read_logs", "sweep"], "study"),
    }

    def __getattr__(name: str) -> object:
        if name in ("functions", "plot", "profiles", "study"):
            return import_module(f"essaim.{name}")
        if name in _HOMES:
            globals()[name] = getattr(import_module(f"essaim.{_HOMES[name]}"), name)
            return globals()[name]
        raise AttributeError(f"module 'essaim' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted(__all__)
