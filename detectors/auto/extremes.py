"""Values far beyond the whole table's range, in original units.

On a log scale, or beside a product's own spread, a million looks like a small step from a thousand.
"""

import math
from dataclasses import dataclass

import numpy as np

from oddlot.detectors.auto.bounds import DEVIATIONS, TAIL_INDEX
from oddlot.detectors.core.arrays import Flags, Floats, Positions
from oddlot.detectors.core.scorer import Training
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.features.transforms import Transform

_LARGEST = 1e150


@dataclass(frozen=True)
class Extremes(Stored, tag="auto.extremes"):
    """Arrays have a column for each of `features`; `ends` are the lowest and highest transformed values."""

    features: Positions
    transforms: tuple[Transform, ...]
    ends: Floats
    middles: Floats
    margins: Floats
    nats: float  # at one margin out

    @staticmethod
    def learn(training: Training, drifting: Flags) -> "Extremes":
        """For the features that z does not show as they are, unless their level moves."""
        transformed = np.array([bool(transform) for transform in training.transforms])
        values, moments = training.sample.values, training.moments
        varies = np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
        features = np.flatnonzero((transformed | training.relative) & varies & ~drifting)
        transforms, ends = tuple(training.transforms[feature] for feature in features), np.empty((4, len(features)))
        for place, (feature, transform) in enumerate(zip(features, transforms, strict=True)):
            present = values[~np.isnan(values[:, feature]), feature]
            original = transform.invert(present)
            # The sample may hold a far group that is normal, though the moments leave it out.
            low, high = min(moments.low[feature], present.min()), max(moments.high[feature], present.max())
            ends[:, place] = low, high, np.median(original), DEVIATIONS * original.std()
        return Extremes(features, transforms, ends[:2], ends[2], ends[3], math.log(training.rows))

    def surprise(self, values: Floats) -> Floats:
        """In nats, for each of `features`: as one training row at a margin out, and on as a Pareto tail."""
        surprise = np.zeros((len(values), len(self.features)), order="F")
        for place, (feature, transform) in enumerate(zip(self.features, self.transforms, strict=True)):
            column, (low, high) = values[:, feature], self.ends[:, place]
            rows = np.flatnonzero((column < low) | (column > high))
            end = transform.invert(column[rows].clip(low, high))
            beyond = np.minimum(np.abs(transform.invert(column[rows]) - end), _LARGEST)
            reach = np.maximum(np.abs(end - self.middles[place]), self.margins[place])
            surprise[rows, place] = self.nats * np.minimum(beyond / self.margins[place], 1)
            surprise[rows, place] += TAIL_INDEX * np.log1p(beyond / reach)
        return surprise
