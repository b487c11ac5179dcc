"""`Auto`, and how it chooses what to learn from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from oddlot.detectors.auto.model import AutoModel
from oddlot.detectors.auto.novelty import Novelty
from oddlot.detectors.core.arrays import Flags, lowest
from oddlot.detectors.core.base import GROUPING_ROWS, PREPARATION_ROWS
from oddlot.detectors.core.batch import UNKNOWN, Batch
from oddlot.detectors.core.point import PointDetector, PointPreparation
from oddlot.detectors.core.point_model import PointModel
from oddlot.detectors.core.reading import instants, numbers, texts
from oddlot.detectors.core.scorer import RarityScorer, Training
from oddlot.detectors.features.categories import Categories
from oddlot.detectors.features.codes import codes_as_categories, repeating_identifiers
from oddlot.detectors.features.conditioning.model import Conditioning
from oddlot.detectors.features.encoding import Encoder
from oddlot.detectors.features.roles import Columns
from oddlot.detectors.features.trimming.fences import Fences

# Rows that miss their expected value in the same way, all through the window, show that it has an exception.
_RECURRING_ROWS = 16


@dataclass(frozen=True)
class Auto(PointDetector):
    """Scores in nats. With `adapt`, it judges each number given the categories and times that explain it."""

    algorithm: ClassVar[int] = 4
    usual_rows: ClassVar[int] = PREPARATION_ROWS

    transform: str | Mapping[str, str] = field(default="auto", kw_only=True)
    adapt: bool = True

    @property
    def adapts(self) -> bool:
        return self.adapt and not self.trailing

    def choose(self, table: pa.Table) -> Columns:
        chosen = super().choose(table)
        if self.adapt:
            chosen = codes_as_categories(table, chosen, () if isinstance(self.transform, str) else self.transform)
        # A segment's own baseline cannot say that the segment is new or rare.
        segments = [name for name in self.segment if name not in chosen.numeric]
        return replace(chosen, categorical=tuple(dict.fromkeys((*chosen.categorical, *segments))))

    def for_windows(self, names: Sequence[str]) -> Self:
        return replace(super().for_windows(names), adapt=False)

    def prepare_rows(self, sample: Batch) -> PointPreparation:
        plain = super().prepare_rows(sample.sample(PREPARATION_ROWS))
        if not (self.adapt and plain.features.numeric):
            return plain
        identifiers = repeating_identifiers(sample.table, dict(plain.features.left_out))
        categories = [name for name in plain.features.categorical if name not in self.segment]
        if not (identifiers or categories or self.time):
            return plain
        rows = sample if identifiers or categories else plain.sample
        return AdaptivePreparation(self, plain.features, plain.fences, rows, (*categories, *identifiers))

    def learn(self, training: Training, drifting: Iterable[int] = ()) -> Novelty:
        return Novelty.learn(training, self.trim, np.isin(np.arange(training.width), list(drifting)))

    def model(self, encoder: Encoder, training: Training) -> PointModel:
        if not training.width:
            return AutoModel(encoder, RarityScorer(), self.time)
        return AutoModel(encoder, self.learn(training, encoder.drift.features if encoder.drift else ()), self.time)


@dataclass(frozen=True)
class AdaptivePreparation(PointPreparation):
    """Learns from the sample which of `groupings`, and which times, explain each number."""

    groupings: tuple[str, ...]

    def training_rows(self, encoder: Encoder) -> tuple[Encoder, Callable[[int], pa.Table]]:
        # Untrimmed, as a row that is extreme for the table may be ordinary for its product or its day.
        rows = self.sample.take(lowest(self.sample.ranks, GROUPING_ROWS))
        usable = replace(self, fences=None).trains(rows.table, numbers(rows.table, self.features.numeric), rows.labels)
        rows, detector = rows.take(np.flatnonzero(usable)), self.detector
        if not len(rows):
            return super().training_rows(encoder)
        points = encoder.unconditioned(rows.table)
        conditioning = Conditioning.learn(rows.table, points, self.groupings, detector.time, detector.timezone)
        encoder = replace(encoder, conditioning=conditioning)
        rows = rows.slice(0, PREPARATION_ROWS)
        rows = replace(rows, table=encoder.with_levels(rows.table))
        rows = rows.take(np.flatnonzero(self._within_fences(encoder, rows)))
        if conditioning:
            encoder = self._with_restored_categories(encoder, rows)
        return encoder, lambda count: rows.table.slice(0, count)

    def _with_restored_categories(self, encoder: Encoder, rows: Batch) -> Encoder:
        """Summaries do not count rows that are extreme for the table. The sample says how many were ordinary."""
        counted = self.trains(rows.table, numbers(rows.table, self.features.numeric), rows.labels)
        if counted.all() or not counted.any():
            return encoder
        restored, copies = rows.table.filter(~counted), max(round(encoder.rows / counted.sum()), 1)
        categories = (
            Categories.merge([counts, Categories.of(texts(restored, name)).times(copies)])
            for name, counts in zip(self.features.categorical, encoder.categories, strict=True)
        )
        return replace(encoder, categories=tuple(categories))

    def _within_fences(self, encoder: Encoder, rows: Batch) -> Flags:
        """A number that is explained is fenced by what is left of it."""
        if self.fences is None:
            return np.ones(len(rows), np.bool_)
        values, outside = numbers(rows.table, self.features.numeric), np.zeros(len(rows), np.bool_)
        if encoder.conditioning:
            explained = encoder.conditioning.explained(values.shape[1])
            z, values[:, explained] = encoder.points(rows.table).z[:, explained], np.nan
            fences = Fences.learn(z, instants(rows.table, self.detector.time), _RECURRING_ROWS / len(rows))
            outside = fences.outside(rows.table, z)
        return np.asarray(~((outside | self.fences.outside(rows.table, values)) & (rows.labels == UNKNOWN)))
