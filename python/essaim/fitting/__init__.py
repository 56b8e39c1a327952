"""Least squares: fit a model to data, and say how far to trust the parameters."""

from essaim.fitting.result import FitResult
from essaim.fitting.solvers import fit, least_squares

__all__ = ["FitResult", "fit", "least_squares"]
