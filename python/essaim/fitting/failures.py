"""Say why a fit failed, where the cause lies in the data or in how the model is written."""

from contextlib import suppress

import numpy as np

from essaim.fitting.curve import Curve
from essaim.fitting.data import first_index
from essaim.objectives.evaluators import Evaluator
from essaim.solve.result import Evaluations, Result


def locate_failure(result: Result, evaluator: Evaluator, curve: Curve | None) -> None:
    """Spend one evaluation to name, in the message, the residuals that spoilt a whole search."""
    point = result.x[np.newaxis].copy()
    evaluated = evaluator.evaluate(point, residuals=True)
    failed = ~np.isfinite(evaluated.residuals[0])
    if not failed.size:  # The point failed a guard, and does not count.
        return
    result.nfev += 1
    if (kept := result.evaluations) is not None:
        costs = np.append(kept.fun, evaluated.whole()[0, 0])
        result.evaluations = Evaluations(np.concatenate([kept.x, point]), costs)
    if failed.all() or not failed.any():
        return
    if curve is None:
        subject, advice = "residuals", "If data are missing there, drop or mask those residuals"
    else:
        subject, advice = "model's values", "To leave a point out, make ydata NaN there"
        failed = curve.data.of_values(failed)
    result.message = (
        f"no finite value was found. At x, {failed.sum()} of the {failed.size} {subject} failed "
        f"(NaN or infinite), first at {first_index(failed)}. {advice}"
    )


def add_advice(error: Exception, curve: Curve | None) -> None:
    """Add a note to an exception from the user's function, if it has a likely cause."""
    is_domain_error = isinstance(error, ValueError) and str(error).startswith("math domain error")
    if isinstance(error, OverflowError | ZeroDivisionError) or is_domain_error:
        note = (
            "The search tries the whole of the bounds. Narrow them, or return NaN for such a "
            "point, as NumPy's functions do where those of math raise."
        )
    elif isinstance(error, TypeError) and curve is not None and _is_text(curve.xdata):
        note = "xdata holds text, and went to the model as it is."
    else:
        return
    with suppress(AttributeError):  # An exception may be a frozen dataclass.
        error.add_note(note)


def _is_text(xdata: object) -> bool:
    if not (isinstance(xdata, list | tuple) or hasattr(xdata, "__array__")):
        return False
    cells = xdata if isinstance(xdata, list | tuple) else np.asarray(xdata).flat
    return any(isinstance(cell, str) for cell in cells)
