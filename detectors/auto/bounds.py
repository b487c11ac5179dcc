"""How far a value lies beyond everything that training saw."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.core.scorer import Training
from oddlot.detectors.core.serialisation import Stored

DEVIATIONS = 4.0  # the margin: a value this far past the range is as surprising as one row in all of training
TAIL_INDEX = 2.0  # of the Pareto tail assumed beyond that for a heavy feature: the edge of finite variance
_MIN_SPREAD = 0.25  # of a z whose baselines were given room
_MIN_GROUP_EDGE = 3  # deviations: the sample may miss the ends of a group's range
_GAUSSIAN_SLACK = 0.7  # the largest of n Gaussian values is seldom more than this above √(2 log n)
_ROWS_TO_SHOW_A_RANGE = 2000
_INNER_SHARE, _OUTER_SHARE = 0.25, 0.05  # of the rows, beyond the two quantiles that give a tail's index
_HEAVY_INDEX = 1.9  # by those, a Gaussian has 3 and a Cauchy variable 1
_FREEDOM = 4  # of the Student's t that a feature may follow, though its training values look Gaussian
_STUDENT_SCALES = (0.55, 0.7, 0.85)  # in deviations; the one that fits best is taken
_EVIDENCE_ROWS = 1024  # enough to reach the cap
_PRIOR_EVIDENCE, MAX_EVIDENCE = 1.5, 20.0  # in nats. No real feature stays Gaussian however far out one goes.


@dataclass(frozen=True)
class Bounds(Stored, tag="auto.ranges"):
    """Edges and margins in z, with a row for the low side and one for the high."""

    edges: Floats
    margins: Floats
    nats: float  # at one margin out
    evidence: Floats  # the log odds that each feature's tail is Gaussian and not heavy
    indices: Floats | float = TAIL_INDEX  # of each feature's Pareto tail

    @staticmethod
    def learn(training: Training) -> "Bounds":
        z, moments = training.sample.z, training.moments
        overall = (np.array([moments.low, moments.high]) - moments.centre) / moments.spread
        # Where each row has its own baseline, only z compares rows.
        spreads = np.where(training.relative, z.std(axis=0).clip(_MIN_SPREAD, 1), 1)
        sampled = np.array(
            [
                np.minimum(z.min(axis=0), -_MIN_GROUP_EDGE * spreads),
                np.maximum(z.max(axis=0), _MIN_GROUP_EDGE * spreads),
            ]
        )
        edges = np.where(training.relative, sampled, overall)
        light = np.abs(edges).max(axis=0) < math.sqrt(2 * math.log(training.rows)) + _GAUSSIAN_SLACK
        light &= [not transform for transform in training.transforms]
        evidence = np.full(training.width, -np.inf)
        evidence[light] = _gaussian_evidence(z[:_EVIDENCE_ROWS, light])
        edges = np.where(training.constant, [[-np.inf], [np.inf]], edges)
        margins, indices = np.tile(DEVIATIONS * spreads, (2, 1)), np.full(training.width, TAIL_INDEX)
        if training.rows < _ROWS_TO_SHOW_A_RANGE:
            for feature, index, reach in _heavy_tails(z):
                indices[feature], evidence[feature] = index, -np.inf
                margins[:, feature] = np.maximum(reach - np.abs(edges[:, feature]), DEVIATIONS)
        return Bounds(edges, margins, math.log(training.rows), evidence, indices)

    def clip_heavy(self, z: Floats) -> Floats:
        """A heavy tail soon passes the range of a few rows. Only `surprise` can tell how far is too far."""
        heavy = self.indices < TAIL_INDEX
        return np.where(heavy, z.clip(*self.edges), z) if np.any(heavy) else z

    def excess(self, z: Floats) -> Floats:
        """In margins, for each feature."""
        below, above = (self.edges[0] - z) / self.margins[0], (z - self.edges[1]) / self.margins[1]
        return np.asarray(np.maximum(below, above).clip(0))

    def surprise(self, z: Floats) -> Floats:
        """In nats, of each row's most surprising value. It never stops growing, and far out it grows as log z."""
        surprise = np.zeros(len(z))
        rows = np.flatnonzero(((z < self.edges[0]) | (z > self.edges[1])).any(axis=1))
        excess, size = self.excess(z[rows]), np.maximum(np.abs(z[rows]), 1)
        heavy = self.nats * np.minimum(excess, 1) + self.indices * np.log(np.maximum(excess, 1))
        light = np.minimum(size**2 / 2, self.evidence + _FREEDOM * np.log(size) - 1) - math.log(z.shape[1])
        surprise[rows] = np.maximum(heavy, np.where(excess > 0, light, 0)).max(axis=1)
        return surprise


def _heavy_tails(z: Floats) -> Iterator[tuple[int, float, float]]:
    """Features whose inner quantiles show a heavy tail: each with its index, and how far one of these rows may reach.

    The outer rows cannot show it. They are few, and trimming may have taken them for outliers.
    """
    sizes = np.abs(z - np.median(z, axis=0))
    middle, inner, outer = np.quantile(sizes, [0.5, 1 - _INNER_SHARE, 1 - _OUTER_SHARE], axis=0)
    for feature in np.flatnonzero((middle > 0) & (outer > inner * (_INNER_SHARE / _OUTER_SHARE) ** (1 / _HEAVY_INDEX))):
        index = max(math.log(_INNER_SHARE / _OUTER_SHARE) / math.log(outer[feature] / inner[feature]), 1)
        yield int(feature), index, outer[feature] * (_OUTER_SHARE * z.size) ** (1 / index)


def _gaussian_evidence(z: Floats) -> Floats:
    """A few rows look Gaussian whatever their tail, so the odds grow with their number."""
    half = (_FREEDOM + 1) / 2
    normaliser = math.lgamma(half) - math.lgamma(_FREEDOM / 2) - math.log(_FREEDOM * math.pi) / 2
    student = [
        (normaliser - math.log(scale) - half * np.log1p((z / scale) ** 2 / _FREEDOM)).sum(axis=0)
        for scale in _STUDENT_SCALES
    ]
    gaussian = -(z**2 + math.log(math.tau)).sum(axis=0) / 2
    return np.asarray(np.minimum(_PRIOR_EVIDENCE + gaussian - np.max(student, axis=0), MAX_EVIDENCE))
