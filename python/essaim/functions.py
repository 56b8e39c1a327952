"""Benchmark functions, computed in Rust. Solvers call them without the GIL.

>>> from essaim import functions
>>> functions.rastrigin([3, -2])
13.0
>>> functions.sphere([[1, 2], [0, 1]])
array([5., 1.])
>>> problem = functions.rastrigin.problem(10, instance=3)
>>> problem.name, problem.fun(problem.solution)
('rastrigin-10d-i3', 0.0)
"""

from collections.abc import Iterable

from essaim._core import Function as CoreFunction
from essaim._core import catalogue
from essaim.arguments import read_count
from essaim.problem import Problem

_SUMMARIES = {name: summary for name, summary, _ in catalogue()}
_LEAST_DIMS = {name: least for name, _, least in catalogue()}
_MULTIMODAL = (
    "rastrigin", "ackley", "griewank", "schwefel", "levy", "styblinski_tang", "alpine", "salomon",
    "lunacek",
)  # fmt: skip


class Function(CoreFunction):
    """Takes a point `(d,)` to a float, or a batch `(n, d)` to an array `(n,)`."""

    def __init__(self, name: str, dim: int | None = None, instance: int = 0) -> None:
        self.__name__ = name
        self.__doc__ = _SUMMARIES[name]

    def __repr__(self) -> str:
        own = "" if self.dim is None else f".problem({self.dim}, instance={self.instance}).fun"
        return f"functions.{self.name}{own}"

    def problem(self, dim: int, instance: int = 0) -> Problem:
        """The function in `dim` variables, with its box and its optimum.

        Instance 0 is the textbook form. Each other one has its optimum moved within the same box,
        and is rotated round it.
        """
        dim, instance = read_count("dim", dim), read_count("instance", instance, least=0)
        fun = Function(self.name, dim, instance)
        bounds, optimum, solution = fun.facts(dim)
        name = f"{self.name}-{dim}d-i{instance}"
        group = "multimodal" if self.name in _MULTIMODAL else "unimodal"
        return Problem(
            fun, [bounds] * dim, name, optimum, solution, function=self.name, group=group
        )


def suite(dims: Iterable[int] = (2, 5, 10), instances: Iterable[int] = (1,)) -> list[Problem]:
    """Every function that is defined in each of `dims` variables, in each of `instances`."""
    dims, instances = list(dims), list(instances)
    return [
        function.problem(dim, instance)
        for name, function in ALL.items()
        for dim in dims
        if dim != 1 or _LEAST_DIMS[name] == 1
        for instance in instances
    ]


ALL = {name: Function(name) for name in _SUMMARIES}
"""Every function, by name."""

sphere = ALL["sphere"]
rosenbrock = ALL["rosenbrock"]
rastrigin = ALL["rastrigin"]
ackley = ALL["ackley"]
griewank = ALL["griewank"]
schwefel = ALL["schwefel"]
levy = ALL["levy"]
zakharov = ALL["zakharov"]
styblinski_tang = ALL["styblinski_tang"]
ellipsoid = ALL["ellipsoid"]
bent_cigar = ALL["bent_cigar"]
discus = ALL["discus"]
different_powers = ALL["different_powers"]
sharp_ridge = ALL["sharp_ridge"]
max_abs = ALL["max_abs"]
step = ALL["step"]
alpine = ALL["alpine"]
salomon = ALL["salomon"]
lunacek = ALL["lunacek"]
