"""Rows that break the correlations of the rest, which fences on single features cannot see."""

import math

import numpy as np

from oddlot.detectors.core.arrays import Flags, Floats, row_sums
from oddlot.detectors.stats.whitening import Whitening

_KEPT_SHARE = 0.97  # a larger group than the remaining 3% is a kind of row, not a fault
_DEVIATIONS = 5  # of a chi-squared variable, whose deviation is √(2 features); as much again is added for narrow rows


def breaks_correlations(centred: Floats, covariance: Floats, whitening: Whitening) -> Flags:
    """Rows whose squared Mahalanobis distance far exceeds what it would be if the features were independent."""
    misfit = whitening.squared_distances(centred) - row_sums(centred**2 / np.diag(covariance))
    by_chance = _DEVIATIONS * math.sqrt(2 * centred.shape[1]) + _DEVIATIONS
    return misfit > max(float(np.quantile(misfit, _KEPT_SHARE)), by_chance)
