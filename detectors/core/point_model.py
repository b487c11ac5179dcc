"""A fitted point detector: an encoder and a scorer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import TILE, Floats, Positions, ratio, row_sums
from oddlot.detectors.core.base import Model
from oddlot.detectors.core.batch import Batch
from oddlot.detectors.core.scorer import Scorer
from oddlot.detectors.explanations.explanation import Explanation
from oddlot.detectors.explanations.reasons import explain_points
from oddlot.detectors.features.encoding import Encoded, Encoder

BLOCK_VALUES = 1 << 18


def block_rows(width: int) -> int:
    """Rows that are worked on at once, so that their numbers stay in the cache."""
    return max(BLOCK_VALUES // max(width, 1) // TILE, 4) * TILE


@dataclass(frozen=True)
class PointModel(Model, tag="point.model"):
    encoder: Encoder
    scorer: Scorer

    @property
    def columns(self) -> tuple[str, ...]:
        return self.encoder.features.columns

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
        return self.in_blocks(self._table(rows, packed), self.score_encoded)

    def score_batch(self, batch: Batch) -> Floats:
        return self.in_blocks(batch.table, self.score_encoded)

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
        explanations, step = [], block_rows(len(self.columns))
        for start in range(0, len(rows), step):
            table = batch.table.take(rows[start : start + step])
            encoded = self.encoder.encode(table)
            odd = self.score_encoded(encoded) > self.threshold
            explanations += explain_points(self.encoder, table, encoded, self.shares(encoded), odd)
        return explanations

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
