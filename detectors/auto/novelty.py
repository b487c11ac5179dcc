"""The unsupervised score of a row's numbers, in nats: about -log of the chance of so odd a row.

It blends the distances to neighbouring training rows with the Mahalanobis distance, and is never less than the
surprise of a value beyond the training range.
"""

from dataclasses import dataclass, replace

import numpy as np

from oddlot.detectors.auto.bounds import Bounds
from oddlot.detectors.auto.extremes import Extremes
from oddlot.detectors.auto.prototypes import Prototypes, looks_gaussian
from oddlot.detectors.auto.tail_compression import TailCompression
from oddlot.detectors.core.arrays import Flags, Floats, ratio, row_sums
from oddlot.detectors.core.batch import UNKNOWN
from oddlot.detectors.core.scorer import RARE, Points, Scorer, Training
from oddlot.detectors.features.trimming.correlations import breaks_correlations
from oddlot.detectors.stats.whitening import Whitening
from oddlot.detectors.thresholds.calibration import Calibration
from oddlot.detectors.thresholds.validation_scores import Ranking

CALIBRATION_ROWS = 2048  # training rows whose distances to neighbours turn a distance into nats
WEIGHTS = np.array([0.35, 1.0, 0.5])  # of the Mahalanobis, hull and L½ distances
_UNIT_QUANTILE = 0.9  # each distance is divided by this quantile of it, so that they can be added
_MIN_UNIT = 1e-3  # where rows repeat, as counts do, the distance between them is 0
_MIN_TAIL_SCALE = 0.02  # in those units
_RIDGE = 1e-3  # added to each variance, so that the covariance has an inverse
_SMALL_SAMPLE_RIDGE = 0.1  # added too, times features / rows, as few rows understate the smallest variances
_MAX_LEVERAGE = 0.8  # bounds the correction for a training row's own part in the covariance
_BLAMED_EXCESS = 0.5  # margins beyond the training range from which a feature takes a share of the score


@dataclass(frozen=True)
class Measures:
    """`z` is tail-compressed, gaps filled. `distances` are squared, Mahalanobis first; one row in ten exceeds 1."""

    z: Floats
    distances: Floats
    beyond_range: Floats  # in nats


@dataclass(frozen=True)
class Novelty(Scorer, tag="auto.calibrated_novelty"):
    compression: TailCompression
    whitening: Whitening
    prototypes: Prototypes | None
    bounds: Bounds
    units: Floats
    calibration: Calibration
    extremes: Extremes | None = None

    @staticmethod
    def learn(training: Training, trim: bool, drifting: Flags) -> "Novelty":
        sample = training.sample
        compression = TailCompression.learn(sample.z, training.constant)
        z = compression.apply(sample.z)
        whitening = _whitening(z, trim)
        centred = whitening.completed(replace(sample, z=z))
        prototypes = None
        if not looks_gaussian(centred @ whitening.matrix):
            half = whitening.matrix / np.sqrt(np.linalg.norm(whitening.matrix, axis=0))
            prototypes, centred = Prototypes.learn(centred, half), centred[-CALIBRATION_ROWS:]
        distances = _distances(centred, whitening, prototypes)
        # Each as it would be had its row been left out of the covariance (Sherman and Morrison).
        distances[:, 0] /= 1 - np.minimum(distances[:, 0] / len(z), _MAX_LEVERAGE)
        units = np.maximum(np.quantile(distances, _UNIT_QUANTILE, axis=0), distances.mean(axis=0) / 100)
        units = np.maximum(units, _MIN_UNIT)
        usual = Ranking.of(blend(distances / units), np.full(len(distances), UNKNOWN, np.int8), np.ones(len(distances)))
        calibration = Calibration.learn(usual, _MIN_TAIL_SCALE)
        extremes = Extremes.learn(training, drifting)
        bounds = Bounds.learn(training)
        return Novelty(
            compression, whitening, prototypes, bounds, units, calibration, extremes if len(extremes.features) else None
        )

    @property
    def threshold(self) -> float:
        return RARE

    def measure(self, points: Points) -> Measures:
        z, beyond = self._completed(points), self.bounds.surprise(points.z)
        if self.extremes:
            beyond = np.maximum(beyond, self.extremes.surprise(points.values).max(axis=1))
        return Measures(z, self.distances(z), beyond)

    def distances(self, z: Floats) -> Floats:
        return _distances(z, self.whitening, self.prototypes) / self.units

    def nats(self, measures: Measures) -> Floats:
        return np.maximum(self.calibration(blend(measures.distances)), measures.beyond_range)

    def score(self, points: Points) -> Floats:
        return self.nats(self.measure(points))

    def shares(self, points: Points) -> Floats:
        z = self._completed(points)
        beyond = self.bounds.excess(points.z) > _BLAMED_EXCESS
        if self.extremes:
            beyond[:, self.extremes.features] |= (
                self.extremes.surprise(points.values) > _BLAMED_EXCESS * self.extremes.nats
            )
        parts = [self.whitening.shares(z), points.z**2 * beyond]
        if self.prototypes:
            parts.append(self.prototypes.residuals(z) ** 2)
        shares = sum((ratio(part, row_sums(part)[:, None]) for part in parts), np.zeros(points.z.shape))
        return shares if points.missing is None else shares * ~points.missing

    def _completed(self, points: Points) -> Floats:
        return self.whitening.completed(replace(points, z=self.compression.apply(self.bounds.clip_heavy(points.z))))


def blend(distances: Floats) -> Floats:
    return distances[:, 0] if distances.shape[1] == 1 else row_sums(distances * WEIGHTS)


def _distances(z: Floats, whitening: Whitening, prototypes: Prototypes | None) -> Floats:
    overall = whitening.squared_distances(z)[:, None]
    return np.hstack([overall, prototypes.distances(z)]) if prototypes else overall


def _whitening(z: Floats, trim: bool) -> Whitening:
    """From the covariance of `z`, widened by a ridge. With `trim`, without rows that break it."""
    rows, width = z.shape
    centre = z.mean(axis=0)
    covariance = (z - centre).T @ (z - centre) / rows
    covariance += np.diag(np.where(np.diag(covariance) > 0, _RIDGE + _SMALL_SAMPLE_RIDGE * width / rows, 1.0))
    whitening = Whitening.of(centre, covariance, 1e-6)
    if not trim:
        return whitening
    far = breaks_correlations(z - centre, covariance, whitening)
    return _whitening(z[~far], trim=False) if far.any() else whitening
