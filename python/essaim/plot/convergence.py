"""Progress against evaluations: the best value so far, and the share of targets reached."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from essaim.plot import bands, style
from essaim.solve.result import Result

if TYPE_CHECKING:
    from essaim.study import Study


def convergence(
    study: "Study | Result | Mapping[str, Result] | Iterable[Result]",
    problem: str | None = None,
    *,
    log_x: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw each solver's median best value against evaluations, with a band over the quartiles.

    Where the optimum is known, the gap to it is drawn, down to 1e-8. A problem's target is a level
    line: runs end on crossing it, and tie. With several problems and no `problem` chosen, each gap
    is a share of the gap at the start. The `Result` of one run is drawn as the steps of its
    history, and so is each of a list, or of a dict from names to results.

    >>> import essaim
    >>> study = essaim.compare([essaim.pso, essaim.sa], essaim.functions.ackley.problem(5), seeds=5)
    >>> essaim.plot.convergence(study).get_ylabel()
    'Gap to the optimum'
    """
    if isinstance(study, Result | Iterable):
        if problem is not None:
            raise ValueError("problem chooses among those of a study, and a Result has only one")
        return _histories(_named(study), log_x, style.axes_or_new(ax))
    if problem is not None:
        study = study.select(problems=problem)
    quartiles = study.convergence()
    floor: float | None = study.precision()
    target, optimum = study.records[0].target, study.records[0].optimum or 0
    if len(study.problems) > 1:
        label, target = "Share of the starting gap left", None
    elif study.optima_known:
        label = "Gap to the optimum"
        quartiles -= optimum
        target = None if target is None else target - optimum
    else:
        label, floor = "Best value", None
    ax = style.axes_or_new(ax)
    style.label_axes(ax, "Evaluations", label)
    if problem is not None or len(study.problems) == 1:
        ax.set_title(problem or study.problems[0], **style.AS_TYPED)
        style.fit_type(ax)
    ax.set_xscale("log" if log_x else "linear")
    curves = {}
    for solver in study.solvers:
        table = quartiles.xs(solver)
        curves[solver] = (np.asarray(table.index), np.asarray(table).T)
    bands.draw(ax, curves, floor, mark_all=False, looks=study.looks, target=target)
    return ax


def _named(given: Result | Mapping[str, Result] | Iterable[Result]) -> dict[str, Result]:
    if isinstance(given, Result):
        return {"": given}
    if isinstance(given, Mapping):
        results = {str(name): result for name, result in given.items()}
    else:
        results = {f"run {place}": result for place, result in enumerate(given, 1)}
    if not results or not all(isinstance(result, Result) for result in results.values()):
        raise TypeError("convergence takes a Study, a Result, or a list or dict of results")
    return results


def _histories(results: dict[str, Result], log_x: bool, ax: Axes) -> Axes:
    style.label_axes(ax, "Evaluations", "Best value")
    ax.set_xscale("log" if log_x else "linear")
    curves = {}
    for name, result in results.items():
        # Each new best is both the end of one step and the start of the next.
        nfev = np.append(result.history.nfev.repeat(2), result.nfev)[1:].astype(float)
        curves[name] = (nfev, np.tile(result.history.fun.repeat(2), (3, 1)))
    bands.draw(ax, curves, None, mark_all=False)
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
