"""Transforms under which a metric's errors are about equally large at any level, and their sampling errors."""

import numpy as np

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.metrics.metric import Scale

# Counts vary as Poisson counts do below about this many rows, and in proportion to their size above.
COUNT_KNEE = 25


def forward(scale: Scale, values: Floats, units: Floats) -> Floats:
    if scale is Scale.COUNT:
        return 2 * np.arcsinh(np.sqrt(values / COUNT_KNEE))  # Anscombe's transform for the negative binomial
    if scale is Scale.SHARE:
        return np.asarray(np.arcsin(np.sqrt(values.clip(0, 1))))
    if scale is Scale.EXTREME:
        distances = np.abs(values - units)
        return np.log(np.where(distances > 0, distances, np.nan))
    return np.log(values) if scale is Scale.RATIO else values


def backward(scale: Scale, values: Floats) -> Floats:
    """For an extreme, this gives the distance from the median."""
    if scale is Scale.COUNT:
        return np.asarray(COUNT_KNEE * np.square(np.sinh(values.clip(0, 100) / 2)))
    if scale is Scale.SHARE:
        return np.where(values >= np.pi / 2, 1, np.square(np.sin(values.clip(min=0))))
    return np.exp(values.clip(max=700)) if scale in (Scale.EXTREME, Scale.RATIO) else values


def sampling_error(scale: Scale, sizes: Floats) -> Floats:
    """For a level, in units of the column's spread."""
    if scale is Scale.COUNT:
        return 1 / np.sqrt(sizes + COUNT_KNEE)
    return (0.5 if scale is Scale.SHARE else 1) / np.sqrt(sizes)
