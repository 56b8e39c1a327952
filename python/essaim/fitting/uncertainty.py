"""From the Jacobian at the answer to the covariance of the parameters, and what it cannot say."""

from dataclasses import dataclass

import numpy as np

from essaim.arrays import Floats
from essaim.fitting.jacobian import AGREEMENT, Jacobian, varied
from essaim.objectives.variables import Variables

FIXED, INTEGER = "fixed", "integer"
AT_LOWER, AT_UPPER = "on its lower bound", "on its upper bound"
UNDETERMINED, POOR, NEAR_ZERO = (
    "not determined by the data",
    "poorly determined",
    "consistent with zero",
)

# With columns of length 1, differences cannot tell a singular value below this from zero.
_LEAST_SINGULAR_VALUE = 1e-7
# A parameter with this much of a direction that the data do not see is undetermined.
_LEAST_PART = 1e-4
# A column whose two slopes differ by this share is noise.
_NOISE = 0.5
# A limit this near, in standard errors with the other parameters held, has been reached.
_TOUCHING = 1e-3
_ROWS_AT_ONCE = 2**15


@dataclass(eq=False)
class Uncertainty:
    covariance: Floats
    factor: Floats
    """F, with F F' the covariance within the directions that the data determine."""
    dof: int
    notes: list[str]
    """For each parameter, what is special about it; or ""."""
    warnings: list[str]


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
    free, dim = np.array(varied(variables), int), len(x)
    notes = [
        FIXED if low == high else INTEGER
        for low, high in zip(variables.lower, variables.upper, strict=True)
    ]
    covariance, warnings = np.zeros((dim, dim)), []
    for j, note in enumerate(notes):
        if j in free:
            notes[j] = ""
        elif note == INTEGER:
            covariance[j] = covariance[:, j] = np.nan
    if len(free) and np.isnan(jacobian.doubts[free]).all():
        covariance[np.ix_(free, free)] = np.nan
        warnings.append(
            "There are no errors: the budget had no room for a Jacobian, or the function failed."
        )
        return Uncertainty(
            covariance,
            np.full((dim, 1), np.nan),
            len(jacobian.residuals) - len(free),
            notes,
            warnings,
        )

    lengths = np.sqrt(np.einsum("ij,ij->i", jacobian.columns, jacobian.columns))
    is_seen = (jacobian.doubts < _NOISE) & (lengths > 0)
    is_equality = np.array([sense == "equality" for sense in jacobian.senses], bool)
    normals = np.nan_to_num(jacobian.normals[free], posinf=0, neginf=0)
    # A parameter that the data do not see may still be tied to one that they do.
    scales = np.where(is_seen, lengths, 1 / np.where(x == 0, 1, abs(x)))[free]
    tangents = _null_space((normals[:, is_equality] / scales[:, np.newaxis]).T)
    triangle = _triangle(jacobian.columns)[:, free] * is_seen[free] / scales
    doubts = np.where(is_seen & (jacobian.doubts > AGREEMENT), jacobian.doubts, 0)[free]
    seen, unseen = _split(triangle, tangents, doubts)

    dof = len(jacobian.residuals) - tangents.shape[1]
    variance = 1.0 if is_absolute else cost / dof if dof > 0 else np.nan
    factor = np.zeros((dim, seen.shape[1]))
    factor[free] = np.sqrt(variance) * seen / scales[:, np.newaxis]
    covariance += factor @ factor.T
    if np.isnan(variance):
        warnings.append("There are no more data than parameters, so nothing shows their noise.")
    with np.errstate(all="ignore"):
        reach = _TOUCHING * np.where(is_seen, np.sqrt(np.nan_to_num(variance)) / lengths, 0)
    reach = np.minimum(reach, 1e-6 * (variables.upper - variables.lower))
    for j, is_unseen in zip(free, unseen | np.isnan(variance), strict=True):
        notes[j] = _note(
            x[j],
            variables.lower[j],
            variables.upper[j],
            reach[j],
            np.inf if is_unseen else covariance[j, j] ** 0.5,
        )
        if notes[j] in (AT_LOWER, AT_UPPER, UNDETERMINED):
            covariance[j] = covariance[:, j] = np.nan
            covariance[j, j] = np.inf
    slack = abs(normals).T @ np.maximum(reach, 1e-9 * abs(x))[free]
    if (~is_equality & (jacobian.constraints >= -slack)).any():
        warnings.append("An inequality constraint is active. The errors are those without it.")
    if doubts.max(initial=0) > 10 * AGREEMENT:
        warnings.append("The function is noisy or has kinks, so the errors are rough.")
    return Uncertainty(covariance, factor, dof, notes, warnings)


def _triangle(columns: Floats) -> Floats:
    """R of J = QR, a block of rows at a time, so that J is never copied whole."""
    triangle = np.zeros((len(columns), len(columns)))
    for start in range(0, columns.shape[1], _ROWS_AT_ONCE):
        block = np.concatenate([triangle, columns[:, start : start + _ROWS_AT_ONCE].T])
        triangle = np.asarray(np.linalg.qr(block, mode="r"))
    return triangle


def _null_space(normals: Floats) -> Floats:
    """Orthonormal columns that are perpendicular to each row."""
    lengths = np.linalg.norm(normals, axis=1)
    if not lengths.any():
        return np.eye(normals.shape[1])
    _, values, directions = np.linalg.svd(normals[lengths > 0] / lengths[lengths > 0, np.newaxis])
    return directions[(values > _LEAST_SINGULAR_VALUE).sum() :].T


def _split(triangle: Floats, tangents: Floats, doubts: Floats) -> tuple[Floats, Floats]:
    """The directions that the data see, each over its singular value, and who is in the others."""
    _, values, directions = np.linalg.svd(triangle @ tangents, full_matrices=False)
    directions = tangents @ directions.T
    noise = np.linalg.norm(directions * doubts[:, np.newaxis], axis=0) / 2
    is_seen = values > np.maximum(_LEAST_SINGULAR_VALUE, noise)
    least_part = np.clip(3 * values[~is_seen], _LEAST_PART, 0.1)
    return directions[:, is_seen] / values[is_seen], (
        abs(directions[:, ~is_seen]) > least_part
    ).any(axis=1)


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
