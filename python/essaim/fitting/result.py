"""What a fit reports: a `Result`, with its residuals and the errors of its parameters."""

from dataclasses import fields
from operator import attrgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from essaim.arrays import Floats
from essaim.fitting import table
from essaim.fitting.curve import Curve
from essaim.fitting.jacobian import Jacobian
from essaim.fitting.uncertainty import Uncertainty, assess, weigh_for_loss
from essaim.objectives.variables import Variables
from essaim.solve.result import Evaluations, Result

_FIELDS = [field.name for field in fields(Result) if not field.kw_only]
_fields_of = attrgetter(*_FIELDS)


class FitResult(Result):
    """A `Result` whose `fun` is the sum of squares, or of the loss. Arrays are in the order of `x`.

    Printing it gives a table of the parameters, with their errors and any warnings.

    >>> import essaim
    >>> result = essaim.fit(lambda t, a, b: a * b * t, [1, 2, 3], [2.1, 3.9, 6.0], [(1, 2), (1, 2)])
    >>> result.stderr, result.warnings
    (array([inf, inf]), ['a is not determined by the data.', 'b is not determined by the data.'])
    """

    curve: Curve | None
    _jacobian: Jacobian
    _variables: Variables
    _loss: str
    _is_absolute: bool
    _assessed: Uncertainty | None = None

    @classmethod
    def of(
        cls,
        result: Result,
        jacobian: Jacobian,
        variables: Variables,
        loss: tuple[str, float],
        is_absolute: bool,
        curve: Curve | None,
    ) -> Self:
        self = cls(*_fields_of(result), params=result.params)
        self.nfev += sum(map(len, jacobian.points))
        if (kept := result.evaluations) is not None:
            points, costs = [kept.x, *jacobian.points], [kept.fun, *jacobian.costs]
            self.evaluations = Evaluations(np.concatenate(points), np.concatenate(costs))
        present = None if curve is None else curve.data.present()
        if present is not None and jacobian.residuals.size:
            jacobian.residuals = jacobian.residuals[present]
            jacobian.columns = jacobian.columns[:, present]
        weigh_for_loss(jacobian, loss)
        self.curve, self._jacobian, self._variables = curve, jacobian, variables
        self._loss, self._is_absolute = loss[0], is_absolute
        return self

    @property
    def residuals(self) -> Floats:
        """The `n` residuals at `x`, flat. For `fit` they are `(model - ydata) / sigma`.

        Missing data have none, and a complex value has two, side by side.
        """
        return self._jacobian.residuals

    @property
    def jac(self) -> Floats:
        """Their `(n, d)` slopes, scaled for a loss as in SciPy; 0 for a fixed or whole variable."""
        return self._jacobian.columns.T

    @property
    def covariance(self) -> Floats:
        """That of the parameters. Where an error is not finite, the rest of its row is NaN."""
        return self._uncertainty.covariance

    @property
    def stderr(self) -> Floats:
        """Standard errors: inf if on a bound or undetermined, 0 if fixed, NaN for an integer."""
        return np.sqrt(self.covariance.diagonal())

    @property
    def correlation(self) -> Floats:
        """The covariance over the errors; NaN where an error is 0 or not finite."""
        with np.errstate(all="ignore"):
            return np.clip(self.covariance / self.stderr / self.stderr[:, np.newaxis], -1, 1)

    @property
    def dof(self) -> int:
        """The residuals less the real, free parameters. `fun / dof` is the reduced chi-square."""
        return self._uncertainty.dof

    @property
    def warnings(self) -> list[str]:
        """What should make you doubt the fit or its errors, in sentences."""
        return self._table().all_warnings()

    def predict(self, xdata: Any) -> NDArray[Any]:
        """The fitted model at `xdata`."""
        return self._curve().at(self.x, xdata)

    def predict_stderr(self, xdata: Any) -> NDArray[Any]:
        """The standard error of `predict(xdata)`. For complex values, that of each part."""
        curve, steps, factor = self._curve(), self._jacobian.steps, self._uncertainty.factor
        centre = curve.at(self.x, xdata)
        spread = np.zeros((factor.shape[1], *centre.shape), np.result_type(centre, 1.0))
        for j in np.flatnonzero(factor.any(axis=1)):
            if not steps[j]:
                return np.full(centre.shape, np.nan)
            moved = self.x.copy()
            moved[j] += steps[j]
            spread += np.multiply.outer(factor[j], (curve.at(moved, xdata) - centre) / steps[j])
        stderr: NDArray[Any] = np.linalg.norm(spread.real, axis=0)
        return (
            stderr + 1j * np.linalg.norm(spread.imag, axis=0) if np.iscomplexobj(spread) else stderr
        )

    def __repr__(self) -> str:
        return self._table().as_text()

    def _repr_html_(self) -> str:
        return self._table().as_html()

    @property
    def _uncertainty(self) -> Uncertainty:
        if self._assessed is None:
            variables, is_absolute = self._variables, self._is_absolute
            self._assessed = assess(self._jacobian, self.x, self.fun, variables, is_absolute)
        return self._assessed

    def _curve(self) -> Curve:
        if self.curve is None:
            raise TypeError("least_squares has no model to predict with; essaim.fit has")
        return self.curve

    def _table(self) -> table.ParameterTable:
        missing = None if self.curve is None else self.curve.data.missing
        return table.ParameterTable(
            self,
            self._variables.names or [f"x[{j}]" for j in range(len(self.x))],
            self._uncertainty,
            self._loss,
            len(self.residuals),
            0 if missing is None else int(missing.sum()),
        )
