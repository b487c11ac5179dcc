"""`Auto`, and how its model uses labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from oddlot.detectors.auto.novelty import Measures, Novelty
from oddlot.detectors.auto.supervised import Signals, SupervisedModel, fit_supervised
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
VALIDATION_SAMPLE_ROWS = 16_384  # normal rows kept for the classifier, beside the highest scoring
_MIN_F1_RATIO = 0.8  # of novelty's F1; under 1, since an F1 on few labels is noisy
_ORDER = "\0order"


@dataclass(frozen=True)
class AutoModel(PointModel, tag="auto.model"):
    scorer: Novelty
    time: str | None
    supervised: SupervisedModel | None = None

    def score_encoded(self, encoded: Encoded) -> Floats:
        if self.supervised is None:
            return self._novelty(encoded)
        signals = self._signals(encoded)
        return self.supervised.score(self.supervised.classifier.score(signals.terms), signals.novelty, signals.excess)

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
        if self.supervised is None:
            return shares
        signals = self._signals(encoded)
        familiar = self.supervised.novelty_margin(signals.novelty, signals.excess) < 0
        classifier = self.supervised.classifier.shares(signals.terms) * familiar[:, None]
        shares = ratio(shares, row_sums(shares)[:, None])
        shares[:, : classifier.shape[1]] += ratio(classifier, row_sums(classifier)[:, None])
        return shares

    def chance(self, scores: ArrayLike) -> Floats:
        """Novelty is itself an estimate in nats, from other rows. The more cautious of the two holds."""
        chance = super().chance(scores)
        return chance if self.supervised else np.maximum(chance, np.exp(-np.asarray(scores, dtype=float)))

    def validation_scores(self, batch: Batch, totals: Totals) -> ValidationScores:
        """Novelty scores; and, where there are labels to learn from, the rows themselves."""
        scores = self.in_blocks(batch.table, self._novelty)
        if totals.anomalies < MIN_EXAMPLES:
            return ValidationScores.of(scores, batch, totals)
        times = instants(batch.table, self.time)
        order = batch.ranks.astype(float) if times is None else times
        table = self.encoder.features.plain(batch.table).append_column(_ORDER, pa.array(order))
        return ValidationScores.of(scores, batch, totals, table, VALIDATION_SAMPLE_ROWS)

    def tune_on(self, validation: ValidationScores, policy: Policy) -> Self:
        """Keeps the supervised model only if, on rows that it did not see, it does about as well as novelty alone."""
        plain = replace(self, supervised=None).cut(validation.ranking(), policy)
        anomalies = int(np.count_nonzero(validation.labels == ANOMALOUS))
        if validation.table is None or policy.score is not None or min(anomalies, validation.others) < MIN_EXAMPLES:
            return plain
        validation = validation.take(np.lexsort((validation.scores, validation.table[_ORDER].to_numpy())))
        table, width = validation.table, len(self.encoder.features.numeric)
        assert table is not None
        supervised, ranking = fit_supervised(
            validation,
            lambda rows: self._signals(self.encoder.encode(table.take(rows))),
            width,
            float(self.usual_limit),
        )
        by_labels = replace(policy, use_labels=True)
        with_labels, without_labels = (
            choose_threshold(rows, by_labels, RARE)[0] for rows in (ranking, validation.ranking())
        )
        if with_labels.method != "f1" or (with_labels.f1 or 0) < _MIN_F1_RATIO * (without_labels.f1 or 0):
            return plain
        tuning, tail = choose_threshold(ranking, policy, RARE)
        return replace(self, supervised=supervised, tuning=tuning, tail=tail)


@dataclass(frozen=True)
class Auto(PointDetector):
    """Scores `Novelty`, in nats. Tuning on labelled anomalies adds a `SupervisedModel` if that holds up."""

    algorithm: ClassVar[int] = 3

    transform: str | Mapping[str, str] = field(default="auto", kw_only=True)

    def learn(self, training: Training) -> Novelty:
        return Novelty.learn(training, self.trim)

    def model(self, encoder: Encoder, training: Training) -> PointModel:
        if not training.width:
            return super().model(encoder, training)
        return AutoModel(encoder, self.learn(training), self.time)
