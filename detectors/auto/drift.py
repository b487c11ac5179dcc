"""How much each feature's level moves over time."""

import numpy as np

from oddlot.detectors.core.arrays import Floats

PERIODS = 4  # few, so that each holds enough rows for a steady mean
_CHANCE_FACTOR = 3  # only variance between periods beyond this many times that of sampling counts as drift
DRIFTING = 0.25  # the share of a feature's variance that lies between periods
_HORIZON = 4.0  # a model is used well after its training window, by when a level has moved twice as far again


def drift_variance(z: Floats, times: Floats | None) -> Floats:
    """The variance to allow for drift, judged from the means of the quarters of the training window."""
    if times is None or not np.ptp(times):
        return np.zeros(z.shape[1])
    period = np.minimum((times - times.min()) / np.ptp(times) * PERIODS, PERIODS - 1).astype(int)
    parts = [part for index in range(PERIODS) if len(part := z[period == index]) > 1]
    if len(parts) < 2:
        return np.zeros(z.shape[1])
    between = np.var([part.mean(axis=0) for part in parts], axis=0, ddof=1)
    by_chance = np.mean([part.var(axis=0, ddof=1) / len(part) for part in parts], axis=0)
    return np.asarray(_HORIZON * np.maximum(between - _CHANCE_FACTOR * by_chance, 0))


def drifts(drift: Floats) -> bool:
    """Whether old rows are poor neighbours for new ones."""
    return bool(drift.max() > _HORIZON * DRIFTING)
