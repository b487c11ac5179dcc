"""All that point detectors share: choosing features, trimming, summarising and fitting.

A kind subclasses `PointDetector`, and its `learn` turns a `Training` into a `Scorer`.
"""

import hashlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from oddlot.detectors.arrays import Flags, Floats, Labels, lowest
from oddlot.detectors.base import PREPARATION_ROWS, Detector, Model, Preparation
from oddlot.detectors.batch import ANOMALOUS, UNKNOWN, Batch
from oddlot.detectors.categories import Categories
from oddlot.detectors.columns import choose_columns
from oddlot.detectors.encoding import Encoder, Features
from oddlot.detectors.errors import DetectorError
from oddlot.detectors.fences import Fences
from oddlot.detectors.moments import Comoments, Moments
from oddlot.detectors.point_model import PointModel, block_rows
from oddlot.detectors.reading import numbers, texts
from oddlot.detectors.scorer import Scorer, Training
from oddlot.detectors.summary import Sample, Summary
from oddlot.detectors.transforms import choose_transforms

LARGEST = 1e150  # beyond this a square overflows, so such a value counts as infinite
PROBE_ROWS = 1024


@dataclass(frozen=True)
class PointDetector(Detector):
    needs_covariance: ClassVar[bool] = False

    @property
    def sample_rows(self) -> int:
        """Rows that summaries must keep. With 0, `Training.sample` is drawn from the preparation's 8,192."""
        return 0

    @abstractmethod
    def learn(self, training: Training) -> Scorer: ...

    def model(self, encoder: Encoder, training: Training) -> PointModel:
        if training.width:
            return PointModel(encoder, self.learn(training))
        from oddlot.detectors.gaussian import Gaussian  # without numbers, every kind scores the rarity of categories

        return PointModel(encoder, Gaussian().learn(training))

    def prepare(self, sample: Batch) -> "PointPreparation":
        usable = sample.labels != ANOMALOUS
        if not usable.any():
            raise DetectorError("There are no training rows that are not labelled anomalous.")
        chosen = choose_columns(sample.table, self.features, {*self.ignore, *self.segment, self.time or ""})
        fenced = self.trim and bool((sample.labels == UNKNOWN).any())
        reads = fenced or self.transform != "none"
        values = numbers(sample.table, chosen.numeric)[usable] if reads else np.empty((0, len(chosen.numeric)))
        transforms = choose_transforms(self.transform, chosen.numeric, values)
        features = Features(chosen.numeric, transforms, chosen.categorical, chosen.left_out)
        fences = None
        if fenced:
            timed = self.time in sample.table.column_names
            times = sample.table[self.time].cast(pa.int64()).to_numpy()[usable] if timed else None
            fences = Fences.learn(values, times)
        return PointPreparation(self, features, fences, sample)


@dataclass(frozen=True)
class PointSummary(Summary):
    moments: Moments
    comoments: Comoments | None
    categories: tuple[Categories, ...]
    sample: Sample | None

    @classmethod
    def combine(cls, parts: Sequence[Self]) -> Self:
        comoments = [part.comoments for part in parts if part.comoments]
        samples = [part.sample for part in parts if part.sample]
        return cls(
            sum(part.count for part in parts),
            Moments.merge([part.moments for part in parts]),
            Comoments.merge(comoments) if comoments else None,
            tuple(map(Categories.merge, zip(*(part.categories for part in parts), strict=True))),
            Sample.merge(samples) if samples else None,
        )


@dataclass(frozen=True)
class PointPreparation(Preparation):
    detector: PointDetector
    features: Features
    fences: Fences | None
    sample: Batch

    @property
    def columns(self) -> tuple[str, ...]:
        return self.features.columns

    def summary_key(self, unknown_ranges: Mapping[str, tuple[float, float]]) -> str:
        features, detector = self.features, self.detector
        cutting = self.fences.cutting(features.numeric, unknown_ranges) if self.fences else []
        read = (features.numeric, features.transforms, features.categorical)
        key = (read, detector.needs_covariance, detector.sample_rows, cutting)
        return hashlib.sha256(repr(key).encode()).hexdigest()[:24]

    def summarise(self, batch: Batch) -> PointSummary:
        step, features = block_rows(len(self.columns)), self.features
        moments, comoments, kept = [], [], []
        for start in range(0, max(len(batch), 1), step):
            values = numbers(batch.table.slice(start, step), features.numeric)
            keep = self._trains(values, batch.labels[start : start + step])
            values = features.transformed(values if keep.all() else np.compress(keep, values.T, axis=1).T)
            kept.append(keep)
            moments.append(Moments.of(values))
            if self.detector.needs_covariance:
                comoments.append(Comoments.of(values))
        rows = np.flatnonzero(np.concatenate(kept))
        categories = tuple(Categories.of(texts(batch.table, name).take(rows)) for name in features.categorical)
        sample = None
        if size := self.detector.sample_rows:
            chosen = batch.take(rows[lowest(batch.ranks[rows], size)])
            sample = Sample(features.plain(chosen.table), chosen.ranks, size)
        merged = Comoments.merge(comoments) if comoments else None
        return PointSummary(len(rows), Moments.merge(moments), merged, categories, sample)

    def fit(self, summary: Summary) -> Model:
        assert isinstance(summary, PointSummary)
        if summary.count < 2:
            raise DetectorError(f"Fitting needs at least 2 usable training rows, and there are {summary.count}.")
        encoder = Encoder(self.features, summary.count, summary.moments, summary.categories)
        sample = summary.sample
        training = Training(
            summary.count,
            summary.moments,
            summary.comoments,
            lambda: encoder.points(sample.table if sample else self._training_rows(PREPARATION_ROWS)),
        )
        model = self.detector.model(encoder, training)
        probe = np.sort(model.score_table(self._training_rows(PROBE_ROWS), model.scorer))
        probe = probe[~np.isnan(probe)]
        return replace(model, usual_limit=float(probe[int(0.99 * len(probe))])) if len(probe) else model

    def _training_rows(self, count: int) -> pa.Table:
        """Those of the sample's `count` lowest ranks that train."""
        rows = self.sample.take(lowest(self.sample.ranks, count))
        keep = self._trains(numbers(rows.table, self.features.numeric), rows.labels)
        return rows.table if keep.all() else rows.table.filter(keep)

    def _trains(self, values: Floats, labels: Labels) -> Flags:
        keep: Flags = labels != ANOMALOUS
        if not (values.min(initial=0) > -LARGEST and values.max(initial=0) < LARGEST):
            keep &= ~(np.abs(values) >= LARGEST).any(axis=1)
            if not self.features.categorical:
                keep &= ~np.isnan(values).all(axis=1)
        if self.fences and (unknown := labels == UNKNOWN).any():
            keep &= ~(unknown & self.fences.outside(values))
        return keep
