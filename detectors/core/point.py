"""All that point detectors share: choosing features, trimming, summarising and fitting.

A kind subclasses `PointDetector`, and its `learn` turns a `Training` into a `Scorer`.
"""

import hashlib
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Flags, Floats, Labels, kept_rows, lowest, surely_within
from oddlot.detectors.core.base import PREPARATION_ROWS, Detector, Model, Preparation
from oddlot.detectors.core.batch import ANOMALOUS, UNKNOWN, Batch, Memory
from oddlot.detectors.core.point_model import PointModel, block_rows
from oddlot.detectors.core.reading import instants, numbers, texts
from oddlot.detectors.core.scorer import Points, RarityScorer, Scorer, Training
from oddlot.detectors.core.serialisation import Deferred
from oddlot.detectors.core.summary import Sample, Summary
from oddlot.detectors.core.windowing.category_counts import commonest_values
from oddlot.detectors.core.windowing.model import WindowPreparation, point_names
from oddlot.detectors.core.windowing.spec import WindowSpec
from oddlot.detectors.errors import DetectorError
from oddlot.detectors.features.baselines import Baselines
from oddlot.detectors.features.categories import Categories
from oddlot.detectors.features.cells import Cells, GroupMoments
from oddlot.detectors.features.encoding import Encoder, Features
from oddlot.detectors.features.grouping import Grouping
from oddlot.detectors.features.roles import Columns, choose_columns
from oddlot.detectors.features.trailing import MIN_ROWS
from oddlot.detectors.features.transforms import choose_transforms
from oddlot.detectors.features.trimming.fences import Fences
from oddlot.detectors.features.trimming.local_fences import LocalFences
from oddlot.detectors.features.usual import UsualRanges
from oddlot.detectors.stats.moments import Comoments, Moments

LARGEST = 1e150  # beyond this a square overflows, so such a value counts as infinite
PROBE_ROWS = 1024  # scored to find `usual_limit`; about ten lie beyond its quantile
_USUAL_QUANTILE = 0.99


@dataclass(frozen=True)
class PointDetector(Detector):
    """A detector that scores each row by its own values, standardised by the training mean and spread."""

    needs_covariance: ClassVar[bool] = False
    usual_rows: ClassVar[int] = PROBE_ROWS  # from which the ranges in reasons are taken

    @property
    def sample_rows(self) -> int:
        """Rows that summaries must keep. With 0, `Training.sample` is drawn from the preparation's 8,192."""
        return 0

    @abstractmethod
    def learn(self, training: Training) -> Scorer: ...

    def model(self, encoder: Encoder, training: Training) -> PointModel:
        return PointModel(encoder, self.learn(training) if training.width else RarityScorer())

    @property
    def memory(self) -> Memory:
        return Memory(MIN_ROWS, self.trailing, tuple(self.segment)) if self.trailing else Memory()

    @property
    def reads_matrix(self) -> bool:
        return self.features is None and not (self.required_columns or self.ignore or self.time or self.trailing)

    def prepare(self, sample: Batch) -> Preparation:
        return self.prepare_windows(sample) if self.trailing else self.prepare_rows(sample)

    def prepare_windows(self, sample: Batch, size: int = 1, entity: Sequence[str] = ()) -> WindowPreparation:
        """For points made of the last `size` rows of an entity, less any trailing median."""
        groups = tuple(dict.fromkeys((*entity, *self.segment)))
        shared = {name: getattr(self, name) for name in ("features", "transform", "trim", "segment", "time")}
        plain = _RowStatistics(ignore=(*self.ignore, *groups), **shared).prepare_rows(sample)
        features = plain.features
        counts = size > 1 and not features.numeric
        counted = commonest_values(features, sample.table.filter(sample.labels != ANOMALOUS)) if counts else {}
        spec = WindowSpec(features, size, self.trailing if features.numeric else None, groups, self.time, counted)
        return WindowPreparation(spec, plain, self.for_windows(point_names(spec)))

    def prepare_rows(self, sample: Batch) -> "PointPreparation":
        """For rows that are each a point by themselves."""
        usable = sample.labels != ANOMALOUS
        if not usable.any():
            raise DetectorError("There are no training rows that are not labelled anomalous.")
        chosen = self.choose(sample.table)
        fenced = self.trim and bool((sample.labels == UNKNOWN).any())
        reads = fenced or self.transform != "none"
        values = (
            kept_rows(numbers(sample.table, chosen.numeric), usable) if reads else np.empty((0, len(chosen.numeric)))
        )
        transforms = choose_transforms(self.transform, chosen.numeric, values)
        grouping = None
        if chosen.numeric and (self.segment or self.context):
            grouping = Grouping(tuple(self.segment), tuple(dict.fromkeys(self.context)), self.time, self.timezone)
        features = Features(chosen.numeric, transforms, chosen.categorical, chosen.left_out, grouping)
        fences = self._fences(_filtered(sample.table, usable), values, grouping) if fenced else None
        return PointPreparation(self, features, fences, sample)

    def choose(self, table: pa.Table) -> Columns:
        ignored = {*self.ignore, *self.segment, self.time or ""}
        return choose_columns(table, self.features, ignored, time=self.time, timezone=self.timezone)

    def for_windows(self, names: Sequence[str]) -> Self:
        """The detector of the points that windows make, whose features have these names."""
        return replace(self, features=names, transform="none", trailing=None)

    def _fences(self, table: pa.Table, values: Floats, grouping: Grouping | None) -> Fences | LocalFences:
        times = instants(table, self.time)
        return LocalFences.learn(grouping, table, values, times) if grouping else Fences.learn(values, times)


