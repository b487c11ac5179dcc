"""The local outlier factor (Breunig et al., 2000): the density around a row's neighbours over that around the row.

It is near 1 inside a cluster, however tight or loose. Rows are standardised and sampled as for `knn`.
Copies of a row would make its density infinite, and all rows near it outliers. So a row's k-distance is at least
the distance to its k-th distinct neighbour, or half a deviation if that is less. Without copies this changes nothing.
"""

from dataclasses import dataclass

import numpy as np

from oddlot.detectors.core.arrays import Floats, Positions, row_sums
from oddlot.detectors.core.scorer import Points, Scorer, Training
from oddlot.detectors.knn import KNN, NeighbourScorer
from oddlot.detectors.stats.neighbours import nearest

WIDEST_FLOOR = 0.5  # in deviations; see above
TEXTBOOK_FACTOR = 1.5  # the cut that scikit-learn uses too


@dataclass(frozen=True)
class FactorScorer(NeighbourScorer, tag="lof.scorer"):
    radii: Floats
    densities: Floats

    @property
    def threshold(self) -> float:
        return TEXTBOOK_FACTOR

    def score(self, points: Points) -> Floats:
        distances, neighbours = self.neighbours.nearest(points.z)
        return row_sums(self.densities[neighbours]) / self.k / _density(distances, neighbours, self.radii)


@dataclass(frozen=True)
class LOF(KNN):
    k: int = 20

    def learn(self, training: Training) -> Scorer:
        reference, k = self._neighbourhood(training)
        distances, neighbours = nearest(reference, reference, min(k + 1, len(reference)))
        distances, neighbours = distances[:, -k:], neighbours[:, -k:]  # less the row itself, or a copy in its stead
        radii = distances[:, -1]
        if not distances[:, 0].all():
            radii = np.maximum(radii, _least_radii(reference, k))
        return FactorScorer(reference, k, radii, _density(distances, neighbours, radii))


def _density(distances: Floats, neighbours: Positions, radii: Floats) -> Floats:
    return int(neighbours.shape[1]) / row_sums(np.maximum(distances, radii[neighbours]))


def _least_radii(reference: Floats, k: int) -> Floats:
    distinct = np.unique(reference, axis=0)
    if len(distinct) <= k:
        return np.full(len(reference), WIDEST_FLOOR)
    return np.minimum(nearest(reference, distinct, k + 1)[0][:, -1], WIDEST_FLOOR)
