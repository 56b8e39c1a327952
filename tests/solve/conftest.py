from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from solve.support import SLACK, by_rows


@pytest.fixture(params=["pointwise", "vectorised", "constrained", "both", "executor"])
def through(request):
    """`through(solve, fun, bounds, ...)` runs a Python objective by each evaluator in turn."""
    way = request.param

    def run(solve, fun, bounds, **options):
        if way in ("vectorised", "both"):
            fun, options["vectorized"] = by_rows(fun), True
        if way == "constrained":
            options["constraints"] = SLACK
        if way == "both":
            options["constraints"] = {"type": "ineq", "fun": lambda xs: np.ones(len(xs))}
        if way == "executor" and not _one_at_a_time(solve.keywords | options):
            options["workers"] = executor
        return solve(fun, bounds, **({"seed": 1} | options))

    with ThreadPoolExecutor(1) as executor:
        yield run


def _one_at_a_time(options):
    one_chain = options["method"] == "sa" and options.get("population", 1) == 1
    return options["variant"] == "classic" and (one_chain or "updating" in options)
