"""A mean and covariance that outliers cannot drag: the reweighted minimum covariance determinant.

The search is the concentration step of Rousseeuw and Van Driessen (1999), begun from a few fixed starts in the
manner of Hubert, Rousseeuw and Verdonck (2012), so it draws no random numbers.
"""

import numpy as np
from numpy.typing import NDArray

from oddlot.detectors.core.arrays import Floats

KEPT_SHARE = 0.975  # the cut of the reweighting step, as in those papers
RIDGE = 1e-9  # the least variance, so that collinear columns do not divide by zero
MAX_STEPS = 30
_USUAL_SHARE, _CLIP = 0.8, 2.5  # so many times this quantile of the sizes is 3.2 deviations of a Gaussian


def robust_moments(values: Floats) -> tuple[Floats, Floats]:
    """Mean (features,) and covariance (features, features) of the bulk of `values` (rows, features; finite).

    Constant or collinear columns give a singular covariance, as they do classically. A column of mostly tied
    values has no say in which rows are outliers: the search would collapse onto the ties.
    """
    standard = _standardise(values[:, _spread_out(values)])
    if standard.shape[1] == 0:
        return _moments(values)
    distances, freedom = _distances_from_core(standard)
    kept = distances <= np.median(distances) * _chi2(KEPT_SHARE, freedom) / _chi2(0.5, freedom)
    mean, covariance = _moments(values[kept])
    return mean, covariance * _trimming_correction(freedom)


def robust_spread(deviations: Floats) -> float:
    """The root mean square of `deviations`, with outliers drawn in. It is 0 only if they all are."""
    sizes = np.abs(deviations)
    if not sizes.any():
        return 0.0
    usual = np.quantile(sizes, _USUAL_SHARE) or np.median(sizes[sizes > 0])
    return float(np.sqrt(np.mean(np.minimum(sizes, _CLIP * usual) ** 2)))


def _spread_out(values: Floats) -> NDArray[np.bool_]:
    ordered = np.sort(values, axis=0)
    run = max(len(values) // 3, 2)
    return np.asarray((ordered[run:] != ordered[:-run]).all(axis=0) & (len(values) > run))


def _standardise(values: Floats) -> Floats:
    centred = values - np.median(values, axis=0)
    with np.errstate(over="ignore"):
        return np.asarray(np.clip(centred / np.median(np.abs(centred), axis=0), -1e50, 1e50))


def _distances_from_core(standard: Floats) -> tuple[Floats, int]:
    """Squared distances from the tightest half of the rows, and the number of directions that half spans."""
    count, width = standard.shape
    lengths = np.einsum("ij,ij->i", standard, standard)
    if count <= 3 * width:  # half of the rows cannot pin down a covariance
        return lengths, width
    signs = standard / np.sqrt(np.maximum(lengths, RIDGE))[:, None]
    starts = [lengths, _distances_along_axes(standard, signs), _distances_along_axes(standard, np.tanh(standard))]
    distances, _ = min((_concentrate(standard, start, steps=2) for start in starts), key=lambda found: found[1])
    distances, _ = _concentrate(standard, distances, MAX_STEPS)
    core = standard[distances <= np.median(distances)]
    return distances, max(1, int(np.linalg.matrix_rank(_moments(core)[1], tol=RIDGE, hermitian=True)))


def _distances_along_axes(standard: Floats, bounded: Floats) -> Floats:
    """Robust distances along the principal axes of a bounded image of the rows."""
    turned = standard @ np.linalg.eigh(bounded.T @ bounded)[1]
    turned -= np.median(turned, axis=0)
    return np.asarray((turned**2 / (np.median(turned**2, axis=0) + RIDGE)).sum(axis=1))


def _concentrate(standard: Floats, distances: Floats, steps: int) -> tuple[Floats, float]:
    """Refit on the nearest half until its log determinant, which is returned too, stops falling."""
    half = (sum(standard.shape) + 1) // 2
    volume = np.inf
    for _ in range(steps):
        mean, covariance = _moments(standard[distances <= np.partition(distances, half - 1)[half - 1]])
        variances, axes = np.linalg.eigh(covariance)
        variances = np.maximum(variances, RIDGE)
        whitened = (standard - mean) @ (axes / np.sqrt(variances))
        distances = np.einsum("ij,ij->i", whitened, whitened)
        previous, volume = volume, float(np.log(variances).sum())
        if previous - volume < 1e-4:
            break
    return distances, volume


def _moments(values: Floats) -> tuple[Floats, Floats]:
    shifted = values - values[0]  # so that a constant column has a variance of exactly zero
    offset = shifted.mean(axis=0)
    shifted -= offset
    return values[0] + offset, shifted.T @ shifted / len(values)


def _chi2(probability: float, freedom: int) -> float:
    from scipy.special import chdtri

    return float(chdtri(freedom, 1 - probability))


def _trimming_correction(freedom: int) -> float:
    """Undoes the variance that Gaussian data lose when their farthest rows are cut."""
    from scipy.special import chdtr

    return KEPT_SHARE / float(chdtr(freedom + 2, _chi2(KEPT_SHARE, freedom)))
