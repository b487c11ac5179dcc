"""Grubbs' (1969) statistic as a fitted detector: G = |x − mean| / s, with the training rows' sample deviation.

With several features G is the Mahalanobis distance, or for one side the largest deviation on that side. Until
tuned, the threshold is the critical value for a sample as large as the training rows. For the classical tests on
one sample, see `outlier_tests`.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, get_args

import numpy as np

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.core.point import PointDetector
from oddlot.detectors.core.scorer import Z_LIMIT, Points, Scorer, Training
from oddlot.detectors.errors import SettingError, suggestion
from oddlot.detectors.mahalanobis import Mahalanobis
from oddlot.detectors.outlier_tests import Side, critical_value


@dataclass(frozen=True)
class TwoSidedScorer(Scorer, tag="grubbs.two_sided"):
    squared: Scorer
    critical: float

    @property
    def threshold(self) -> float:
        return self.critical

    def score(self, points: Points) -> Floats:
        return np.sqrt(self.squared.score(points))

    def shares(self, points: Points) -> Floats:
        return self.squared.shares(points)


@dataclass(frozen=True)
class OneSidedScorer(Scorer, tag="grubbs.one_sided"):
    """`scale` turns z into sample deviations, and is negative for the lower side."""

    scale: float
    critical: float

    @property
    def threshold(self) -> float:
        return self.critical

    def score(self, points: Points) -> Floats:
        scores: Floats = self._deviations(points).max(axis=1)
        return scores

    def shares(self, points: Points) -> Floats:
        return np.maximum(self._deviations(points), 0) ** 2

    def _deviations(self, points: Points) -> Floats:
        return np.where(np.isinf(points.values), Z_LIMIT, self.scale * points.z)  # never normal, on either side


@dataclass(frozen=True)
class Grubbs(PointDetector):
    needs_covariance: ClassVar[bool] = True

    alpha: float = 0.05
    side: Side = "both"

    def check(self) -> None:
        if not 0 < self.alpha < 1:
            raise SettingError("alpha", f"alpha must lie between 0 and 1, not {self.alpha}.")
        if self.side not in get_args(Side):
            raise SettingError("side", f"{self.side!r} is not a side. {suggestion(self.side, get_args(Side))}")

    def learn(self, training: Training) -> Scorer:
        rows, varying = training.rows, max(int(np.count_nonzero(~training.moments.constant)), 1)
        if self.side == "both":
            count = rows if rows >= varying + 2 else 3 * varying  # too few rows have no critical value of their own
            return TwoSidedScorer(Mahalanobis().learn(training), critical_value(count, self.alpha, "both", varying))
        scale = math.sqrt((rows - 1) / rows) * (1 if self.side == "upper" else -1)
        return OneSidedScorer(scale, critical_value(max(rows, 3), self.alpha / varying, self.side))
