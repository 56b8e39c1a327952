"""Studies: run any solvers on any problems on equal terms, keep the runs, and judge them."""

from essaim._extra import require_analysis

require_analysis("pandas", "scipy", "matplotlib", "jinja2")

from essaim.study.baselines import random_search, scipy_solver  # noqa: E402
from essaim.study.results import Study  # noqa: E402
from essaim.study.run import Run  # noqa: E402
from essaim.study.runner import compare  # noqa: E402
from essaim.study.sweeps import sweep  # noqa: E402

__all__ = ["Run", "Study", "compare", "random_search", "scipy_solver", "sweep"]
