"""Read the data of a fit, in the forms that users have them."""

import reprlib
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from essaim.arrays import Floats
from essaim.fitting.whitener import Whitener
from essaim.objectives.residuals import Residuals

Mask = NDArray[np.bool_]


@dataclass(eq=False)
class Data:
    y: NDArray[Any]
    """Real or complex, in the user's shape, and NaN where it is missing."""
    sigma: NDArray[Any] | None
    """In the shape of `y`."""
    missing: Mask | None
    """None if no value is."""
    whitener: Whitener | None
    """For correlated errors, of the values present."""
    blind: Mask | None
    """The values present whose `xdata` is NaN; None if there are none."""
    name: str
    """That of a pandas column, or ""."""

    @property
    def is_complex(self) -> bool:
        return self.y.dtype.kind == "c"

    def residuals(
        self, model: Any, loss: tuple[str, float], by_position: bool, vectorized: bool
    ) -> Residuals:
        """The objective of the fit."""
        y = _flat_floats(self.y)
        weights = np.empty(0) if self.sigma is None and self.missing is None else np.ones(len(y))
        if self.sigma is not None:
            sigma = self.sigma.ravel()
            is_shared = self.is_complex and sigma.dtype.kind != "c"
            with np.errstate(divide="ignore"):
                weights /= sigma.repeat(2) if is_shared else _flat_floats(sigma)
        if self.missing is not None:
            weights.reshape(self.y.size, -1)[self.missing.ravel()] = 0
        direct = Residuals(model, loss, y, weights, self.y.shape, self.is_complex, by_position)
        if self.whitener is None and self.blind is None:
            return direct
        return Residuals(_ThroughPython(direct, self, vectorized), loss, by_position=by_position)

    def present(self) -> Mask | None:
        """Which residuals belong to values that are present; None if all of them do."""
        if self.missing is None or self.whitener is not None or self.blind is not None:
            return None
        return ~self.missing.ravel().repeat(1 + self.is_complex)

    def of_values(self, flags: Mask) -> Mask:
        """Flags of the residuals as flags of the values, in the shape of `y`."""
        found = flags.reshape(-1, 1 + self.is_complex).any(axis=1)
        if self.missing is None or np.size(found) == self.y.size:
            return np.reshape(found, self.y.shape)
        values = np.zeros(self.y.shape, bool)
        values[~self.missing] = found
        return values


@dataclass(eq=False)
class _ThroughPython:
    """The residuals of the values present, where they take more than a weight each."""

    direct: Residuals
    data: Data
    vectorized: bool

    def __call__(self, /, *args: Any, **params: Any) -> Floats:
        data, returned = self.data, self.direct.function(*args, **params)
        count = len([*args, *params.values()][-1]) if self.vectorized else None
        parts = 1 + data.is_complex
        values = self.direct.convert(returned, count).reshape(-1, data.y.size, parts)
        if data.blind is not None:
            failed = np.asarray(np.isnan(values).any(axis=(0, 2)))
            if failed[data.blind.ravel()].all():
                raise ValueError(
                    f"xdata is NaN at {first_index(data.blind)}, and so is the model. "
                    "To leave that point out, make ydata NaN there too"
                )
        kept = slice(None) if data.missing is None else ~data.missing.ravel()
        residuals: Floats = (values - self.direct.data.reshape(-1, parts))[:, kept]
        if data.whitener is not None:
            return data.whitener(residuals)
        weights = self.direct.weights
        return residuals * weights.reshape(-1, parts)[kept] if weights.size else residuals


def read_xdata(xdata: Any, model: object) -> Any:
    """Numbers in lists become an array, as does a column for a numba function, which needs one."""
    is_column = hasattr(model, "py_func") and hasattr(xdata, "to_numpy")
    return _as_floats(xdata) if is_column or _holds_only_numbers(xdata) else xdata


def _as_floats(xdata: Any) -> Any:
    try:
        return np.array(xdata, np.float64)
    except (TypeError, ValueError):
        return xdata


def _holds_only_numbers(items: Any) -> bool:
    if not isinstance(items, list | tuple | range) or not items:
        return False
    return isinstance(items[0], Real) or _holds_only_numbers(items[0])


