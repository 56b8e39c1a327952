"""From the Jacobian at the answer to the covariance of the parameters, and what it cannot say."""

import math
from dataclasses import dataclass

import numpy as np

from essaim._core import Slopes
from essaim.arrays import Floats
from essaim.fitting.jacobian import Jacobian
from essaim.objectives.variables import Variables

FIXED, INTEGER = "fixed", "integer"
AT_LOWER, AT_UPPER = "on its lower bound", "on its upper bound"
UNDETERMINED, POOR, NEAR_ZERO = (
    "not determined by the data",
    "poorly determined",
    "consistent with zero",
)

# With columns of length 1, differences cannot tell a singular value below this from zero.
_LEAST_SINGULAR_VALUE = 3e-7
# A parameter with this much of a direction that the data do not see is undetermined.
_LEAST_PART = 1e-4
# A limit this near, in standard errors with the other parameters held, has been reached.
_TOUCHING = 1e-3
# But it is within this share of the range, or at least this share of the value.
_WALL, _ROUNDING = 1e-6, 1e-9


@dataclass(eq=False)
class Uncertainty:
    covariance: Floats
    factor: Floats
    """F, with F F' the covariance within the directions that the data determine."""
    dof: int
    notes: list[str]
    """For each parameter, what is special about it; or ""."""
    warnings: list[str]
    variance: float = math.nan
    """That of one residual, and at least what rounding leaves in an exact fit."""


def weigh_for_loss(jacobian: Jacobian, loss: tuple[str, float]) -> None:
    """Scale the columns so that J'J is the curvature of the loss, as SciPy's `jac` is."""
    name, scale = loss
    if name == "linear" or not jacobian.residuals.size:
        return
    with np.errstate(all="ignore"):
        z = (jacobian.residuals / scale) ** 2
        # rho' + 2 z rho''
        if name == "soft_l1":
            curvature = (1 + z) ** -1.5
        elif name == "huber":
            curvature = np.where(z <= 1, 1.0, 0.0)
        elif name == "cauchy":
            curvature = (1 - z) / (1 + z) ** 2
        else:
            curvature = (1 - 3 * z**2) / (1 + z**2) ** 2
    jacobian.columns *= np.sqrt(np.fmax(curvature, np.finfo(float).eps))


