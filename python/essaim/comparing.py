"""`compare` and `sweep`: make the runs of a study, and return them ready to be judged."""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice, product
from os import PathLike
from typing import Any

import numpy as np

from essaim.analysis.results import Study
from essaim.pool import Workers
from essaim.study.run import COLUMNS
from essaim.study.running.cases import named_items, read_cases
from essaim.study.running.runner import Evaluations, conduct, read_budget
from essaim.study.running.solvers import NamedSolver, Solver, name_of, read_solvers

DEFAULT_SEEDS = 30
MAX_COMBINATIONS = 10_000


def compare(
    solvers: Mapping[str, Solver] | Iterable[Solver] | Solver,
    problems: Any,
    *,
    seeds: int | Iterable[int] = DEFAULT_SEEDS,
    max_evals: Evaluations = None,
    max_iter: Evaluations = None,
    workers: Workers = 1,
    path: str | PathLike[str] | None = None,
    verify: bool = True,
    progress: bool | None = None,
) -> Study:
    """Run each solver on each problem with each seed, on equal budgets and from common starts.

    The study counts and records the evaluations itself. A solver's crash goes in its run's `error`,
    is reported on standard error, and is run again by the next call with the same `path`. An
    exception that ends the study, such as `KeyboardInterrupt`, has a study of the finished runs,
    if any, as its `partial_result`.

    Args:
        solvers: By name, functions `solver(fun, bounds, *, x0, max_evals, seed)`, where `bounds`
            is a `(d, 2)` array. They also get `constraints` and `integrality` from a problem
            that has them.
        problems: One or several `Problem`s or problems of the `ioh` package.
        seeds: How many, counted from 0, or the seeds themselves.
        max_evals: The budget of a run, or a function from the dimension to it. By default 10,000,
            unless `max_iter` is given.
        max_iter: Passed on to each solver, whose iterations the study cannot count. It too may
            be a function of the dimension.
        workers: A count (-1 for all cores), an `Executor` or a Dask `Client` to share the runs.
        path: A folder in which each run is stored as it ends. Runs found there are not repeated.
        verify: Refuse stored runs if a solver's code or a problem's values have changed. Other
            options, boxes and budgets are refused in any case.
        progress: Show a bar. By default it appears after 2 s, on a terminal or in a notebook.

    >>> import essaim
    >>> problems = [essaim.functions.rastrigin.problem(dim) for dim in (2, 5)]
    >>> essaim.compare({"pso": essaim.pso, "abc": essaim.abc}, problems, seeds=5, max_evals=500)
    <Study: 2 solvers, 2 problems, 20 runs>
    """
    cases = read_cases(problems, read_budget(max_evals, max_iter))
    return conduct(read_solvers(solvers), cases, seeds, workers, path, verify, progress, Study)


def sweep(
    solver: Solver,
    grid: Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]],
    problems: Any,
    *,
    seeds: int | Iterable[int] = DEFAULT_SEEDS,
    max_evals: Evaluations = None,
    max_iter: Evaluations = None,
    workers: Workers = 1,
    path: str | PathLike[str] | None = None,
    verify: bool = True,
    progress: bool | None = None,
    **options: Any,
) -> Study:
    """Compare `solver` with itself under each combination of the values in `grid`.

    `grid` may also be a list of the combinations, such as `[{"limit": 5}, {"limit": 50}]`.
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
    if isinstance(grid, Mapping) and grid:
        axes = {name: _values(name, values) for name, values in grid.items()}
        if "dim" in axes:
            problems = _in_dimensions(problems, axes.pop("dim"))
        grid = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    solvers = []
    for chosen in _combinations(grid, options):
        shown = {name: _plain(value) for name, value in chosen.items()}
        label = ", ".join(f"{name}={value}" for name, value in shown.items()) or name_of(solver)
        solvers.append(NamedSolver(label, partial(solver, **options, **chosen), shown))
    cases = read_cases(problems, read_budget(max_evals, max_iter))
    return conduct(solvers, cases, seeds, workers, path, verify, progress, Study)


def _combinations(given: Any, fixed: Mapping[str, object]) -> list[Mapping[str, Any]]:
    listed = list(islice(given, MAX_COMBINATIONS + 1)) if isinstance(given, Iterable) else []
    if not listed or not all(isinstance(chosen, Mapping) for chosen in listed):
        raise TypeError(
            'grid must map options to their values, such as {"limit": [5, 20]}, or list the '
            'settings, such as [{"limit": 5}, {"limit": 20}]'
        )
    if len(listed) > MAX_COMBINATIONS:
        raise ValueError(f"the grid is past the limit of {MAX_COMBINATIONS:,} combinations")
    for name in {name for chosen in listed for name in chosen}:
        if name in fixed:
            raise ValueError(f"{name} is both swept and fixed")
        if name == "dim":
            raise ValueError("a setting cannot have a dim: pass a problem in each dimension")
        if name in COLUMNS:
            raise ValueError(f"{name} cannot be swept: the study has a column of that name")
    return listed


def _values(name: str, values: Any) -> list[Any]:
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
