"""Ye and Chen's (2001) statistic: the sum over features of (observed − expected)² / expected.

Expectations are training means, so features should be counts or amounts. One that was zero throughout
training, such as an event that never happened, adds nothing until it changes, and then a great deal.
Until tuned, the threshold is theirs: the mean of the training scores plus three deviations.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from oddlot.detectors.core.arrays import Floats, squared_lengths
from oddlot.detectors.core.point import PointDetector
from oddlot.detectors.core.point_model import PointModel
from oddlot.detectors.core.scorer import Points, Scorer, Training
from oddlot.detectors.errors import DetectorError
from oddlot.detectors.features.encoding import Encoder

ALMOST_NEVER = 1e-9  # stands in for an expectation of 0, which cannot divide


def chi_squared_terms(observed: ArrayLike, expected: ArrayLike) -> Floats:
    """Each (observed − expected)² / expected.

    >>> chi_squared_terms([1, 4], [2, 4])
    array([0.5, 0. ])
    """
    expected = np.asarray(expected, dtype=float)
    if not (expected > 0).all():
        raise DetectorError("Chi-squared divides by the expected values, so they must all be positive.")
    return np.asarray((np.asarray(observed, dtype=float) - expected) ** 2 / expected)


@dataclass(frozen=True)
class ChiSquaredScorer(Scorer, tag="chi_squared.scorer"):
    """`overall` stands in for the expectation of a segment where that is not positive."""

    overall: Floats
    limit: float = 0.0

    @property
    def threshold(self) -> float:
        return self.limit

    def score(self, points: Points) -> Floats:
        return squared_lengths(self._residuals(points))

    def shares(self, points: Points) -> Floats:
        return self._residuals(points) ** 2

    def _residuals(self, points: Points) -> Floats:
        """Pearson's: (observed − expected) / √expected."""
        return points.z * (points.spread / np.sqrt(np.where(points.centre > 0, points.centre, self.overall)))


@dataclass(frozen=True)
class ChiSquared(PointDetector):
    def check(self) -> None:
        super().check()
        if self.transform == "auto":  # the statistic is defined on the counts themselves
            object.__setattr__(self, "transform", "none")

    def model(self, encoder: Encoder, training: Training) -> PointModel:
        moments = training.moments
        for name, mean, constant in zip(encoder.features.numeric, moments.centre, moments.constant, strict=True):
            if mean < 0 or (mean == 0 and not constant):
                raise DetectorError(
                    f"chi_squared needs positive expectations, but {name!r} averages {mean:.4g} in training. "
                    "Leave it out of the features, or use gaussian or mahalanobis."
                )
        return super().model(encoder, training)

    def learn(self, training: Training) -> Scorer:
        means = training.moments.centre
        scorer = ChiSquaredScorer(np.where(means > 0, means, ALMOST_NEVER))
        scores = scorer.score(training.sample)
        return replace(scorer, limit=float(scores.mean() + 3 * scores.std()) or ALMOST_NEVER)
