"""A fit to look at: the data, the curve with its band, and the residuals below."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import NDArray

from essaim.arguments import must_be
from essaim.fitting import FitResult
from essaim.fitting.curve import Curve
from essaim.plot import style

_GRID_POINTS = 500
# Standard errors on each side of the curve: about 95%.
_BAND = 2
_MOST_SERIES = 10
# Beyond this many points, markers shrink and lose their error bars.
_CROWDED = 300
_DECADES = 1e3

_Array = NDArray[Any]


def fit(result: FitResult, *, ax: Axes | None = None) -> Axes:
    """Draw the data, the fitted curve with a band of two standard errors, and the residuals.

    The residuals, data less model in units of any `sigma`, take the lower part of `ax`'s place.
    Complex data are drawn as two parts, and a table of data as a series for each row or column. If
    `xdata` is no single column of numbers, the points are drawn in order. For `least_squares`,
    which knows no data, only the residuals are drawn.

    >>> import essaim
    >>> result = essaim.fit(lambda x, slope: slope * x, [1, 2, 3], [2.1, 3.9, 6.0], [(0, 9)])
    >>> [axes.get_ylabel() for axes in essaim.plot.fit(result).figure.axes]
    ['y', 'Residual']
    """
    if not isinstance(result, FitResult):
        raise TypeError(must_be("result", "that of essaim.fit or essaim.least_squares", result))
    if not np.isfinite(result.fun):
        raise ValueError(f"there is no fit to draw: {result.message}")
    ax = style.axes_or_new(ax)
    if result.curve is None:
        _draw_residuals(ax, np.arange(len(result.residuals)), result.residuals[np.newaxis], "Index")
        return ax
    curve, data = result.curve, result.curve.data
    x, axis = _abscissa(curve)
    fitted = _in_shape(result.predict(curve.xdata), data.y.shape)
    y = data.y if data.missing is None else np.where(data.missing, np.nan, data.y)
    ys, sigmas = _series(y, axis), None
    if data.sigma is not None:
        is_shared = data.is_complex and not np.iscomplexobj(data.sigma)
        sigmas = _series(data.sigma * (1 + 1j) if is_shared else data.sigma, axis)
        sigmas = np.where(np.isnan(ys), np.nan, sigmas)
    if is_logarithmic := _spans_decades(x):
        ax.set_xscale("log")
    smooth = None if axis is None else _smooth(result, curve, x, axis, fitted, is_logarithmic)
    if smooth is None:
        order, band = np.argsort(x), _in_shape(result.predict_stderr(curve.xdata), y.shape)
        curves, errors = (_series(it.astype(y.dtype), axis)[:, order] for it in (fitted, band))
        smooth = x[order], curves, errors
    handles = _draw_series(ax, x, ys, sigmas, *smooth)
    style.label_axes(ax, "", data.name or "y")
    style.add_legend(ax, *_legend(handles, data.is_complex))

    below = _split(ax)
    misses = (ys - _series(fitted.astype(y.dtype), axis)) / (1 if sigmas is None else sigmas)
    name = getattr(curve.xdata, "name", None)
    _draw_residuals(
        below, x, misses, "Index" if axis is None else name if isinstance(name, str) else "x"
    )
    if sigmas is not None:
        below.set_ylabel("Residual / sigma", **style.AS_TYPED)
    return ax


def _in_shape(values: _Array, shape: tuple[int, ...]) -> _Array:
    return np.broadcast_to(values, shape) if values.size == 1 else np.reshape(values, shape)


def _abscissa(curve: Curve) -> tuple[_Array, int | None]:
    """What to draw the data against, and the axis of theirs along which it runs, if any."""
    shape = curve.data.y.shape
    if hasattr(curve.xdata, "__array__") and len(shape) <= 2:
        x = np.asarray(curve.xdata).squeeze()
        is_column = x.ndim == 1 and x.dtype.kind in "iufM" and len(x) in shape
        if is_column and curve.data.y.size <= _MOST_SERIES * len(x):
            return x, shape.index(len(x))
    return np.arange(curve.data.y.size), None


def _series(values: _Array, axis: int | None) -> _Array:
    """A row for each real series."""
    rows = values.reshape(1, -1) if axis is None else np.atleast_2d(np.moveaxis(values, axis, -1))
    return np.concatenate([rows.real, rows.imag]) if np.iscomplexobj(rows) else rows


def _spans_decades(x: _Array) -> bool:
    """Whether most of the points would crowd at the left of a linear axis."""
    if x.dtype.kind == "M" or not np.nanmin(x) > 0:
        return False
    return bool(np.nanmax(x) >= _DECADES * np.nanmin(x) and np.nanmedian(x) < np.nanmax(x) / 10)


def _smooth(
    result: FitResult, curve: Curve, x: _Array, axis: int, fitted: _Array, is_logarithmic: bool
) -> tuple[_Array, _Array, _Array] | None:
    """The curve and its errors between the data too, if the model can be asked for that."""
    if x.dtype.kind == "M" or np.ndim(curve.xdata) != 1 or len(x) > _GRID_POINTS:
        return None
    known = np.isfinite(x)
    spaced = np.geomspace if is_logarithmic else np.linspace
    grid = np.union1d(x[known], spaced(np.nanmin(x), np.nanmax(x), _GRID_POINTS))
    shape = (*fitted.shape[:axis], len(grid), *fitted.shape[axis + 1 :])
    try:
        with np.errstate(all="ignore"):
            values, errors = (
                _in_shape(it(grid), shape) for it in (result.predict, result.predict_stderr)
            )
    except Exception:  # A model may be written for its own data alone.
        return None
    # One that steps from point to point gives other values on another grid.
    again, before = values.take(grid.searchsorted(x[known]), axis), fitted.compress(known, axis)
    if not np.allclose(again, before, 0, 1e-3 * np.nanmax(abs(before)), equal_nan=True):
        return None
    kind = curve.data.y.dtype
    return grid, _series(values.astype(kind), axis), _series(errors.astype(kind), axis)


def _markers(index: int, count: int, ax: Axes) -> dict[str, Any]:
    look = style.line_style(index, ax)
    is_crowded = count > _CROWDED
    return {
        "linestyle": "none",
        "color": look["color"],
        "marker": "." if is_crowded else look["marker"],
        "markersize": 2.5 if is_crowded else 4,
        "markerfacecolor": look["color"] if is_crowded else "none",
        "markeredgewidth": 0 if is_crowded else 0.8,
        "rasterized": is_crowded,
    }


def _draw_series(
    ax: Axes,
    x: _Array,
    ys: _Array,
    sigmas: _Array | None,
    grid: _Array,
    curves: _Array,
    errors: _Array,
) -> list[tuple[Artist, Artist, Artist]]:
    """The points, the curve and the band of each series."""
    handles: list[tuple[Artist, Artist, Artist]] = []
    for index, (y, curve, error) in enumerate(zip(ys, curves, errors, strict=True)):
        look = _markers(index, len(x), ax)
        (points,) = ax.plot(x, y, **look)
        if sigmas is not None and len(x) <= _CROWDED:
            ax.errorbar(x, y, sigmas[index], fmt="none", ecolor=look["color"], elinewidth=0.6)
        colour = style.line_style(1, ax)["color"] if len(ys) == 1 else look["color"]
        (line,) = ax.plot(grid, curve, color=colour, linewidth=1.4, zorder=3)
        edges = curve - _BAND * error, curve + _BAND * error
        band = ax.fill_between(
            grid, *edges, color=colour, alpha=2 * style.BAND_OPACITY, linewidth=0
        )
        band.set_rasterized(look["rasterized"])
        handles.append((points, line, band))
    return handles


def _legend(
    handles: list[tuple[Artist, Artist, Artist]], is_complex: bool
) -> tuple[list[Artist], list[str]]:
    points, (_, line, band) = [handle[0] for handle in handles], handles[0]
    parts = ["real part", "imaginary part"] if is_complex else ["data"]
    count = len(points) // len(parts)
    names = [part if count == 1 else f"{part} {index}" for part in parts for index in range(count)]
    return [*points, line, band], [*names, "fit", f"± {_BAND} standard errors"]


def _split(ax: Axes) -> Axes:
    """Give the lower quarter of `ax`'s place to new axes."""
    if (place := ax.get_subplotspec()) is None:
        left, bottom, width, height = ax.get_position().bounds
        ax.set_position((left, bottom + 0.3 * height, width, 0.7 * height))
        below = ax.figure.add_axes((left, bottom, width, 0.25 * height), sharex=ax)
    else:
        rows = place.subgridspec(2, 1, height_ratios=(3, 1), hspace=0.08)
        ax.set_subplotspec(rows[0])
        below = ax.figure.add_subplot(rows[1], sharex=ax)
    ax.tick_params(labelbottom=False)
    return below


def _draw_residuals(ax: Axes, x: _Array, misses: _Array, label: str) -> None:
    style.label_axes(ax, label, "Residual")
    ax.axhline(0, color="0.5", linewidth=0.8)
    for index, series in enumerate(misses):
        ax.plot(x, series, **_markers(index, len(x), ax))
