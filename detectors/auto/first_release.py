"""The `auto` models that the first release dumped. These classes only hold its fields and build today's from them.

What a model learned is kept: its transforms, covariance, prototypes, ranges, classifier and threshold. Its scores
change a little, as distances to the prototypes are now measured otherwise.
"""

import math
from dataclasses import dataclass, replace
from typing import SupportsFloat

import numpy as np

from oddlot.detectors.auto.bounds import MAX_EVIDENCE, Bounds
from oddlot.detectors.auto.classifier import Classifier
from oddlot.detectors.auto.model import AutoModel
from oddlot.detectors.auto.novelty import WEIGHTS, Novelty
from oddlot.detectors.auto.prototypes import Prototypes
from oddlot.detectors.auto.supervised import SupervisedModel
from oddlot.detectors.auto.tail_compression import TailCompression
from oddlot.detectors.core.arrays import Flags, Floats, product
from oddlot.detectors.core.scorer import RARE
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.features.encoding import Encoder
from oddlot.detectors.stats.whitening import Whitening
from oddlot.detectors.thresholds.calibration import TAIL_KNOTS, Calibration
from oddlot.detectors.thresholds.epsilon import Tuning
from oddlot.detectors.thresholds.tail import Tail

_WEIGHTS_TOTAL, _STEEPNESS = 1.25, 3.0  # of its distances; and of novelty beside the classifier


@dataclass(frozen=True)
class _Bounds(Stored, tag="auto.bounds"):
    edges: Floats
    margins: Floats
    nats: float
    light: Flags

    def current(self) -> Bounds:
        return Bounds(self.edges, self.margins, self.nats, np.where(self.light, MAX_EVIDENCE, -np.inf))


@dataclass(frozen=True)
class _Novelty(Stored, tag="auto.novelty"):
    compression: TailCompression
    whitening: Whitening
    prototypes: Prototypes | None
    bounds: Bounds
    units: Floats
    tail: Tail

    def current(self) -> Novelty:
        tail, units, stretch = self.tail, self.units[:1], 1.0
        if self.prototypes:
            units, stretch = np.append(units, self._neighbour_units(self.prototypes)), WEIGHTS.sum() / _WEIGHTS_TOTAL
        knots = np.arcsinh([-tail.start / tail.scale, 0, *TAIL_KNOTS])
        nats = np.append(0, tail.nats(tail.start + tail.scale * np.append(0, TAIL_KNOTS)) - math.log(tail.share))
        calibration = Calibration(stretch * tail.start, stretch * tail.scale, knots, nats)
        return Novelty(self.compression, self.whitening, self.prototypes, self.bounds, units, calibration)

    def _neighbour_units(self, prototypes: Prototypes) -> Floats:
        """The third stored unit is that of the squared distance to the nearest prototypes. The others follow it."""
        distinct = replace(prototypes, repeated=np.zeros_like(prototypes.repeated))
        nearest = distinct.neighbours(product(distinct.rows, distinct.metric))[0][:, :3] ** 2
        measured = np.column_stack([nearest[:, 0] + 0.2 * nearest.mean(axis=1), distinct.distances(distinct.rows)])
        high = np.maximum(np.quantile(measured, 0.9, axis=0), 1e-12)
        return np.asarray(self.units[2] * high[1:] / high[0])


@dataclass(frozen=True)
class _Supervised(Stored, tag="auto.supervised_model"):
    classifier: Classifier
    log_odds_cut: float
    novelty_cut: float
    excess_cut: float

    def successor(self, threshold: float, has_prototypes: bool) -> SupervisedModel:
        """Log odds and novelty each cross the threshold where they did."""
        classifier = self.classifier
        if has_prototypes:  # four distances to neighbours, after the blend and the Mahalanobis one, have become two
            first = 3 * classifier.landmarks.rows.shape[1] + 2
            before, neighbours, after = np.split(classifier.coefficients, [first, first + 4])
            classifier = replace(classifier, coefficients=np.r_[before, [neighbours.sum() / 2] * 2, after])
        offsets = np.concatenate([-TAIL_KNOTS[::-1], [0], TAIL_KNOTS])
        calibration = Calibration(self.log_odds_cut, 1.0, np.arcsinh(offsets), np.logaddexp(0, RARE + offsets))
        limit = self.novelty_cut + (threshold - RARE) / _STEEPNESS
        return SupervisedModel(classifier, None, math.inf, calibration, threshold, limit)


@dataclass(frozen=True)
class _Model(Stored, tag="auto.model"):
    tuning: Tuning | None
    tail: Tail | None
    usual_limit: SupportsFloat
    inputs: tuple[str, ...]
    encoder: Encoder
    scorer: Novelty
    time: str | None
    supervised: _Supervised | None

    def current(self) -> AutoModel:
        supervised = None
        if self.supervised and self.tuning:
            supervised = self.supervised.successor(self.tuning.threshold, bool(self.scorer.prototypes))
        model = AutoModel(self.encoder, self.scorer, self.time, supervised)
        return replace(model, tuning=self.tuning, tail=self.tail, usual_limit=self.usual_limit, inputs=self.inputs)
