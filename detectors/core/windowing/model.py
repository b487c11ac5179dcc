"""Fitting and scoring a point detector on sliding windows, or against a trailing baseline.

The preparation's sample is not contiguous, so no window can be made from it. Summaries therefore keep a sample
of the points themselves, and the point detector goes through all of its stages on that.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from oddlot.detectors.core.arrays import Flags, Floats, Positions, lowest
from oddlot.detectors.core.base import PREPARATION_ROWS, Detector, Model, Preparation
from oddlot.detectors.core.batch import ANOMALOUS, Batch
from oddlot.detectors.core.point_model import PointModel
from oddlot.detectors.core.reading import numbers
from oddlot.detectors.core.summary import Sample, Summary
from oddlot.detectors.core.windowing.category_counts import CategoryCounts
from oddlot.detectors.core.windowing.lagged_values import LaggedValues
from oddlot.detectors.core.windowing.spec import WindowedBatch, WindowSpec
from oddlot.detectors.errors import DetectorError
from oddlot.detectors.explanations.explanation import Explanation
from oddlot.detectors.features.encoding import Encoder
from oddlot.detectors.thresholds.epsilon import Policy
from oddlot.detectors.thresholds.validation_scores import Totals, ValidationScores

BLOCK_VALUES = 1 << 21


@dataclass(frozen=True)
class WindowSummary(Summary, tag="window.summary"):
    """`sample` holds points, with their labels in its last column."""

    plain: Summary
    sample: Sample

    @classmethod
    def combine(cls, parts: Sequence[Self]) -> Self:
        plain, sample = Summary.merge([part.plain for part in parts]), Sample.merge([part.sample for part in parts])
        return cls(sum(part.count for part in parts), plain, sample)


@dataclass(frozen=True)
class WindowPreparation(Preparation):
    """`plain` prepares the rows themselves, for their statistics. `inner` is the detector of the points."""

    spec: WindowSpec
    plain: Preparation
    inner: Detector

    @property
    def columns(self) -> tuple[str, ...]:
        return self.spec.columns

    def summary_key(self, unknown_ranges: Mapping[str, tuple[float, float]]) -> str:
        spec = self.spec
        key = (self.plain.summary_key(unknown_ranges), spec.size, spec.trailing, spec.groups, spec.counted)
        return hashlib.sha256(repr(key).encode()).hexdigest()[:24]

    def summarise(self, batch: Batch) -> WindowSummary:
        windowed = _windowed(self.spec, batch)
        rows = np.flatnonzero(windowed.ready & ~windowed.overlaps_anomaly & (batch.labels != ANOMALOUS))
        points = windowed.points(rows[lowest(batch.ranks[rows], PREPARATION_ROWS)])
        sample = Sample(points.table.append_column("", pa.array(points.labels)), points.ranks, PREPARATION_ROWS)
        return WindowSummary(len(rows), self.plain.summarise(batch), sample)

    def fit(self, summary: Summary) -> Model:
        assert isinstance(summary, WindowSummary)
        if summary.count < 2:
            raise DetectorError(
                f"Fitting needs at least 2 training rows that each follow {self.spec.needs} or more of their own "
                f"entity, and there are {summary.count}."
            )
        plain = self.plain.fit(summary.plain)
        assert isinstance(plain, PointModel)
        points = self._points(summary.sample, plain.encoder.moments.centre)
        preparation = self.inner.prepare(points)
        inner = preparation.fit(preparation.summarise(points))
        return WindowModel(self.spec, plain.encoder, inner, usual_limit=inner.usual_limit)

    def _points(self, sample: Sample, level: Floats) -> Batch:
        *columns, labels = sample.table.columns
        named = dict(zip(sample.table.column_names, columns, strict=False))
        if self.spec.trailing:  # back at their usual level, so that chi-squared has positive expectations
            names = LaggedValues.numeric_names(self.spec)
            named |= zip(names, (numbers(sample.table, names) + level.repeat(self.spec.size)).T, strict=True)
        return Batch(pa.table(named), labels.to_numpy(), sample.ranks)


@dataclass(frozen=True)
class WindowModel(Model, tag="window.model"):
    """`encoder` describes the rows themselves, and `inner` scores their points."""

    spec: WindowSpec
    encoder: Encoder
    inner: Model

    @property
    def columns(self) -> tuple[str, ...]:
        return self.spec.columns

    @property
    def left_out(self) -> Mapping[str, str]:
        return self.spec.features.left_out

    @property
    def default_threshold(self) -> float:
        return self.inner.default_threshold

    def parameters(self) -> pa.Table:
        return self.encoder.parameters()

    def score_batch(self, batch: Batch) -> Floats:
        return self._scores(self._windowed(batch))

    def predict(self, rows: Any) -> Flags:
        """Rows that lack a full past are not flagged: their score is NaN, and later rows are judged with them."""
        windowed = self._windowed(self._batch(rows))
        return windowed.ready & ~(self._scores(windowed) <= self.threshold)

    def explain_batch(self, batch: Batch, rows: Positions) -> list[Explanation]:
        windowed = self._windowed(batch)
        described: dict[int, Explanation] = {}
        for block in self._blocks(rows[windowed.ready[rows]]):
            explanations = self.inner.explain_batch(windowed.points(block), np.arange(len(block)))
            for row, explanation in zip(block.tolist(), explanations, strict=True):
                described[row] = (
                    windowed.explain_row(self.encoder, row, explanation) if explanation.contributions else explanation
                )
        return [described.get(row) or windowed.explain_unscored(row) for row in rows.tolist()]

    def validation_scores(self, batch: Batch, totals: Totals) -> ValidationScores:
        windowed = self._windowed(batch)
        rows = np.flatnonzero(windowed.ready & (~windowed.overlaps_anomaly | (batch.labels == ANOMALOUS)))
        return ValidationScores.merge(
            [self.inner.validation_scores(windowed.points(block), totals) for block in self._blocks(rows)]
        )

    def tune_on(self, validation: ValidationScores, policy: Policy) -> Self:
        inner = self.inner.tune_on(validation, policy)
        return replace(self, inner=inner, tuning=inner.tuning, tail=inner.tail)

    def cut_at(self, threshold: float) -> Self:
        inner = self.inner.cut_at(threshold)
        return replace(self, inner=inner, tuning=inner.tuning)

    def chance(self, scores: ArrayLike) -> Floats:
        return self.inner.chance(scores)

    def _windowed(self, batch: Batch) -> WindowedBatch:
        return _windowed(self.spec, batch, self.encoder.moments.centre)

    def _scores(self, windowed: WindowedBatch) -> Floats:
        scores = np.full(len(windowed.batch), np.nan)
        for block in self._blocks(np.flatnonzero(windowed.ready)):
            scores[block] = self.inner.score_batch(windowed.points(block))
        return scores

    def _blocks(self, rows: Positions) -> Iterator[Positions]:
        step = 1 + BLOCK_VALUES // max(len(self.inner.columns), self.spec.size)
        return (rows[start : start + step] for start in range(0, max(len(rows), 1), step))


def point_names(spec: WindowSpec) -> tuple[str, ...]:
    return (CategoryCounts if spec.counted else LaggedValues).names(spec)


def _windowed(spec: WindowSpec, batch: Batch, level: Floats | None = None) -> WindowedBatch:
    return CategoryCounts(spec, batch) if spec.counted else LaggedValues(spec, batch, level)
