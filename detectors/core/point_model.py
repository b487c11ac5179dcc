"""A fitted point detector: an encoder and a scorer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import TILE, Floats, Positions, lowest, ratio, row_sums
from oddlot.detectors.core.base import Model
from oddlot.detectors.core.batch import ANOMALOUS, NORMAL, UNKNOWN, Batch, Memory
from oddlot.detectors.core.scorer import Scorer
from oddlot.detectors.explanations.explanation import Explanation
from oddlot.detectors.explanations.reasons import explain_points
from oddlot.detectors.features.encoding import Encoded, Encoder
from oddlot.detectors.thresholds.dismissals import Dismissals, dismissal_level
from oddlot.detectors.thresholds.epsilon import Policy
from oddlot.detectors.thresholds.validation_scores import Totals, ValidationScores

BLOCK_VALUES = 1 << 18
_ALERT_ROWS = 512  # of each label, whose reasons are read in tuning


def block_rows(width: int) -> int:
    """Rows that are worked on at once, so that their numbers stay in the cache."""
    return max(BLOCK_VALUES // max(width, 1) // TILE, 4) * TILE


@dataclass(frozen=True)
class PointModel(Model, tag="point.model"):
    encoder: Encoder
    scorer: Scorer
    dismissals: Dismissals | None = field(default=None, kw_only=True)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.encoder.columns

    @property
    def memory(self) -> Memory:
        return Memory(duration=self.encoder.drift.memory) if self.encoder.drift else Memory()

    @property
    def left_out(self) -> Mapping[str, str]:
        return self.encoder.features.left_out

    @property
    def default_threshold(self) -> float:
        return self.scorer.threshold

    def parameters(self) -> pa.Table:
        return self.encoder.parameters()

    def score(self, rows: Any) -> Floats:
        if isinstance(rows, Batch):
            return self.score_batch(rows)
        features = self.encoder.features
        packed = (self.inputs or self.columns) == features.numeric == self.columns and not features.grouping
        packed &= not (self.encoder.conditioning or self.dismissals)
        return self._scores(self.encoder.with_levels(self._table(rows, packed)))

    def score_batch(self, batch: Batch) -> Floats:
        return self._scores(self.encoder.with_levels(batch.table, batch.past))

    def _scores(self, table: pa.Table) -> Floats:
        scores = self.in_blocks(table, self.score_encoded)
        if self.dismissals:
            over = np.flatnonzero(scores > self.threshold)
            scores[over[[each.under_threshold for each in self._explain(table, over)]]] = self.threshold
        return scores

    def score_encoded(self, encoded: Encoded) -> Floats:
        scores = self.scorer.score(encoded.points)
        return scores if encoded.surprise is None else self.scorer.with_surprise(scores, row_sums(encoded.surprise))

    def in_blocks(self, table: pa.Table, score: Callable[[Encoded], Floats]) -> Floats:
        scores, step = np.empty(table.num_rows), block_rows(len(self.columns))
        for start in range(0, len(scores), step):
            encoded = self.encoder.encode(table.slice(start, step))
            block = score(encoded)
            scores[start : start + step] = block if encoded.empty is None else np.where(encoded.empty, np.nan, block)
        return scores

    def explain_batch(self, batch: Batch, rows: Positions) -> list[Explanation]:
        return self._explain(self.encoder.with_levels(batch.table, batch.past), rows)

    def _explain(self, whole: pa.Table, rows: Positions) -> list[Explanation]:
        explanations, step = [], block_rows(len(self.columns))
        for start in range(0, len(rows), step):
            table = whole.take(rows[start : start + step])
            encoded = self.encoder.encode(table)
            odd = self.score_encoded(encoded) > self.threshold
            explanations += explain_points(self.encoder, table, encoded, self.shares(encoded), odd)
        return list(map(self.dismissals.noted, explanations)) if self.dismissals else explanations

    def validation_scores(self, batch: Batch, totals: Totals) -> ValidationScores:
        batch = replace(batch, table=self.encoder.with_levels(batch.table, batch.past))
        found, scores = self.unlabelled_scores(batch, totals)
        # Where every row has a label, only rows that stand far apart can be dismissed alerts.
        high = scores > (float(self.usual_limit) if (batch.labels == UNKNOWN).any() else self.default_threshold)
        members = [np.flatnonzero(high & (batch.labels == label)) for label in (NORMAL, ANOMALOUS)]
        rows = np.concatenate([each[lowest(batch.ranks[each], _ALERT_ROWS)] for each in members])
        return replace(found, alerts=(batch.take(rows),) if len(rows) else ())

    def unlabelled_scores(self, batch: Batch, totals: Totals) -> tuple[ValidationScores, Floats]:
        """Scores that owe nothing to an earlier tuning: as tuning keeps them, and for each row."""
        scores = self.in_blocks(batch.table, self.score_encoded)
        return ValidationScores.of(scores, batch, totals), scores

    def tune_on(self, validation: ValidationScores, policy: Policy) -> Self:
        model, validation = self.dismiss(validation, policy)
        return model.cut(validation.ranking(), policy)

    def dismiss(self, validation: ValidationScores, policy: Policy) -> tuple[Self, ValidationScores]:
        """Learn from the alerts that were labelled normal, and take them out of the validation rows."""
        plain = replace(self, dismissals=None)
        if not any((batch.labels == NORMAL).any() for batch in validation.alerts):
            return plain, validation
        level = dismissal_level(validation.ranking(), policy, float(self.usual_limit))
        left_out = (validation.labels == NORMAL) & (validation.scores > level)
        if not left_out.any():
            return plain, validation
        table = pa.concat_tables([self.encoder.plain(batch.table) for batch in validation.alerts])
        labels = np.concatenate([batch.labels for batch in validation.alerts])
        ranks = np.concatenate([batch.ranks for batch in validation.alerts])
        scores = plain.in_blocks(table, plain.score_encoded)
        members = [np.flatnonzero((scores > level) & (labels == label)) for label in (NORMAL, ANOMALOUS)]
        dismissed, confirmed = (each[lowest(ranks[each], _ALERT_ROWS)] for each in members)
        reasons = plain._explain(table, dismissed)
        dismissals = Dismissals.learn(reasons, plain._explain(table, confirmed))
        if not dismissals.reach:
            return plain, validation
        left_out &= ~np.isin(validation.scores, scores[dismissed[[not dismissals.cover(each) for each in reasons]]])
        return replace(self, dismissals=dismissals), validation.without(left_out)

    def shares(self, encoded: Encoded) -> Floats:
        """The scorer apportions the numeric part, which weighs against nulls and categories in nats."""
        points = encoded.points
        shares = self.scorer.shares(points)
        if encoded.surprise is None:
            return shares
        nats = row_sums(points.z**2) / 2
        nats = np.where(self.scorer.score(points) > self.threshold, nats + 2 * row_sums(encoded.surprise), nats)
        combined = encoded.surprise.copy()
        combined[:, : shares.shape[1]] += shares * ratio(nats, row_sums(shares))[:, None]
        return combined