def read_data(xdata: Any, ydata: Any, sigma: Any) -> Data:
    y = _numbers("ydata", ydata)
    missing = None
    if np.count_nonzero(np.isfinite(y)) < y.size:
        if np.isinf(y).any():
            raise ValueError(
                f"ydata is infinite at {first_index(np.isinf(y))}; NaN leaves a point out"
            )
        missing = np.isnan(y)
    masked, blind = _gaps_of(xdata, y.shape)
    if masked is not None:
        missing = masked if missing is None else missing | masked
    deviations = whitener = None
    if sigma is not None:
        errors = _numbers("sigma", sigma)
        if y.ndim == 1 and errors.shape == (y.size, y.size) and y.size > 1:
            whitener = Whitener(errors if missing is None else errors[~missing][:, ~missing])
            deviations = np.sqrt(np.abs(errors.diagonal()))
        else:
            deviations = _deviations(errors, y)
            # A value with no stated error cannot be weighed, and an infinite error weighs nothing.
            unweighed = (
                np.ma.getmaskarray(sigma) if np.ma.isMaskedArray(sigma) else np.isinf(errors)
            )
            if unweighed.any():
                missing = np.broadcast_to(unweighed, y.shape) | (missing is not None and missing)
            _check_positive(deviations, missing)
    if not y.size or (missing is not None and missing.all()):
        raise ValueError("ydata has no values to fit: it is empty, or all NaN or masked")
    if blind is not None and missing is not None:
        blind = blind & ~missing
    blind = blind if blind is not None and blind.any() else None
    name = getattr(ydata, "name", None)
    return Data(y, deviations, missing, whitener, blind, name if isinstance(name, str) else "")


def _numbers(name: str, given: Any) -> NDArray[Any]:
    """A new array of floats or complex numbers, which is NaN for None and masked values."""
    try:
        array = np.asanyarray(given)
        if array.dtype.kind not in "biufcO":
            raise TypeError
        array = array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, order="C")
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be an array of numbers, {_culprit(given)}") from None
    return array if type(array) is np.ndarray else np.asarray(np.ma.filled(array, np.nan))


def _culprit(given: Any) -> str:
    """The first cell that is no number, such as a spreadsheet's "n.d.", or else the whole."""
    with suppress(ValueError):
        cells = np.asarray(given, object)
        for place, cell in enumerate(cells.flat if cells.ndim else ()):
            try:
                float(np.nan if cell is None else cell)
            except (TypeError, ValueError):
                where = first_index(np.arange(cells.size).reshape(cells.shape) == place)
                return f"but has {reprlib.repr(cell)} at {where}; NaN leaves a point out"
    return f"not {reprlib.repr(given)}"


def _gaps_of(xdata: Any, shape: tuple[int, ...]) -> tuple[Mask | None, Mask | None]:
    """The values whose `xdata` is masked, and those where it is NaN, if it lines up with them."""
    if not hasattr(xdata, "__array__"):
        return None, None
    x = np.asanyarray(xdata)
    masked = _aligned(np.ma.getmaskarray(x), shape) if type(x) is not np.ndarray else None
    if x.dtype.kind not in "fc" or not np.count_nonzero(is_nan := np.isnan(np.asarray(x))):
        return masked, None
    return masked, _aligned(is_nan, shape)


def _aligned(flags: Mask, shape: tuple[int, ...]) -> Mask | None:
    """Flags of `xdata` for each value. Several predictors may lie along the first or last axis."""
    if flags.shape != shape and flags.shape[1:] == shape:
        flags = np.asarray(flags.any(axis=0))
    elif flags.shape != shape and flags.shape[:-1] == shape:
        flags = np.asarray(flags.any(axis=-1))
    return flags if flags.shape == shape and flags.any() else None


def _deviations(errors: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
    if errors.dtype.kind == "c" and y.dtype.kind != "c":
        raise TypeError("sigma is complex, but ydata is real")
    try:
        return np.broadcast_to(errors, y.shape)
    except ValueError:
        raise ValueError(f"sigma has shape {errors.shape}, but ydata has {y.shape}") from None


def _check_positive(deviations: NDArray[Any], missing: Mask | None) -> None:
    wrong = ~(deviations.real > 0)
    if deviations.dtype.kind == "c":
        wrong |= ~(deviations.imag > 0)
    if missing is not None:
        wrong &= ~missing
    if wrong.any():
        raise ValueError(
            f"sigma must be above zero, but is {deviations[wrong][0]} at {first_index(wrong)}. "
            "Give that point an error, or make ydata NaN there to leave it out"
        )


def _flat_floats(array: NDArray[Any]) -> Floats:
    return np.ascontiguousarray(array).ravel().view(np.float64)


def first_index(flags: Mask) -> str:
    index = np.argwhere(np.atleast_1d(flags))[0].tolist()
    return f"index {index[0] if len(index) == 1 else tuple(index)}"
