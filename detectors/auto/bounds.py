"""How far a value lies beyond everything that training saw."""

import math
from dataclasses import dataclass

import numpy as np

from oddlot.detectors.core.arrays import Flags, Floats
from oddlot.detectors.core.scorer import Training
from oddlot.detectors.core.serialisation import Stored

_DEVIATIONS = 4.0  # the margin: a value this far past the range is as surprising as one row in all of training
_TAIL_INDEX = 2.0  # of the Pareto tail assumed beyond that for a heavy feature: the edge of finite variance
_GAUSSIAN_SLACK = 0.7  # the largest of n Gaussian values is seldom more than this above √(2 log n)
_MIN_MARGIN = 0.1  # in z, where a transform has squeezed the margin to almost nothing
_MIN_GROUP_EDGE = 3  # in z: the sample may miss the ends of a group's range


@dataclass(frozen=True)
class Bounds(Stored, tag="auto.bounds"):
    """Edges and margins in z, with a row for the low side and one for the high."""

    edges: Floats
    margins: Floats
    nats: float  # at one margin out
    light: Flags  # features that reach no farther than Gaussian ones would

    @staticmethod
    def learn(training: Training, drift_variance: Floats) -> "Bounds":
        """`drift_variance` is the variance by which each feature's level is expected to move."""
        sample, moments = training.sample, training.moments
        if sample.centre.ndim == 2:  # each group has its own scale, so only z compares rows
            edges = np.array(
                [sample.z.min(axis=0, initial=-_MIN_GROUP_EDGE), sample.z.max(axis=0, initial=_MIN_GROUP_EDGE)]
            )
            margins = np.full(edges.shape, _DEVIATIONS)
        else:
            edges, margins = (
                (np.array([moments.low, moments.high]) - moments.centre) / moments.spread,
                _margins(training),
            )
        light = np.abs(edges).max(axis=0) < math.sqrt(2 * math.log(training.rows)) + _GAUSSIAN_SLACK
        light &= [not transform for transform in training.transforms]
        edges = np.where(moments.constant, [[-np.inf], [np.inf]], edges)
        return Bounds(
            edges, np.maximum(margins, _MIN_MARGIN) * np.sqrt(1 + drift_variance), math.log(training.rows), light
        )

    def excess(self, z: Floats) -> Floats:
        """In margins, for each feature."""
        below, above = (self.edges[0] - z) / self.margins[0], (z - self.edges[1]) / self.margins[1]
        return np.asarray(np.maximum(below, above).clip(0))

    def greatest(self, z: Floats) -> tuple[Floats, Floats]:
        """Each row's greatest excess, and its greatest surprise in nats."""
        excess, surprise = np.zeros((2, len(z)))
        rows = np.flatnonzero(((z < self.edges[0]) | (z > self.edges[1])).any(axis=1))
        beyond = self.excess(z[rows])
        excess[rows], surprise[rows] = beyond.max(axis=1), self._surprise(beyond).max(axis=1)
        return excess, surprise

    def _surprise(self, excess: Floats) -> Floats:
        """Past one margin it grows as fast as the feature's tail thins out: a Gaussian one, or a heavy one."""
        far = np.maximum(excess, 1)
        growth = np.where(self.light, self.nats * (far**2 - 1), _TAIL_INDEX * np.log(far))
        return np.asarray(self.nats * np.minimum(excess, 1) + growth)


def _margins(training: Training) -> Floats:
    """Four deviations in original units: on a log scale, a value far past the maximum looks like a small step."""
    moments, margins = training.moments, np.full((2, training.width), _DEVIATIONS)
    for feature, transform in enumerate(training.transforms):
        if transform and not moments.constant[feature]:
            spread = moments.spread[feature]
            original = transform.invert(training.sample.z[:, feature] * spread + moments.mean[feature])
            high = moments.high[feature : feature + 1]
            beyond = transform.apply(transform.invert(high) + _DEVIATIONS * original.std())
            margins[1, feature] = (beyond - high)[0] / spread
    return margins