@dataclass(frozen=True)
class _RowStatistics(PointDetector):
    """Fitted for its encoder alone, from which a windowed model takes each feature's usual values."""

    def learn(self, training: Training) -> Scorer:
        return RarityScorer()


@dataclass(frozen=True)
class PointSummary(Summary, tag="point.summary"):
    moments: Moments
    comoments: Comoments | None
    categories: tuple[Categories, ...]
    sample: Sample | None
    cells: Cells | None
    # For each numeric feature, the rows in which it was withheld, which is not the same as missing.
    withheld: Floats | None = None

    @classmethod
    def combine(cls, parts: Sequence[Self]) -> Self:
        comoments = [part.comoments for part in parts if part.comoments]
        samples = [part.sample for part in parts if part.sample]
        cells = [part.cells for part in parts if part.cells]
        withheld = [part.withheld for part in parts if part.withheld is not None]
        return cls(
            sum(part.count for part in parts),
            Moments.merge([part.moments for part in parts]),
            Comoments.merge(comoments) if comoments else None,
            tuple(map(Categories.merge, zip(*(part.categories for part in parts), strict=True))),
            Sample.merge(samples) if samples else None,
            Cells.merge(cells) if cells else None,
            np.sum(withheld, axis=0) if withheld else None,
        )


@dataclass(frozen=True)
class PointPreparation(Preparation):
    detector: PointDetector
    features: Features
    fences: Fences | LocalFences | None
    sample: Batch

    @property
    def columns(self) -> tuple[str, ...]:
        return self.features.columns

    def summary_key(self, unknown_ranges: Mapping[str, tuple[float, float]]) -> str:
        features, detector = self.features, self.detector
        cutting = self.fences.cache_key(features.numeric, unknown_ranges) if self.fences else []
        read = (features.numeric, features.transforms, features.categorical, features.grouping)
        key = (read, detector.needs_covariance, detector.sample_rows, cutting)
        return hashlib.sha256(repr(key).encode()).hexdigest()[:24]

    def summarise(self, batch: Batch) -> PointSummary:
        if set(batch.withheld).isdisjoint(self.columns):
            return self._summarise_rows(batch)
        return self._summarise_other_columns(batch)

    def _summarise_other_columns(self, batch: Batch) -> PointSummary:
        features, grouping = self.features, self.features.grouping
        if grouping and not set(batch.withheld).isdisjoint(grouping.segment):
            return self._summarise_rows(batch.slice(0, 0))
        # A column that is absent reads as all missing.
        spoiled = [name for name in batch.table.column_names if name in batch.withheld]
        summary = self._summarise_rows(replace(batch, table=batch.table.drop_columns(spoiled)))
        nothing = self._summarise_rows(batch.slice(0, 0))
        categories = zip(features.categorical, nothing.categories, summary.categories, strict=True)
        return replace(
            summary,
            comoments=nothing.comoments,
            sample=nothing.sample,
            categories=tuple(none if name in spoiled else counts for name, none, counts in categories),
            withheld=np.array([float(summary.count) if name in spoiled else 0.0 for name in features.numeric]),
        )

    def _summarise_rows(self, batch: Batch) -> PointSummary:
        step = max(len(batch), 1) if self.features.grouping else block_rows(len(self.columns))
        blocks = [self._summarise_block(batch.slice(start, step)) for start in range(0, max(len(batch), 1), step)]
        summary = blocks[0][0] if len(blocks) == 1 else PointSummary.combine([part for part, _ in blocks])
        if not (size := self.detector.sample_rows):
            return summary
        rows = np.flatnonzero(np.concatenate([keep for _, keep in blocks]))
        chosen = batch.take(rows[lowest(batch.ranks[rows], size)])
        return replace(summary, sample=Sample(self.features.plain(chosen.table), chosen.ranks, size))

    def _summarise_block(self, batch: Batch) -> tuple[PointSummary, Flags]:
        table, features, grouping = batch.table, self.features, self.features.grouping
        values = numbers(table, features.numeric)
        keep = self.trains(table, values, batch.labels)
        table = _filtered(table, keep) if grouping or features.categorical else table
        values, cells = features.transformed(kept_rows(values, keep)), None
        if grouping:
            known = grouping.known(table)
            groups = GroupMoments.of(grouping.cells(table, known), values)
            cells = Cells(pa.table({"segment": known}), grouping.span, groups)
        comoments = Comoments.of(values) if self.detector.needs_covariance and not grouping else None
        categories = tuple(Categories.of(texts(table, name)) for name in features.categorical)
        return PointSummary(len(values), Moments.of(values), comoments, categories, None, cells), keep

    def fit(self, summary: Summary) -> Model:
        assert isinstance(summary, PointSummary)
        if summary.count < 2:
            raise DetectorError(f"Fitting needs at least 2 usable training rows, and there are {summary.count}.")
        grouping, cells = self.features.grouping, summary.cells
        baselines = Baselines.learn(grouping, cells, summary.moments) if grouping and cells else None
        encoder = Encoder(
            self.features, summary.count, summary.moments, summary.categories, baselines, summary.withheld
        )

        encoder, rows = self.training_rows(encoder)

        def draw() -> Points:
            table = summary.sample.table if summary.sample else rows(PREPARATION_ROWS)
            if not table.num_rows:
                raise DetectorError("Too few of the training rows are usable: nearly all are empty or infinite.")
            return encoder.points(table)

        training = Training(
            summary.count, summary.moments, summary.comoments, self.features.transforms, draw, encoder.relative
        )
        if (shown := rows(self.detector.usual_rows)).num_rows:
            original = numbers(shown, self.features.numeric)
            encoder = replace(encoder, usual=UsualRanges.learn(encoder.points(shown), original, encoder.relative))
        model = self.detector.model(encoder, training)
        return replace(
            model, usual_limit=Deferred(lambda: _usual_limit(model, rows(PROBE_ROWS)))
        )  # only tuning reads it

    def training_rows(self, encoder: Encoder) -> tuple[Encoder, Callable[[int], pa.Table]]:
        """The final encoder, and a way to draw up to so many rows of the sample that train, lowest rank first."""

        @cache
        def rows(count: int) -> pa.Table:
            drawn = self.sample.take(lowest(self.sample.ranks, count))
            return _filtered(
                drawn.table, self.trains(drawn.table, numbers(drawn.table, self.features.numeric), drawn.labels)
            )

        return encoder, rows

    def trains(self, table: pa.Table, values: Floats, labels: Labels) -> Flags:
        keep: Flags = labels != ANOMALOUS
        if not surely_within(values, LARGEST):
            keep &= ~(np.abs(values) >= LARGEST).any(axis=1)
            if not self.features.categorical:
                keep &= ~np.isnan(values).all(axis=1)
        if self.fences and (unknown := labels == UNKNOWN).any():
            keep &= ~(unknown & self.fences.outside(table, values))
        return keep


def _usual_limit(model: PointModel, rows: pa.Table) -> float:
    scores = np.sort(model.in_blocks(rows, model.score_encoded))
    scores = scores[~np.isnan(scores)]
    return float(scores[int(_USUAL_QUANTILE * len(scores))]) if len(scores) else -math.inf


def _filtered(table: pa.Table, keep: Flags) -> pa.Table:
    return table if keep.all() else table.filter(keep)
