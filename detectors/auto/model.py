"""`Auto`, and how its model uses labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from oddlot.detectors.arrays import Floats, ratio, row_sums
from oddlot.detectors.auto.novelty import Novelty
from oddlot.detectors.auto.teaching import Lesson, teach
from oddlot.detectors.auto.terms import plain_terms
from oddlot.detectors.batch import ANOMALOUS, Batch
from oddlot.detectors.encoding import Encoded, Encoder
from oddlot.detectors.epsilon import MIN_ANOMALIES, Policy, choose_threshold
from oddlot.detectors.evidence import Evidence, Totals
from oddlot.detectors.point import PointDetector
from oddlot.detectors.point_model import PointModel
from oddlot.detectors.reading import instants
from oddlot.detectors.scorer import RARE, Training

EVIDENCE_ROWS = 16_384
_ORDER = "\0order"


@dataclass(frozen=True)
class AutoModel(PointModel):
    scorer: Novelty
    time: str | None
    lesson: Lesson | None = None

    def score_encoded(self, encoded: Encoded) -> Floats:
        if self.lesson is None:
            return super().score_encoded(encoded)
        terms, novelty = self._terms(encoded)
        return self.lesson.score(self.lesson.learned.score(terms), novelty)

    def _terms(self, encoded: Encoded) -> tuple[Floats, Floats]:
        measures = self.scorer.measure(encoded.points)
        novelty = self.scorer.nats(encoded.points, measures)
        if encoded.surprise is not None:
            novelty += row_sums(encoded.surprise)
        return plain_terms(encoded, measures, len(self.encoder.categories)), novelty

    def shares(self, encoded: Encoded) -> Floats:
        shares = super().shares(encoded)
        if self.lesson is None:
            return shares
        terms, novelty = self._terms(encoded)
        learned = self.lesson.learned.shares(terms) * (novelty < self.lesson.novelty_cut)[:, None]
        shares = ratio(shares, row_sums(shares)[:, None])
        shares[:, : learned.shape[1]] += ratio(learned, row_sums(learned)[:, None])
        return shares

    def evidence(self, batch: Batch, totals: Totals) -> Evidence:
        """Novelty scores; and, where there are labels to learn from, the rows themselves."""
        scores = self.in_blocks(batch.table, super().score_encoded)
        if totals.anomalies < MIN_ANOMALIES:
            return Evidence.of(scores, batch, totals)
        times = instants(batch.table, self.time)
        order = batch.ranks.astype(float) if times is None else times
        table = self.encoder.features.plain(batch.table).append_column(_ORDER, pa.array(order))
        return Evidence.of(scores, batch, totals, table, EVIDENCE_ROWS)

    def tune_on(self, evidence: Evidence, policy: Policy) -> Self:
        """Keeps the lesson only if, on rows that it did not see, it does about as well as novelty alone."""
        plain = replace(self, lesson=None).cut(evidence.ranking(), policy)
        anomalies = int(np.count_nonzero(evidence.labels == ANOMALOUS))
        if evidence.table is None or policy.score is not None or min(anomalies, evidence.others) < MIN_ANOMALIES:
            return plain
        evidence = evidence.take(np.lexsort((evidence.scores, evidence.table[_ORDER].to_numpy())))
        terms, _ = self._terms(self.encoder.encode(evidence.table))
        lesson, ranking = teach(evidence, terms, len(self.encoder.features.numeric), self.usual_limit)
        by_labels = replace(policy, use_labels=True)
        taught, untaught = (choose_threshold(rows, by_labels, RARE)[0] for rows in (ranking, evidence.ranking()))
        if taught.method != "f1" or (taught.f1 or 0) < 0.8 * (untaught.f1 or 0):
            return plain
        tuning, tail = choose_threshold(ranking, policy, RARE)
        return replace(self, lesson=lesson, tuning=tuning, tail=tail)


@dataclass(frozen=True)
class Auto(PointDetector):
    transform: str | Mapping[str, str] = field(default="auto", kw_only=True)

    def learn(self, training: Training) -> Novelty:
        return Novelty.learn(training, self.trim)

    def model(self, encoder: Encoder, training: Training) -> PointModel:
        if not training.width:
            return super().model(encoder, training)
        return AutoModel(encoder, self.learn(training), self.time)
