"""Profiles of what it costs to solve a problem: against the best solver, or against its size."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from essaim.arguments import read_positive
from essaim.arrays import Floats
from essaim.profiles.curves import StepCurves
from essaim.profiles.table import Table, Values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AXIS_LABELS = {
    "alpha": "Cost, as a multiple of the least",
    "kappa": "Budget, in evaluations / (dimension + 1)",
}


class CostProfile(StepCurves):
    """A performance or data profile: the share of problems solved within a cost."""

    def plot(self, *, log: bool = True, ax: "Axes | None" = None) -> "Axes":
        """Draw the curves on `ax` or a new figure, against a logarithmic or a linear cost.

        >>> from essaim import profiles
        >>> profiles.performance([[1, 2], [3, 1]]).plot().get_xscale()
        'log'
        """
        from essaim.plot import steps, style

        ax = style.axes_or_new(ax)
        style.label_axes(ax, _AXIS_LABELS[self._level], "Share of problems solved")
        steps.cost_axis(ax, self._all_steps(), self._start, log)
        steps.share_axis(ax)
        steps.draw(ax, self._curves())
        return ax


def performance(
    costs: Values,
    *,
    floor: float | None = None,
    weights: ArrayLike | None = None,
    solvers: Iterable[object] | None = None,
) -> CostProfile:
    """Dolan and Moré's profile: the share of problems solved within alpha times the least cost.

    `costs` is problems by solvers, with NaN or infinity for a failure. Costs below `floor` count
    as `floor`; without it they must be above zero. `weights` and `solvers` are as for `quality`.

    >>> from essaim import profiles
    >>> profiles.performance([[1, 2], [3, 1], [4, float("nan")], [5, 5]])(2).tolist()
    [0.75, 0.75]
    """
    _refuse_objective_values(costs)
    table = Table.of(costs, "costs", solvers)
    paid = _checked_costs(table, floor)
    solved = np.isfinite(paid)
    with np.errstate(over="ignore", invalid="ignore"):
        ratios = np.minimum(paid / paid.min(axis=0), np.finfo(np.float64).max)
    return CostProfile(
        np.where(solved, ratios, np.inf), table.solvers, "alpha", 1, table.weights(weights)
    )


def data(
    evaluations: Values,
    dims: ArrayLike | None = None,
    *,
    floor: float | None = None,
    weights: ArrayLike | None = None,
    solvers: Iterable[object] | None = None,
) -> CostProfile:
    """Moré and Wild's profile: the share of problems solved in kappa (dimension + 1) evaluations.

    `dims` is each problem's dimension, one for all, or by default the table's column `n`. The
    other arguments are as for `performance`.

    >>> from essaim import profiles
    >>> profiles.data([[30, 60], [100, 50]], dims=[2, 9])(10).tolist()
    [1.0, 0.5]
    """
    _refuse_objective_values(evaluations)
    table = Table.of(evaluations, "evaluations", solvers)
    given = table.column("n") if dims is None else dims
    if given is None:
        raise ValueError("a data profile needs each problem's dimension: dims=, or a column n")
    sizes = table.numbers(given, "dims")
    wrong = ~(np.isfinite(sizes) & (sizes >= 1) & (sizes == np.floor(sizes)))
    if wrong.any():
        raise ValueError(f"dims must be whole numbers from 1 up; see {table.name_rows(wrong)}")
    return CostProfile(
        _checked_costs(table, floor) / (sizes + 1),
        table.solvers,
        "kappa",
        0,
        table.weights(weights),
    )


def _refuse_objective_values(given: Values) -> None:
    """`read_table` notes where it chose, unasked, a column that may not hold costs."""
    if column := getattr(given, "attrs", {}).get("values"):
        raise ValueError(
            f"this profile is of costs, and the column {column!r} that was read seems to hold "
            "objective values; set value to the column of costs"
        )


def _checked_costs(table: Table, floor: float | None) -> Floats:
    """The costs, all above zero, with infinity for a failure."""
    costs = np.where(np.isnan(table.values), np.inf, table.values)
    if floor is not None:
        return np.maximum(costs, read_positive("floor", floor))
    free = costs.min(axis=0) <= 0
    if free.any():
        raise ValueError(
            f"a cost is zero or negative in {table.name_rows(free)}; pass floor= with the least "
            "cost that can be measured, such as the timer's resolution, or use NaN for a failure"
        )
    return costs
