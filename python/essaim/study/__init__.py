"""Studies: run any solvers on any problems on equal terms, keep the runs, and judge them."""

from importlib import import_module
from typing import TYPE_CHECKING

from essaim._extra import require_analysis
from essaim.study.run import Run

require_analysis("pandas", "scipy", "matplotlib", "jinja2", "greenlet")

from essaim.study.running.baselines import pycma_solver, random_search, scipy_solver  # noqa: E402

__all__ = [
    "Run",
    "Study",
    "compare",
    "pycma_solver",
    "random_search",
    "read_logs",
    "scipy_solver",
    "sweep",
]

if TYPE_CHECKING:
    from essaim.analysis.results import Study
    from essaim.comparing import compare, sweep
    from essaim.readers.logs import read_logs
else:
    _HOMES = {
        "Study": "analysis.results",
        "compare": "comparing",
        "read_logs": "readers.logs",
        "sweep": "comparing",
    }

    def __getattr__(name: str) -> object:
        # Workers import this package too, and pandas would be most of the time they take to start.
        if name not in _HOMES:
            raise AttributeError(f"module 'essaim.study' has no attribute {name!r}")
        return getattr(import_module(f"essaim.{_HOMES[name]}"), name)
