"""How far a row lies from the bulk of its table. Outliers that lie together vouch for each other, but not for this."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from oddlot.detectors.auto.detector import Auto
from oddlot.detectors.auto.tail_compression import TailCompression
from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.core.point_model import PointModel
from oddlot.detectors.core.scorer import Points, RarityScorer, Scorer, Training
from oddlot.detectors.features.encoding import Encoded, Encoder

_REFERENCE_ROWS, _MIN_NEIGHBOURS = 256, 3
_TIED_SHARE = 0.6  # of the rows at one value, from which a feature is a flag or mostly zero
_TIED_STEP = 1.5  # deviations that leaving that value usually adds: it is no fault by itself,
_MIN_OTHERS, _MIN_OTHERS_SHARE = 5, 0.005  # if so many rows leave it
_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class RemotenessScorer(Scorer, tag="remoteness.scorer"):
    spread: Floats
    compression: TailCompression
    weights: Floats
    reference: Floats
    neighbours: int

    @property
    def threshold(self) -> float:
        """No distance is too far by itself: that depends on the other rows."""
        return np.inf

    def score(self, points: Points) -> Floats:
        from scipy.spatial.distance import cdist

        z, scores = self.compression.apply(_coarse(points, self.spread)) * self.weights, np.empty(len(points))
        for start in range(0, len(z), _BLOCK_ROWS):
            distances = np.sort(cdist(z[start : start + _BLOCK_ROWS], self.reference, "cityblock").astype(np.float32))
            # The nearest may be the row itself.
            scores[start : start + _BLOCK_ROWS] = distances[:, 1 : 1 + self.neighbours].mean(axis=1)
        return scores


@dataclass(frozen=True)
class _NumbersModel(PointModel, tag="remoteness.model"):
    def score_encoded(self, encoded: Encoded) -> Floats:
        return self.scorer.score(encoded.points)


@dataclass(frozen=True)
class Remoteness(Auto):
    """The mean Manhattan distance to the nearest `share` of the training rows, on the numbers as `Auto` reads them."""

    table: pa.Table = field(kw_only=True)  # all rows, trained on or not, which show how each feature is tied
    share: float = field(kw_only=True)

    def model(self, encoder: Encoder, training: Training) -> PointModel:
        if not training.width:
            return _NumbersModel(encoder, RarityScorer())
        spread = training.moments.spread
        z = _coarse(training.sample, spread)
        compression = TailCompression.learn(z, training.constant)
        whole = encoder.points(encoder.with_levels(self.table))
        weights = np.array([_weight(values) for values in compression.apply(_coarse(whole, spread)).T])
        reference = compression.apply(z[:_REFERENCE_ROWS]) * weights
        neighbours = max(int(self.share * len(reference)), _MIN_NEIGHBOURS)
        return _NumbersModel(encoder, RemotenessScorer(spread, compression, weights, reference, neighbours))


def _coarse(points: Points, spread: Floats) -> Floats:
    """z in units of at least the whole table's spread: beside a tight group's own, any step would look remote."""
    return points.z * np.minimum(points.spread / spread, 1)


def _weight(values: Floats) -> float:
    steps = np.abs(values - np.quantile(values, 0.5, method="lower"))
    steps = steps[steps > 0]
    if not max(_MIN_OTHERS, _MIN_OTHERS_SHARE * len(values)) <= len(steps) < (1 - _TIED_SHARE) * len(values):
        return 1.0
    return min(_TIED_STEP / float(np.median(steps)), 1.0)
