"""The unsupervised score: how unlike the training rows a row is, in nats (about -log of the chance of such a row).

It blends the Mahalanobis distance with the distance to neighbouring training rows, and is never less than the
surprise of a value beyond the training range.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from oddlot.detectors.auto.bounds import Bounds
from oddlot.detectors.auto.drift import drift_variance, drifts
from oddlot.detectors.auto.prototypes import Prototypes, looks_gaussian
from oddlot.detectors.auto.tail_compression import TailCompression
from oddlot.detectors.core.arrays import Floats, ratio, row_sums
from oddlot.detectors.core.scorer import RARE, Points, Scorer, Training
from oddlot.detectors.features.trimming.correlations import breaks_correlations
from oddlot.detectors.stats.whitening import Whitening
from oddlot.detectors.thresholds.tail import Tail, broad_tail
from oddlot.detectors.thresholds.validation_scores import Ranking

CALIBRATION_ROWS = 2048  # training rows whose distances turn a distance into nats; about 200 fall in the tail
_GLOBAL_WEIGHT = 0.25  # of the Mahalanobis distance beside that to neighbours, which sees local structure too
_UNIT_QUANTILE = 0.9  # each distance is divided by this quantile of it, so that they can be added
_PRIOR_SHAPE = 0.5  # the heavy tail that is assumed of very few rows, fading out by `_ROWS_TO_SHOW_A_TAIL`
_ROWS_TO_SHOW_A_TAIL = 50
_MIN_TAIL_SCALE = 0.02  # in those units: tied distances must not make every small step look rare
_RIDGE = 1e-3  # added to each variance, so that the covariance has an inverse
_SMALL_SAMPLE_RIDGE = 0.1  # added too, times features / rows, as few rows understate the smallest variances
_BLAMED_EXCESS = 0.5  # margins beyond the training range from which a feature takes a share of the score


@dataclass(frozen=True)
class Measures:
    """`z` is tail-compressed, gaps filled. `distances` are squared, Mahalanobis first; one row in ten exceeds 1."""

    z: Floats
    distances: Floats
    residuals: Floats | None
    excess: Floats
    excess_nats: Floats

    @property
    def blend(self) -> Floats:
        if self.residuals is None:
            return self.distances[:, 0]
        return _GLOBAL_WEIGHT * self.distances[:, 0] + self.distances[:, 1]


@dataclass(frozen=True)
class Novelty(Scorer, tag="auto.novelty"):
    compression: TailCompression
    whitening: Whitening
    prototypes: Prototypes | None
    bounds: Bounds
    units: Floats
    tail: Tail

    @staticmethod
    def learn(training: Training, trim: bool) -> "Novelty":
        sample = training.sample
        compression = TailCompression.learn(sample.z, training.moments.constant)
        z = compression.apply(sample.z)
        drift = drift_variance(z, training.times)
        whitening = _whitening(z, drift, trim)
        centred = whitening.completed(replace(sample, z=z))
        prototypes = None
        if not drifts(drift) and not looks_gaussian(centred @ whitening.matrix):
            half = whitening.matrix / np.sqrt(np.linalg.norm(whitening.matrix, axis=0))
            prototypes = Prototypes.learn(centred, half)
        novelty = Novelty(
            compression, whitening, prototypes, Bounds.learn(training, drift), np.ones(1), Tail(1, 1, 0, 1, 1)
        )
        return novelty._calibrated(sample.take(slice(-CALIBRATION_ROWS, None)))

    def _calibrated(self, sample: Points) -> "Novelty":
        measures = self.measure(sample)
        units = np.maximum(
            np.quantile(measures.distances, _UNIT_QUANTILE, axis=0), measures.distances.mean(axis=0) / 100
        )
        units = np.where(units > 0, units, 1.0)
        blend = replace(measures, distances=measures.distances / units).blend
        tail = broad_tail(Ranking.of(blend, np.zeros(len(blend), np.int8), np.ones(len(blend))))
        # Only a clearly heavy tail may compress high scores, but few rows cannot show a light or a very short one.
        shape = max(tail.least_shape, _PRIOR_SHAPE * (1 - tail.rows / _ROWS_TO_SHOW_A_TAIL))
        scale = max(tail.scale, 1 / tail.rows, _MIN_TAIL_SCALE)
        return replace(self, units=units, tail=replace(tail, start=max(tail.start, 1e-9), shape=shape, scale=scale))

    @property
    def threshold(self) -> float:
        return RARE

    def measure(self, points: Points) -> Measures:
        z = self.whitening.completed(replace(points, z=self.compression.apply(points.z)))
        distances, residuals = [self.whitening.squared_distances(z)], None
        if self.prototypes:
            residuals, nearness, sparseness = self.prototypes.compare(z)
            plain, white = row_sums(residuals**2), self.whitening.squared_distances(residuals)
            distances += [np.sqrt(np.sqrt(plain * white) * nearness) / sparseness, nearness, plain, white]
        return Measures(z, np.array(distances).T / self.units, residuals, *self.bounds.greatest(points.z))

    def nats(self, measures: Measures) -> Floats:
        blend, tail = measures.blend, self.tail
        bulk = -math.log(tail.share) * np.minimum(blend / tail.start, 1)
        return np.maximum(bulk + tail.nats(blend), measures.excess_nats)

    def score(self, points: Points) -> Floats:
        return self.nats(self.measure(points))

    def shares(self, points: Points) -> Floats:
        measures = self.measure(points)
        parts = [self.whitening.shares(measures.z), points.z**2 * (self.bounds.excess(points.z) > _BLAMED_EXCESS)]
        if measures.residuals is not None:
            parts.append(measures.residuals**2)
        shares = sum((ratio(part, row_sums(part)[:, None]) for part in parts), np.zeros(points.z.shape))
        return shares if points.missing is None else shares * ~points.missing


def _whitening(z: Floats, drift: Floats, trim: bool) -> Whitening:
    """From the covariance of `z`, widened by `drift` and a ridge. With `trim`, without rows that break it."""
    rows, width = z.shape
    centre = z.mean(axis=0)
    covariance = (z - centre).T @ (z - centre) / rows
    covariance += np.diag(np.where(np.diag(covariance) > 0, drift + _RIDGE + _SMALL_SAMPLE_RIDGE * width / rows, 1.0))
    whitening = Whitening.of(centre, covariance, 1e-6)
    if not trim:
        return whitening
    far = breaks_correlations(z - centre, covariance, whitening)
    return _whitening(z[~far], drift, trim=False) if far.any() else whitening
