"""Classical tests for outliers in one sample: Grubbs' test and Rosner's generalised ESD.

Both assume that the rest of the sample is Gaussian. Values that are not finite take no part.
"""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oddlot.detectors.errors import DetectorError

Side = Literal["both", "upper", "lower"]


@dataclass(frozen=True)
class Suspect:
    """The most extreme row of a sample, and whether it is too extreme for a sample of that size."""

    position: int
    statistic: float
    critical_value: float

    @property
    def is_outlier(self) -> bool:
        return self.statistic > self.critical_value


@dataclass(frozen=True)
class Outliers:
    """Positions of the outliers, most extreme first, and the suspect that was removed at each step."""

    positions: tuple[int, ...]
    steps: tuple[Suspect, ...]


def grubbs_test(sample: ArrayLike, alpha: float = 0.05, side: Side = "both") -> Suspect:
    """Test the most extreme value by G = |x − mean| / s, or, given several columns, row by Mahalanobis distance.

    >>> grubbs_test([5.1, 4.9, 5.0, 5.2, 9.0]).is_outlier
    True
    """
    return generalised_esd(sample, 1, alpha, side).steps[0]


def generalised_esd(sample: ArrayLike, max_outliers: int = 10, alpha: float = 0.05, side: Side = "both") -> Outliers:
    """Remove up to `max_outliers` suspects in turn; all up to the last significant one are outliers.

    Looking past a step that is not significant finds outliers that mask each other from repeated Grubbs tests.
    """
    rows = np.asarray(sample, dtype=np.float64)
    rows = rows[:, None] if rows.ndim == 1 else rows
    if rows.ndim != 2 or max_outliers < 1:
        raise DetectorError("the test takes a list of values or a table of rows, and max_outliers of at least 1")
    left = np.flatnonzero(np.isfinite(rows).all(axis=1))
    spare = len(left) - rows.shape[1] - 1
    if spare < 1:
        raise DetectorError(f"the test needs at least {rows.shape[1] + 2} finite rows, not {len(left)}")
    steps = []
    for _ in range(min(max_outliers, spare, len(left) // 2)):
        distances, dimensions = _studentised(rows[left], side)
        worst = int(distances.argmax())
        limit = critical_value(len(left), alpha, side, dimensions)
        steps.append(Suspect(int(left[worst]), float(distances[worst]), limit))
        left = np.delete(left, worst)
    found = max((number for number, step in enumerate(steps, 1) if step.is_outlier), default=0)
    return Outliers(tuple(step.position for step in steps[:found]), tuple(steps))


def critical_value(count: int, alpha: float = 0.05, side: Side = "both", dimensions: int = 1) -> float:
    """The G that the most extreme of `count` Gaussian rows passes with probability `alpha`.

    n G² / (n − 1)² follows a beta distribution (Wilks, 1963). In one dimension this is the usual
    (n − 1) / √n · √(t² / (n − 2 + t²)), where t cuts alpha / 2n from Student's t on n − 2 degrees of freedom.
    """
    from scipy.special import betainccinv

    if not 0 < alpha < 1 or side not in get_args(Side):
        raise DetectorError("alpha must lie between 0 and 1, and side must be both, upper or lower")
    tail = (alpha if side == "both" else 2 * alpha) / count
    return (count - 1) * math.sqrt(betainccinv(dimensions / 2, (count - dimensions - 1) / 2, tail) / count)


def _studentised(rows: NDArray[np.float64], side: Side) -> tuple[NDArray[np.float64], int]:
    """Each row's distance from the mean in sample deviations, and the number of directions that the rows span."""
    if side != "both" and rows.shape[1] > 1:
        raise DetectorError("a one-sided test takes one column")
    centred = rows - rows[0]  # so that a constant column is exactly zero
    centred -= centred.mean(axis=0)
    sizes = np.abs(centred).max(axis=0)
    if not sizes.any():
        return np.zeros(len(rows)), 1
    directions, strengths, _ = np.linalg.svd(centred[:, sizes > 0] / sizes[sizes > 0], full_matrices=False)
    spanned = directions[:, strengths > 1e-10 * strengths[0]]
    distances = np.linalg.norm(spanned, axis=1) * math.sqrt(len(rows) - 1)
    if side != "both":
        distances *= np.sign(centred[:, 0] if side == "upper" else -centred[:, 0])
    return distances, spanned.shape[1]
