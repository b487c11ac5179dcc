"""The distance to the k-th nearest training row (Ramaswamy, Rastogi and Shim, 2000), in standard deviations.

Neighbours are exact, among a deterministic sample of `reference_rows` training rows. Copies of a row count as
neighbours, so a value that is common scores zero. A missing value stands at its feature's mean.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.core.point import PointDetector
from oddlot.detectors.core.scorer import Points, Scorer, Training
from oddlot.detectors.errors import SettingError
from oddlot.detectors.stats.neighbours import Neighbours, nearest

_THRESHOLD_ROWS = 1024  # enough for a 99th percentile, at a fraction of the cost of all


@dataclass(frozen=True)
class NeighbourScorer(Scorer, tag="knn.scorer"):
    reference: Floats
    k: int

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self.reference, self.k)

    @cached_property
    def threshold(self) -> float:
        """Half as far again past the median as the 99th percentile of training rows, each left out in turn."""
        distances = nearest(self.reference[:_THRESHOLD_ROWS], self.reference, min(self.k + 1, len(self.reference)))[0][
            :, -1
        ]
        middle, high = np.quantile(distances, [0.5, 0.99])
        return max(float(high + (high - middle) / 2), 1e-3)

    def score(self, points: Points) -> Floats:
        return self.neighbours.nearest(points.z)[0][:, -1]

    def shares(self, points: Points) -> Floats:
        _, neighbours = self.neighbours.nearest(points.z)
        return sum(((points.z - self.reference[rows]) ** 2 for rows in neighbours.T), np.zeros(points.z.shape))


@dataclass(frozen=True)
class KNN(PointDetector):
    k: int = 5
    reference_rows: int = 4096

    def check(self) -> None:
        super().check()
        if self.k < 1:
            raise SettingError("k", f"k must be at least 1, not {self.k}.")
        if self.reference_rows <= self.k:
            raise SettingError("reference_rows", f"reference_rows must be more than k, which is {self.k}.")

    @property
    def sample_rows(self) -> int:
        return self.reference_rows

    def learn(self, training: Training) -> Scorer:
        return NeighbourScorer(*self._neighbourhood(training))

    def _neighbourhood(self, training: Training) -> tuple[Floats, int]:
        reference = np.ascontiguousarray(training.sample.z[: self.reference_rows])
        return reference, max(min(self.k, len(reference) - 1), 1)
