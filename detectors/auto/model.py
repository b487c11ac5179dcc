"""The model of `Auto`: numbers, nulls and categories on one scale, and what labels add to that."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from oddlot.detectors.auto.novelty import Measures, Novelty
from oddlot.detectors.auto.prototypes import PROTOTYPES
from oddlot.detectors.auto.supervised import Signals, SupervisedModel, fit_supervised, novelty_limit
from oddlot.detectors.auto.terms import plain_terms
from oddlot.detectors.core.arrays import Floats, ratio, row_sums
from oddlot.detectors.core.batch import ANOMALOUS, Batch
from oddlot.detectors.core.point_model import PointModel
from oddlot.detectors.core.reading import instants
from oddlot.detectors.core.scorer import RARE, Points
from oddlot.detectors.features.encoding import Encoded
from oddlot.detectors.thresholds.epsilon import Policy, choose_threshold
from oddlot.detectors.thresholds.validation_scores import Ranking, Totals, ValidationScores

MIN_EXAMPLES = 3  # of each class; a guarded policy asks for more
VALIDATION_SAMPLE_ROWS = 16_384  # normal rows kept for the classifier, beside the highest scoring
_MIN_F1_RATIO = 0.8  # of novelty's F1; under 1, since an F1 on few labels is noisy
_ORDINARY_WEIGHT = 0.01  # of a part that is neither rare nor the row's rarest: it keeps its rank, and is never named
_CALM_MARGIN = 1.0  # in nats
_ORDER = "\0order"


@dataclass(frozen=True)
class AutoModel(PointModel, tag="auto.calibrated_model"):
    """`scorer` is a `Novelty`, unless there are no numeric features."""

    time: str | None
    supervised: SupervisedModel | None = None

    @property
    def default_threshold(self) -> float:
        return RARE

    def score_encoded(self, encoded: Encoded) -> Floats:
        return self.supervised.score(self._signals(encoded)) if self.supervised else self._novelty(encoded)

    def _novelty(self, encoded: Encoded, numeric: Floats | None = None) -> Floats:
        """The rarest of numbers, each null and each category. A sum would let routine rarities bury a real one."""
        numeric = self.scorer.score(encoded.points) if numeric is None else numeric
        return numeric if encoded.surprise is None else np.maximum(numeric, self._rarities(encoded).max(axis=1))

    def _rarities(self, encoded: Encoded) -> Floats:
        """In nats: a column for each numeric feature's nulls, and then for each category."""
        assert encoded.surprise is not None
        rarities, width = np.zeros(encoded.surprise.shape, order="F"), encoded.points.z.shape[1]
        if encoded.points.missing is not None:
            rarities[:, :width] = encoded.points.missing * self._null_rarities
        for place, counts in enumerate(self.encoder.categories, width):
            rarities[:, place] = counts.rarity(encoded.surprise[:, place])
        return rarities

    @cached_property
    def _null_rarities(self) -> Floats:
        """As for a category with the two values null and not null."""
        rows = self.encoder.offered + 1
        return np.log(rows / np.maximum(self.encoder.offered - self.encoder.moments.count, 1 / rows))

    def _signals(self, encoded: Encoded) -> Signals:
        assert isinstance(self.scorer, Novelty)
        measures = self.scorer.measure(encoded.points)
        terms = plain_terms(encoded, measures, len(self.encoder.categories))
        return Signals(terms, self._novelty(encoded, self.scorer.nats(measures)), encoded.points.z.shape[1])

    def shares(self, encoded: Encoded) -> Floats:
        shares = self.scorer.shares(encoded.points)
        shares = ratio(shares, row_sums(shares)[:, None])
        if encoded.surprise is not None:
            parts = np.column_stack([self.scorer.score(encoded.points), self._rarities(encoded)])
            parts *= np.where(parts >= np.minimum(parts.max(axis=1, keepdims=True), RARE), 1, _ORDINARY_WEIGHT)
            parts[:, 1 : 1 + shares.shape[1]] += shares * parts[:, :1]
            shares = ratio(parts[:, 1:], row_sums(parts[:, 1:])[:, None])
        if self.supervised:
            signals = self._signals(encoded)
            learned = self.supervised.classifier.shares(signals.terms) * (signals.novelty < RARE)[:, None]
            shares[:, : learned.shape[1]] += ratio(learned, row_sums(learned)[:, None])
        return shares

    def chance(self, scores: ArrayLike) -> Floats:
        """The score is itself an estimate, from other rows. The more cautious of the two holds."""
        return np.asarray(np.maximum(super().chance(scores), np.exp(-np.asarray(scores, dtype=float))))

    def unlabelled_scores(self, batch: Batch, totals: Totals) -> tuple[ValidationScores, Floats]:
        """Novelty; and, where there are labels to learn from, the rows themselves."""
        scores = self.in_blocks(batch.table, self._novelty)
        if totals.anomalies < MIN_EXAMPLES or not isinstance(self.scorer, Novelty):
            return ValidationScores.of(scores, batch, totals), scores
        times = instants(batch.table, self.time)
        order = batch.ranks.astype(float) if times is None else times
        table = self.encoder.plain(batch.table).append_column(_ORDER, pa.array(order))
        return ValidationScores.of(scores, batch, totals, table, VALIDATION_SAMPLE_ROWS), scores

    def tune_on(self, validation: ValidationScores, policy: Policy) -> Self:
        """Keeps the supervised model only if, on rows that it did not see, it does about as well as novelty alone."""
        # A calm week says little of the next, least of all about a moving level, where rows are far from independent.
        margin = _CALM_MARGIN if self.encoder.drift else -_CALM_MARGIN
        lowest = margin - math.log(policy.alert_rate) if policy.use_labels else -math.inf
        policy = replace(policy, calibrated=True, lowest=lowest)
        model, validation = replace(self, supervised=None).dismiss(validation, policy)
        novelty = validation.ranking()
        plain = model.cut(novelty, policy)
        anomalies = int(np.count_nonzero(validation.labels == ANOMALOUS))
        if not anomalies or policy.score is not None:
            return plain
        limit = novelty_limit(novelty, policy, float(self.usual_limit))
        plain = plain._at_most(limit, novelty)
        if validation.table is None or min(anomalies, validation.others) < MIN_EXAMPLES:
            return plain
        validation = validation.take(np.lexsort((validation.scores, validation.table[_ORDER].to_numpy())))
        table = validation.table
        assert table is not None
        supervised, ranking = fit_supervised(
            validation,
            lambda rows: self._signals(self.encoder.encode(table.take(rows))),
            self._training_terms(),
            limit,
            float(self.usual_limit),
        )
        by_labels = replace(policy, use_labels=True)
        with_labels, without_labels = (choose_threshold(rows, by_labels, RARE)[0] for rows in (ranking, novelty))
        if with_labels.method != "f1" or (with_labels.f1 or 0) < _MIN_F1_RATIO * (without_labels.f1 or 0):
            return plain
        tuning, tail = choose_threshold(ranking, policy, RARE)
        tuned = replace(model, supervised=supervised, tuning=tuning, tail=tail)
        return tuned._at_most(supervised.cut, ranking)

    def _training_terms(self) -> Floats | None:
        """A small table has few normal validation rows, but the prototypes are all of its training rows."""
        assert isinstance(self.scorer, Novelty)
        prototypes, encoder = self.scorer.prototypes, self.encoder
        if (
            not prototypes
            or len(prototypes.rows) >= PROTOTYPES
            or encoder.categories
            or (encoder.moments.count < encoder.rows).any()
        ):
            return None
        z = np.asfortranarray(prototypes.rows)
        as_rows = Encoded(Points(z, encoder.moments.centre, encoder.moments.spread, z, None), None, None)
        return plain_terms(as_rows, Measures(z, self.scorer.distances(z), np.zeros(len(z))), 0)

    def _at_most(self, limit: float, ranking: Ranking) -> Self:
        """Labels on one kind of anomaly must not lift the threshold over the others."""
        assert self.tuning
        if self.tuning.method != "f1" or self.threshold <= limit:
            return self
        lowered = choose_threshold(ranking, Policy(score=limit, calibrated=True), RARE)[0]
        note = f"the best F1 on {lowered.anomalies} labelled anomalies, lowered to keep other kinds in view"
        return replace(self, tuning=replace(lowered, method="f1", note=note))
