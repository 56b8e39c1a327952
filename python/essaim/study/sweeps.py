"""`sweep`: a study in which the solvers are one solver with each combination of some options."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import product
from os import PathLike
from typing import Any

import numpy as np

from essaim.pool import Workers
from essaim.study.cases import named_items, read_cases
from essaim.study.entrants import Entrant, Solver, name_of
from essaim.study.results import Study
from essaim.study.run import COLUMNS
from essaim.study.runner import DEFAULT_SEEDS, Evaluations, conduct, read_budget

MAX_COMBINATIONS = 10_000


def sweep(
    solver: Solver,
    grid: Mapping[str, Iterable[Any]],
    problems: Any,
    *,
    seeds: int | Iterable[int] = DEFAULT_SEEDS,
    max_evals: Evaluations = None,
    max_iter: int | None = None,
    workers: Workers = 1,
    path: str | PathLike[str] | None = None,
    verify: bool = True,
    progress: bool | None = None,
    **options: Any,
) -> Study:
    """Compare `solver` with itself under each combination of the values in `grid`.

    Each combination is named like `limit=5`, and each option becomes a column of `Study.runs`.
    `options` go to the solver unchanged, and the other arguments are those of `compare`.

    The key `"dim"` sweeps the dimension. `problems` are then benchmark functions, or any functions
    from a dimension to a problem.

    >>> import essaim
    >>> grid = {"limit": [5, 50], "dim": [2, 5]}
    >>> study = essaim.sweep(essaim.abc, grid, essaim.functions.sphere, seeds=3, max_iter=20,
    ...                      variant="classic")
    >>> study.solvers, study.problems[0][:9]
    (('limit=5', 'limit=50'), 'sphere-2d')
    """
    if not isinstance(grid, Mapping) or not grid:
        raise TypeError('grid must map options to their values, such as {"limit": [5, 20, 50]}')
    axes = {name: _values(name, values, options) for name, values in grid.items()}
    if "dim" in axes:
        problems = _in_dimensions(problems, axes.pop("dim"))
    if math.prod(map(len, axes.values())) > MAX_COMBINATIONS:
        raise ValueError(f"the grid is past the limit of {MAX_COMBINATIONS:,} combinations")
    entrants = []
    for values in product(*axes.values()):
        chosen = dict(zip(axes, values, strict=True))
        shown = {name: _plain(value) for name, value in chosen.items()}
        label = ", ".join(f"{name}={value}" for name, value in shown.items()) or name_of(solver)
        entrants.append(Entrant(label, partial(solver, **options, **chosen), shown))
    cases = read_cases(problems, read_budget(max_evals, max_iter))
    return conduct(entrants, cases, seeds, workers, path, verify, progress)


def _values(name: str, values: Any, fixed: Mapping[str, object]) -> list[Any]:
    if name in fixed:
        raise ValueError(f"{name} is both swept and fixed")
    if name in COLUMNS and name != "dim":
        raise ValueError(f"{name} cannot be swept: the study has a column of that name")
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"the values of {name} must be a list, such as [{values!r}]")
    listed = list(values)
    if not listed:
        raise ValueError(f"the grid has no values of {name}")
    return listed


def _in_dimensions(families: Any, dims: list[int]) -> list[Any]:
    problems = []
    for _, family in named_items(families):
        make = getattr(family, "problem", family)
        if not callable(make):
            raise TypeError(
                'to sweep "dim", pass benchmark functions, such as functions.rastrigin, '
                "or functions from a dimension to a problem"
            )
        problems += [make(dim) for dim in dims]
    return problems


def _plain(value: Any) -> object:
    """The value as a name shows it and a journal stores it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if isinstance(value, float):
        return float(f"{value:.12g}")  # so that 3 * 0.1 reads 0.3
    if value is None or isinstance(value, int | str):
        return value
    return str(getattr(value, "__name__", value))
