"""Independent Gaussians, fitted by maximum likelihood. The score is -log p(x):

    sum over features of  (x - mean)² / (2 variance) + log(2 pi variance) / 2

Working in logs, nothing underflows. A missing value is marginalised out: its term is dropped. A constant
feature adds nothing until it changes, and then a great deal. A category adds -log of its frequency.
"""

from dataclasses import dataclass

import numpy as np

from oddlot.detectors.core.arrays import Floats, row_sums, squared_lengths
from oddlot.detectors.core.point import PointDetector
from oddlot.detectors.core.scorer import TEXTBOOK_RATE, Points, Scorer, Training


@dataclass(frozen=True)
class GaussianScorer(Scorer, tag="gaussian.scorer"):
    normalisers: Floats

    @property
    def threshold(self) -> float:
        """What one Gaussian row in 1,000 exceeds."""
        from scipy.special import chdtri

        return float(self.normalisers.sum() + chdtri(max(len(self.normalisers), 1), TEXTBOOK_RATE) / 2)

    def score(self, points: Points) -> Floats:
        scores = squared_lengths(points.z) / 2 + float(self.normalisers.sum())
        return scores if points.missing is None else scores - row_sums(points.missing * self.normalisers)

    def with_surprise(self, scores: Floats, surprise: Floats) -> Floats:
        return scores + surprise


@dataclass(frozen=True)
class Gaussian(PointDetector):
    def learn(self, training: Training) -> Scorer:
        moments = training.moments
        return GaussianScorer(np.where(moments.constant, 0.0, np.log(moments.spread) + np.log(2 * np.pi) / 2))