def assess(
    jacobian: Jacobian, x: Floats, cost: float, variables: Variables, is_absolute: bool
) -> Uncertainty:
    """The covariance is s^2 inv(J'J), within any equality constraints."""
    free, dim, count = jacobian.varied, len(x), len(jacobian.residuals)
    ranges = list(zip(x.tolist(), variables.lower.tolist(), variables.upper.tolist(), strict=True))
    notes, warnings = [FIXED if low == high else INTEGER for _, low, high in ranges], []
    if free and all(map(math.isnan, jacobian.doubts)):
        notes = ["" if j in free else note for j, note in enumerate(notes)]
        warnings.append(
            "There are no errors: the budget had no room for a Jacobian, or the function failed."
        )
        return Uncertainty(
            np.full((dim, dim), np.nan),
            np.full((dim, 1), np.nan),
            count - len(free),
            notes,
            warnings,
        )

    # J'J loses half the digits, but differences have no more, and J is never copied.
    gram = jacobian.columns.dot(jacobian.columns.T)
    lengths = [
        math.sqrt(it) if doubt < Slopes.NOISE else 0
        for it, doubt in zip(gram.diagonal().tolist(), jacobian.doubts, strict=True)
    ]
    # A parameter that the data do not see may still be tied to one that they do.
    basis = np.zeros((dim, len(free)))
    for column, j in enumerate(free):
        basis[j, column] = 1 / lengths[j] if lengths[j] else abs(ranges[j][0]) or 1
        if not lengths[j]:
            gram[j] = gram[:, j] = 0
    axes, normals = basis, jacobian.normals
    if len(jacobian.constraints):
        normals = np.nan_to_num(normals, posinf=0, neginf=0)
        is_equality = np.array([sense == "equality" for sense in jacobian.senses])
        basis = basis @ _null_space(normals[:, is_equality].T @ basis)
    noise = [it if Slopes.AGREEMENT < it < Slopes.NOISE else 0 for it in jacobian.doubts]
    seen, unseen = _split(gram, basis, axes, noise)

    dof = count - basis.shape[1]
    scatter = 1.0 if is_absolute else math.sqrt(cost / dof) if dof > 0 else math.nan
    factor = scatter * seen
    if math.isnan(scatter):
        unseen, scatter = [True] * dim, 0
        warnings.append("There are no more data than parameters, so nothing shows their noise.")
    covariance = factor.dot(factor.T) if scatter else np.zeros((dim, dim))
    variances, reaches, size = covariance.diagonal().tolist(), [0.0] * dim, 0.0
    for j in free:
        value, low, high = ranges[j]
        size = max(size, lengths[j] * abs(value))
        reaches[j] = (
            min(_TOUCHING * scatter / lengths[j], _WALL * (high - low)) if lengths[j] else 0
        )
        notes[j] = _note(
            value, low, high, reaches[j], math.inf if unseen[j] else variances[j] ** 0.5
        )
    for j, note in enumerate(notes):
        if note in (INTEGER, AT_LOWER, AT_UPPER, UNDETERMINED):
            covariance[j] = covariance[:, j] = np.nan
            covariance[j, j] = np.nan if note == INTEGER else np.inf
    if len(jacobian.constraints):
        slack = abs(normals).T @ np.maximum(reaches, _ROUNDING * abs(x))
        if (~is_equality & (jacobian.constraints >= -slack)).any():
            warnings.append("An inequality constraint is active. The errors are those without it.")
    if max(noise) > 10 * Slopes.AGREEMENT:
        warnings.append("The function is noisy or has kinks, so the errors are rough.")
    rounding = _ROUNDING * size
    return Uncertainty(covariance, factor, dof, notes, warnings, max(scatter, rounding) ** 2)


def _null_space(normals: Floats) -> Floats:
    """Orthonormal columns that are perpendicular to each row."""
    lengths = np.linalg.norm(normals, axis=1)
    if not lengths.any():
        return np.eye(normals.shape[1])
    _, values, directions = np.linalg.svd(normals[lengths > 0] / lengths[lengths > 0, np.newaxis])
    return directions[(values > _LEAST_SINGULAR_VALUE).sum() :].T


def _split(
    gram: Floats, basis: Floats, axes: Floats, noise: list[float]
) -> tuple[Floats, list[bool]]:
    """The directions that the data see, each over its singular value, and who is in the others.

    In the units of the free variables' `axes`, the columns of J and of `basis` have length 1.
    """
    squares, vectors = np.linalg.eigh(basis.T.dot(gram).dot(basis))
    directions = basis.dot(vectors)
    if not any(noise) and (not len(squares) or squares[0] > _LEAST_SINGULAR_VALUE**2):
        return directions / np.sqrt(squares), [False] * len(basis)
    units = axes.sum(axis=1, keepdims=True)
    values, parts = np.sqrt(abs(squares)), abs(directions) / np.where(units == 0, 1, units)
    floor = np.linalg.norm(parts.T * noise, axis=1) / 2
    is_seen = values > np.maximum(_LEAST_SINGULAR_VALUE, floor)
    least_part = np.clip(3 * values[~is_seen], _LEAST_PART, 0.1)
    unseen: list[bool] = np.ravel((parts[:, ~is_seen] > least_part).any(axis=1)).tolist()
    return directions[:, is_seen] / values[is_seen], unseen


def _note(x: float, low: float, high: float, reach: float, stderr: float) -> str:
    if stderr == np.inf:
        return UNDETERMINED
    if x - low <= reach:
        return AT_LOWER
    if high - x <= reach:
        return AT_UPPER
    has_one_sign = low >= 0 or high <= 0
    if stderr > (high - low) / 4 or (has_one_sign and stderr > abs(x) / 2):
        return POOR
    return NEAR_ZERO if stderr > abs(x) else ""
