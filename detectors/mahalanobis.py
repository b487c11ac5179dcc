"""The full-covariance Gaussian (Mahalanobis 1936). The score is the squared distance

    (x - mean)' inverse(sample covariance) (x - mean)

A row that breaks an exact linear relation, or moves a constant, scores very high. With no more rows than
features, directions that the rows do not span are given ordinary variance. Missing values are marginalised.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.core.point import PointDetector
from oddlot.detectors.core.scorer import Points, Scorer, Training
from oddlot.detectors.errors import SettingError
from oddlot.detectors.stats.robust import robust_moments
from oddlot.detectors.stats.whitening import Whitening

COLLINEAR_VARIANCE = 1e-10  # given to directions in which the training rows do not vary


@dataclass(frozen=True)
class MahalanobisScorer(Scorer, tag="mahalanobis.scorer"):
    whitening: Whitening
    alpha: float

    @property
    def threshold(self) -> float:
        from scipy.special import chdtri

        return float(chdtri(len(self.whitening.centre), self.alpha))

    def score(self, points: Points) -> Floats:
        return self.whitening.squared_distances(self.whitening.completed(points))

    def shares(self, points: Points) -> Floats:
        shares = self.whitening.shares(self.whitening.completed(points))
        return shares if points.missing is None else shares * ~points.missing

    def with_surprise(self, scores: Floats, surprise: Floats) -> Floats:
        return scores + 2 * surprise


@dataclass(frozen=True)
class Mahalanobis(PointDetector):
    """`robust` fits the minimum covariance determinant. Untuned, a share `alpha` of Gaussian rows is flagged."""

    needs_covariance: ClassVar[bool] = True

    robust: bool = False
    alpha: float = 0.025

    def check(self) -> None:
        if not 0 < self.alpha < 1:
            raise SettingError("alpha", f"alpha must lie between 0 and 1, not {self.alpha}.")

    def learn(self, training: Training) -> Scorer:
        if self.robust:
            centre, covariance = robust_moments(training.sample.z)
        else:
            centre, covariance = np.zeros(training.width), training.covariance * training.rows / (training.rows - 1)
        wide = training.rows <= np.count_nonzero(~training.moments.constant)
        return MahalanobisScorer(Whitening.of(centre, covariance, 1.0 if wide else COLLINEAR_VARIANCE), self.alpha)
