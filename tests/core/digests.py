"""Print the instruction set in use, then a digest of each kind of work that the core does.

Only the core computes here: NumPy's own functions may round differently on another CPU.
"""

import hashlib
from itertools import product

import essaim
import numpy as np
from essaim import _core, functions

CONSTRAINTS = [
    {"type": "ineq", "fun": lambda x: x[0] + x[1] - 1},
    {"type": "eq", "fun": lambda x: x[2] * x[3] - 2},
]


def function_values():
    for (name, function), dim, instance in product(functions.ALL.items(), (3, 13, 101), (0, 1)):
        points = (np.arange(37 * dim).reshape(37, dim) * 7919 % 1009 - 504) / 101
        yield f"{name}-{dim}d-i{instance}", function.problem(dim, instance).fun(points)


def searches():
    yield "gaussian", 13, {"method": "sa", "variant": "classic", "move": "gaussian"}
    for name, dim, options in [
        ("2d", 2, {}),
        ("13d", 13, {}),
        ("wide", 5, {"batch_size": 20}),
        ("constrained", 5, {"constraints": CONSTRAINTS}),
        ("integers", 5, {"integrality": [1, 0, 1, 0, 0]}),
        ("logarithms", 5, {"bounds": [(1e-3, 5)] * 5}),
    ]:
        yield f"surrogate-{name}", dim, {"method": "surrogate", "max_evals": 120, **options}
    yield "cmaes", 5, {"method": "cmaes"}
    yield "lanes", 5, {"method": "pso", "batch_size": 24}
    yield "averaging", 5, {"method": "cmaes", "noisy": True}
    yield "unbounded", 5, {"method": "pso", "bounds": None, "x0": [3, -1, 2, 0.5, 4]}
    for method, variant in product(("pso", "abc", "sa"), ("adaptive", "classic")):
        name, engine = f"{method}-{variant}", {"method": method, "variant": variant}
        for dim in (2, 13, 45, 301):
            yield f"{name}-{dim}d", dim, engine
        yield f"{name}-constrained", 5, {**engine, "constraints": CONSTRAINTS}
        yield f"{name}-integers", 5, {**engine, "integrality": [1, 0, 1, 0, 0]}
        yield f"{name}-logarithms", 5, {**engine, "bounds": [(1e-3, 5)] * 5}


def search_results():
    for name, dim, options in searches():
        problem = functions.rastrigin.problem(dim, instance=1)
        options = {"bounds": problem.bounds, "max_evals": 3000, **options}
        result = essaim.minimize(problem.fun, seed=1, **options)
        yield name, np.concatenate([result.x, result.history.fun, result.population.ravel()])


def fits():
    """Their residuals use only arithmetic that rounds in one way."""
    t = np.arange(37) / 9
    y = 3 / (1 + t * t) + (np.arange(37) * 7919 % 101) / 500

    def residuals(x):
        return x[0] / (1 + x[1] * t * t) + x[2] * x[3] * t + x[4] - y

    for name, options in [
        ("plain", {}),
        ("robust", {"loss": "cauchy", "f_scale": 0.1}),
        ("constrained", {"constraints": CONSTRAINTS}),
    ]:
        result = essaim.least_squares(residuals, [(0, 5)] * 5, seed=1, max_evals=600, **options)
        yield f"fit-{name}", np.concatenate([result.x, result.history.fun, result.jac.ravel()])


if __name__ == "__main__":
    print(_core.simd_level())
    for name, numbers in [*function_values(), *search_results(), *fits()]:
        print(name, hashlib.sha256(numbers.tobytes()).hexdigest()[:16])
