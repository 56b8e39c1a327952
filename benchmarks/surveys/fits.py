"""A local fit with its errors, beside SciPy's, over the forms of a model and the sizes of data."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial

import essaim
import numba
import numpy as np
from contenders import repeated
from scipy import optimize

from surveys import Row

GUESS, BOX = [2.0, 1.4, 0.3], [(0, 10), (0, 5), (-2, 2)]
NOISE = 0.05
LOSSES = ("soft_l1", "huber", "cauchy", "arctan")


def peak(t: np.ndarray, size: float, width: float, centre: float) -> np.ndarray:
    return size / (1 + ((t - centre) / width) ** 2)


def peaks(t: np.ndarray, *columns: np.ndarray) -> np.ndarray:
    return peak(t, *(column[:, np.newaxis] for column in columns))


def fit(model: object = peak, bounds: object = BOX, **arguments: object) -> np.ndarray:
    return essaim.fit(model, bounds=bounds, x0=GUESS, restarts=False, seed=1, **arguments).stderr


curve_fit = partial(optimize.curve_fit, f=peak, p0=GUESS, bounds=np.transpose(BOX))


def fits(_: Namespace) -> Iterator[Row]:
    jitted = numba.njit(peak)
    losses = {name: {"loss": name, "f_scale": NOISE} for name in LOSSES}
    # The arguments of essaim, and those of SciPy.
    cases = {
        "plain": ({}, {}),
        "no bounds": ({"bounds": None}, {"bounds": (-np.inf, np.inf)}),
        "named": ({"bounds": dict(zip(["size", "width", "centre"], BOX, strict=True))}, {}),
        "vectorised": ({"model": peaks, "vectorized": True}, {}),
        "numba": ({"model": jitted}, {"f": jitted}),
        **{name: (loss, loss) for name, loss in losses.items()},
    }
    for case, (own, theirs) in cases.items():
        for count in (73, 730, 7300, 73_000):
            t = np.linspace(-8, 8, count)
            y = peak(t, 2.4, 1.1, 0.5) + np.random.default_rng(1).normal(0, NOISE, count)
            mine = repeated(partial(fit, xdata=t, ydata=y, **own), 5)
            peer = repeated(partial(curve_fit, xdata=t, ydata=y, **theirs), 5)
            tenfold = 1 if count > 73 else None
            yield Row(case, f"{count:,} points", mine, "curve_fit", peer, True, tenfold)


def correlated(_: Namespace) -> Iterator[Row]:
    """Both sides factor the matrix, which is cubic."""
    for count in (130, 1300):
        t = np.linspace(-8, 8, count)
        sigma = NOISE**2 * np.exp(-abs(t - t[:, np.newaxis]))
        y = np.random.default_rng(1).multivariate_normal(peak(t, 2.4, 1.1, 0.5), sigma)
        mine = repeated(partial(fit, xdata=t, ydata=y, sigma=sigma))
        peer = partial(curve_fit, xdata=t, ydata=y, sigma=sigma)
        yield Row("a matrix as sigma", f"{count:,} points", mine, "curve_fit", repeated(peer), True)


def residuals(_: Namespace) -> Iterator[Row]:
    def misfit(x: np.ndarray, matrix: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        return np.tanh(matrix @ x) - wanted

    def mine(start: np.ndarray, args: tuple) -> np.ndarray:
        box, options = [(-3, 3)] * len(start), {"restarts": False, "seed": 1}
        return essaim.least_squares(misfit, box, x0=start, args=args, **options).stderr

    random = np.random.default_rng(1)
    for dim in (7, 23, 70, 230):
        matrix = random.normal(size=(900, dim)) / dim**0.5
        args = matrix, misfit(np.full(dim, 0.5), matrix, random.normal(0, 0.01, len(matrix)))
        start = np.full(dim, 0.1)
        peer = repeated(partial(optimize.least_squares, misfit, start, bounds=(-3, 3), args=args))
        run = repeated(partial(mine, start, args))
        yield Row("least_squares", f"d = {dim}", run, "SciPy", peer, is_peer=True)


SECTIONS = {"fits": fits, "correlated": correlated, "residuals": residuals}
