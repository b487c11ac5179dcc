"""A bounded, mergeable record of how validation rows scored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Flags, Floats, Labels, Positions
from oddlot.detectors.core.batch import ANOMALOUS, UNKNOWN, Batch
from oddlot.detectors.errors import DetectorError

SAMPLE_ROWS = 4096  # of the lower scores, which only place the median and quartiles
MIN_TOP = 1000  # highest scores that are always kept exactly, and the most that a tail is fitted on


@dataclass(frozen=True)
class Totals:
    """Of the whole validation window, known before it is read."""

    rows: int
    anomalies: int
    alert_rate: float

    @property
    def top(self) -> int:
        return max(10 * self.anomalies, math.ceil(5 * self.alert_rate * self.rows), MIN_TOP)


@dataclass(frozen=True)
class Ranking:
    """Scores, highest first, each standing for `weights` rows."""

    scores: Floats
    labels: Labels
    weights: Floats

    @staticmethod
    def of(scores: Floats, labels: Labels, weights: Floats) -> "Ranking":
        order = np.argsort(-scores)
        return Ranking(scores[order], labels[order], weights[order])

    def where(self, keep: Flags) -> "Ranking":
        return Ranking(self.scores[keep], self.labels[keep], self.weights[keep])

    @property
    def rows(self) -> float:
        return float(self.weights.sum())

    def level(self, share: float) -> float:
        """The score that this share of the rows exceed."""
        return float(self.levels(np.array(share)))

    def levels(self, shares: Floats) -> Floats:
        above = np.cumsum(self.weights)
        return np.asarray(
            self.scores[np.minimum(np.searchsorted(above, shares * above[-1], side="right"), len(above) - 1)]
        )


@dataclass(frozen=True)
class ValidationScores:
    """Every labelled anomaly, every other row that scored above `floor`, and a uniform sample of the rest.

    `table` holds the same rows, for a model that learns from them. `alerts` are labelled rows that scored high.
    """

    scores: Floats
    labels: Labels
    sampled: Flags
    others: int
    top: int
    floor: float = -math.inf
    table: pa.Table | None = None
    alerts: tuple[Batch, ...] = ()

    @staticmethod
    def of(
        scores: Floats, batch: Batch, totals: Totals, table: pa.Table | None = None, sample: int = SAMPLE_ROWS
    ) -> "ValidationScores":
        sampled = batch.ranks <= np.uint64(min((sample << 64) // max(totals.rows, 1), (1 << 64) - 1))
        others = int(np.count_nonzero((batch.labels != ANOMALOUS) & ~np.isnan(scores)))
        return ValidationScores(scores, batch.labels, sampled, others, totals.top, table=table)._bounded()

    @staticmethod
    def merge(parts: Sequence["ValidationScores"]) -> "ValidationScores":
        if not parts:
            raise DetectorError("There are no validation rows.")
        return ValidationScores(
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.sampled for part in parts]),
            sum(part.others for part in parts),
            parts[0].top,
            max(part.floor for part in parts),
            None if parts[0].table is None else pa.concat_tables([part.table for part in parts]),
            tuple(batch for part in parts for batch in part.alerts),
        )._bounded()

    @property
    def weights(self) -> Floats:
        """How many rows each entry stands for."""
        anomalous = self.labels == ANOMALOUS
        exact = anomalous | (self.scores > self.floor)
        rest = self.others - np.count_nonzero(exact & ~anomalous)
        return np.where(exact, 1.0, rest / max(int(np.count_nonzero(~exact)), 1))

    def ranking(self) -> Ranking:
        if self.floor == -math.inf:
            return Ranking.of(self.scores, self.labels, self.weights)
        # The row at the floor marks where the gap under the lowest exact score ends.
        marked = replace(self, scores=np.append(self.scores, self.floor), labels=np.append(self.labels, UNKNOWN))
        return Ranking.of(marked.scores, marked.labels, marked.weights)

    def _bounded(self) -> "ValidationScores":
        anomalous, scored = self.labels == ANOMALOUS, ~np.isnan(self.scores)
        others, floor = self.scores[scored & ~anomalous], self.floor
        if len(others) > self.top:
            others.partition(-self.top - 1)
            floor = max(floor, float(others[-self.top - 1]))
        kept = scored & (anomalous | self.sampled | (self.scores > floor))
        return replace(self.take(np.flatnonzero(kept)), floor=floor)

    def without(self, left_out: Flags) -> "ValidationScores":
        """As if these entries, none of them anomalous, had not been among the rows."""
        others = self.others - round(self.weights[left_out].sum())
        return replace(self.take(np.flatnonzero(~left_out)), others=others)

    def take(self, rows: Positions) -> "ValidationScores":
        table = None if self.table is None else self.table.take(rows)
        return replace(
            self, scores=self.scores[rows], labels=self.labels[rows], sampled=self.sampled[rows], table=table
        )
