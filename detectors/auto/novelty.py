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
from oddlot.detectors.stats.whitening import Whitening
from oddlot.detectors.thresholds.tail import Tail, broad_tail
from oddlot.detectors.thresholds.validation_scores import Ranking

CALIBRATION_ROWS = 2048
_GLOBAL_WEIGHT = 0.25
_ROWS_TO_SHOW_A_TAIL = 50


@dataclass(frozen=True)
class Measures:
    """`z` is softened, with gaps filled. `distances` are squared, Mahalanobis first; one row in ten exceeds 1."""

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
        units = np.maximum(np.quantile(measures.distances, 0.9, axis=0), measures.distances.mean(axis=0) / 100)
        units = np.where(units > 0, units, 1.0)
        blend = replace(measures, distances=measures.distances / units).blend
        tail = broad_tail(Ranking.of(blend, np.zeros(len(blend), np.int8), np.ones(len(blend))))
        # Only a clearly heavy tail may compress high scores, but few rows cannot show a light or a very short one.
        shape = max(tail.shape - 2 * tail.shape_error, 0.5 * (1 - tail.rows / _ROWS_TO_SHOW_A_TAIL), 0)
        scale = max(tail.scale, 1 / tail.rows, 0.02)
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
        parts = [self.whitening.shares(measures.z), points.z**2 * (self.bounds.excess(points.z) > 0.5)]
        if measures.residuals is not None:
            parts.append(measures.residuals**2)
        shares = sum((ratio(part, row_sums(part)[:, None]) for part in parts), np.zeros(points.z.shape))
        return shares if points.missing is None else shares * ~points.missing


def _whitening(z: Floats, drift: Floats, trim: bool) -> Whitening:
    """With `trim`, rows far off the others' correlations are left out, which per-feature fences cannot see."""
    rows, width = z.shape
    centre = z.mean(axis=0)
    covariance = (z - centre).T @ (z - centre) / rows
    covariance += np.diag(np.where(np.diag(covariance) > 0, drift + 1e-3 + 0.1 * width / rows, 1.0))
    whitening = Whitening.of(centre, covariance, 1e-6)
    if not trim:
        return whitening
    misfit = whitening.squared_distances(z - centre) - row_sums((z - centre) ** 2 / np.diag(covariance))
    far = misfit > max(float(np.quantile(misfit, 0.97)), 5 * math.sqrt(2 * width) + 5)
    return _whitening(z[~far], drift, trim=False) if far.any() else whitening
