"""`Auto`, and how its model uses labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from oddlot.detectors.auto.novelty import Measures, Novelty
from oddlot.detectors.auto.teaching import Lesson, Signals, teach
from oddlot.detectors.auto.terms import plain_terms
from oddlot.detectors.core.arrays import Floats, ratio, row_sums
from oddlot.detectors.core.batch import ANOMALOUS, Batch
from oddlot.detectors.core.point import PointDetector
from oddlot.detectors.core.point_model import PointModel
from oddlot.detectors.core.reading import instants
from oddlot.detectors.core.scorer import RARE, Training
from oddlot.detectors.features.encoding import Encoded, Encoder
from oddlot.detectors.thresholds.epsilon import Policy, choose_threshold
from oddlot.detectors.thresholds.validation_scores import Totals, ValidationScores

MIN_EXAMPLES = 3  # of each class; a guarded policy asks for more
EVIDENCE_ROWS = 16_384
_ORDER = "\0order"


@dataclass(frozen=True)
class AutoModel(PointModel):
    scorer: Novelty
    time: str | None
    lesson: Lesson | None = None

    def score_encoded(self, encoded: Encoded) -> Floats:
        if self.lesson is None:
            return self._novelty(encoded)
        signals = self._signals(encoded)
        return self.lesson.score(self.lesson.learned.score(signals.terms), signals.novelty, signals.excess)

    def _novelty(self, encoded: Encoded, measures: Measures | None = None) -> Floats:
        """The rarest of numbers, gaps and each category. A sum would let routine rarities bury one real one."""
        novelty = self.scorer.nats(measures or self.scorer.measure(encoded.points))
        if encoded.surprise is None:
            return novelty
        gaps, categories = np.split(encoded.surprise, [encoded.points.z.shape[1]], axis=1)
        rarities = [counts.rarity(column) for counts, column in zip(self.encoder.categories, categories.T, strict=True)]
        return np.asarray(np.max([novelty + row_sums(gaps), *rarities], axis=0))

    def _signals(self, encoded: Encoded) -> Signals:
        measures = self.scorer.measure(encoded.points)
        terms = plain_terms(encoded, measures, len(self.encoder.categories))
        return Signals(terms, self._novelty(encoded, measures), measures.excess)

    def shares(self, encoded: Encoded) -> Floats:
        shares = super().shares(encoded)
        if self.lesson is None:
            return shares
        signals = self._signals(encoded)
        familiar = self.lesson.unfamiliarity(signals.novelty, signals.excess) < 0
        learned = self.lesson.learned.shares(signals.terms) * familiar[:, None]
        shares = ratio(shares, row_sums(shares)[:, None])
        shares[:, : learned.shape[1]] += ratio(learned, row_sums(learned)[:, None])
        return shares

    def chance(self, scores: ArrayLike) -> Floats:
        """Novelty is itself an estimate in nats, from other rows. The more cautious of the two holds."""
        chance = super().chance(scores)
        return chance if self.lesson else np.maximum(chance, np.exp(-np.asarray(scores, dtype=float)))

    def validation_scores(self, batch: Batch, totals: Totals) -> ValidationScores:
        """Novelty scores; and, where there are labels to learn from, the rows themselves."""
        scores = self.in_blocks(batch.table, self._novelty)
        if totals.anomalies < MIN_EXAMPLES:
            return ValidationScores.of(scores, batch, totals)
        times = instants(batch.table, self.time)
        order = batch.ranks.astype(float) if times is None else times
        table = self.encoder.features.plain(batch.table).append_column(_ORDER, pa.array(order))
        return ValidationScores.of(scores, batch, totals, table, EVIDENCE_ROWS)

    def tune_on(self, evidence: ValidationScores, policy: Policy) -> Self:
        """Keeps the lesson only if, on rows that it did not see, it does about as well as novelty alone."""
        plain = replace(self, lesson=None).cut(evidence.ranking(), policy)
        anomalies = int(np.count_nonzero(evidence.labels == ANOMALOUS))
        if evidence.table is None or policy.score is not None or min(anomalies, evidence.others) < MIN_EXAMPLES:
            return plain
        evidence = evidence.take(np.lexsort((evidence.scores, evidence.table[_ORDER].to_numpy())))
        table, width = evidence.table, len(self.encoder.features.numeric)
        assert table is not None
        lesson, ranking = teach(
            evidence, lambda rows: self._signals(self.encoder.encode(table.take(rows))), width, float(self.usual_limit)
        )
        by_labels = replace(policy, use_labels=True)
        taught, untaught = (choose_threshold(rows, by_labels, RARE)[0] for rows in (ranking, evidence.ranking()))
        if taught.method != "f1" or (taught.f1 or 0) < 0.8 * (untaught.f1 or 0):
            return plain
        tuning, tail = choose_threshold(ranking, policy, RARE)
        return replace(self, lesson=lesson, tuning=tuning, tail=tail)


@dataclass(frozen=True)
class Auto(PointDetector):
    algorithm: ClassVar[int] = 3

    transform: str | Mapping[str, str] = field(default="auto", kw_only=True)

    def learn(self, training: Training) -> Novelty:
        return Novelty.learn(training, self.trim)

    def model(self, encoder: Encoder, training: Training) -> PointModel:
        if not training.width:
            return super().model(encoder, training)
        return AutoModel(encoder, self.learn(training), self.time)
