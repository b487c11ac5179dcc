"""How far a value lies beyond everything that training saw."""

import math
from dataclasses import dataclass

import numpy as np

from oddlot.detectors.arrays import Floats
from oddlot.detectors.encoding import Encoder
from oddlot.detectors.scorer import Points
from oddlot.detectors.stored import Stored

_DEVIATIONS = 4.0


@dataclass(frozen=True)
class Bounds(Stored):
    """In z. A margin is four deviations in original units, which a logarithm would otherwise shrink to nothing."""

    low: Floats
    high: Floats
    low_margin: Floats
    high_margin: Floats
    nats: float  # at one margin out

    @staticmethod
    def learn(encoder: Encoder, sample: Points) -> "Bounds":
        nats = math.log(encoder.rows) + 2
        moments, features = encoder.moments, encoder.features
        if encoder.baselines:
            margin = np.full(len(moments.mean), _DEVIATIONS)
            return Bounds(
                np.minimum(sample.z.min(axis=0), -3), np.maximum(sample.z.max(axis=0), 3), margin, margin, nats
            )
        edges = np.where(moments.count > 0, [moments.low, moments.high], 0.0)
        values = features.original(sample.z * moments.spread + moments.centre)
        outer = features.transformed(features.original(edges) + np.outer([-1, 1], _DEVIATIONS * values.std(axis=0)))
        low, high = np.where(moments.constant, [[-np.inf], [np.inf]], (edges - moments.centre) / moments.spread)
        low_margin, high_margin = np.maximum(np.abs(outer - edges) / moments.spread, 0.1)
        return Bounds(low, high, low_margin, high_margin, nats)

    def excess(self, z: Floats) -> Floats:
        """In margins, for each feature."""
        return np.maximum(np.maximum((z - self.high) / self.high_margin, (self.low - z) / self.low_margin), 0)

    def surprise(self, z: Floats) -> Floats:
        surprise = np.zeros(len(z))
        rows = np.flatnonzero(((z > self.high) | (z < self.low)).any(axis=1))
        surprise[rows] = self.nats * np.log2(1 + self.excess(z[rows]).max(axis=1))
        return surprise
