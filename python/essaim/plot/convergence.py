"""Progress against evaluations: the best value so far, and the share of targets reached."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from essaim.plot import bands, style
from essaim.solve.result import Result

if TYPE_CHECKING:
    from essaim.study import Study


def convergence(
    study: "Study | Result",
    problem: str | None = None,
    *,
    log_x: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw each solver's median best value against evaluations, with a band over the quartiles.

    Where the optimum is known, the gap to it is drawn, down to 1e-8. With several problems and no
    `problem` chosen, each gap is a share of the gap at the start. The `Result` of one run is
    drawn as the steps of its history.

    >>> import essaim
    >>> study = essaim.compare([essaim.pso, essaim.sa], essaim.functions.ackley.problem(5), seeds=5)
    >>> essaim.plot.convergence(study).get_ylabel()
    'Gap to the optimum'
    """
    if isinstance(study, Result):
        if problem is not None:
            raise ValueError("problem chooses among those of a study, and a Result has only one")
        return _history(study, log_x, style.axes_or_new(ax))
    if problem is not None:
        study = study.select(problems=problem)
    quartiles = study.convergence()
    floor: float | None = study.precision()
    if len(study.problems) > 1:
        label = "Share of the starting gap that is left"
    elif study.optima_known:
        label = "Gap to the optimum"
        quartiles -= study.records[0].optimum or 0
    else:
        label, floor = "Best value", None
    ax = style.axes_or_new(ax)
    style.label_axes(ax, "Evaluations", label)
    if len(study.problems) == 1:
        ax.set_title(study.problems[0], **style.AS_TYPED)
    ax.set_xscale("log" if log_x else "linear")
    curves = {}
    for solver in study.solvers:
        table = quartiles.xs(solver)
        curves[solver] = (np.asarray(table.index), np.asarray(table).T)
    bands.draw(ax, curves, floor, mark_all=False)
    return ax


def _history(result: Result, log_x: bool, ax: Axes) -> Axes:
    style.label_axes(ax, "Evaluations", "Best value")
    ax.set_xscale("log" if log_x else "linear")
    # Each new best is both the end of one step and the start of the next.
    nfev = np.append(result.history.nfev.repeat(2), result.nfev)[1:].astype(float)
    best = result.history.fun.repeat(2)
    bands.draw(ax, {"": (nfev, np.tile(best, (3, 1)))}, None, mark_all=False)
    return ax


def targets(study: "Study", gaps: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the share of targets reached against the budget, over all problems and seeds.

    The targets lie `gaps` above the optimum: by default the 51 from 1e2 down to 1e-8.

    >>> import essaim
    >>> study = essaim.compare([essaim.pso, essaim.sa], essaim.functions.ackley.problem(5), seeds=5)
    >>> essaim.plot.targets(study).get_ylabel()
    'Share of targets reached'
    """
    ax = study.target_profile(gaps).plot(ax=ax)
    ax.set_ylabel("Share of targets reached")
    return ax
