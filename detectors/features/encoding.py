"""From table columns to the numbers that point detectors score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Flags, Floats, ratio
from oddlot.detectors.core.reading import column, numbers, seconds, texts
from oddlot.detectors.core.scorer import Points
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.features.baselines import Baselines
from oddlot.detectors.features.categories import Categories, never_seen
from oddlot.detectors.features.conditioning.drift import Drift
from oddlot.detectors.features.conditioning.model import Conditioning
from oddlot.detectors.features.grouping import Grouping
from oddlot.detectors.features.transforms import Transform
from oddlot.detectors.features.usual import UsualRanges
from oddlot.detectors.stats.moments import Moments


@dataclass(frozen=True)
class Features(Stored, tag="features"):
    """The columns that are read, and how."""

    numeric: tuple[str, ...]
    transforms: tuple[Transform, ...]
    categorical: tuple[str, ...]
    left_out: Mapping[str, str]
    grouping: Grouping | None

    @cached_property
    def columns(self) -> tuple[str, ...]:
        segment = self.grouping.segment if self.grouping else ()
        return tuple(dict.fromkeys((*self.numeric, *self.categorical, *segment)))

    @cached_property
    def _active_transforms(self) -> list[tuple[int, Transform]]:
        return [(position, transform) for position, transform in enumerate(self.transforms) if transform]

    def transformed(self, values: Floats) -> Floats:
        """Transform a matrix of the numeric features, in place."""
        for position, transform in self._active_transforms:
            values[:, position] = transform.apply(values[:, position])
        return values

    def original(self, values: Floats) -> Floats:
        original = values.copy()
        for position, transform in self._active_transforms:
            original[:, position] = transform.invert(values[:, position])
        return original

    def plain(self, table: pa.Table) -> pa.Table:
        """Just these columns, in types that are the same for every batch."""
        columns = {name: texts(table, name) for name in self.columns if name not in self.numeric}
        columns |= dict(zip(self.numeric, numbers(table, self.numeric).T, strict=True))
        if self.grouping and self.grouping.context and self.grouping.time:
            columns[self.grouping.time] = column(table, self.grouping.time)
        return pa.table(columns)


@dataclass(frozen=True)
class Encoded:
    """`surprise` is in nats, a column for each numeric feature's nulls and then each category; None if all zero."""

    points: Points
    surprise: Floats | None
    empty: Flags | None


@dataclass(frozen=True)
class Encoder(Stored, tag="encoder"):
    """Features, and what training showed to be usual for them."""

    features: Features
    rows: int
    moments: Moments
    categories: tuple[Categories, ...]
    baselines: Baselines | None
    withheld: Floats | None = None
    conditioning: Conditioning | None = None
    usual: UsualRanges | None = None

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.features.columns, *(self.conditioning.columns if self.conditioning else ()))))

    @property
    def drift(self) -> Drift | None:
        return self.conditioning.drift if self.conditioning else None

    @property
    def relative(self) -> Flags:
        """Numeric features for which each row has its own centre and spread."""
        width = len(self.features.numeric)
        explained = self.conditioning.explained(width) if self.conditioning else np.zeros(width, np.bool_)
        return explained | bool(self.baselines)

    @property
    def offered(self) -> Floats:
        """For each numeric feature, the training rows in which it was not withheld."""
        return np.asarray(
            np.full(len(self.moments.count), float(self.rows)) - (0 if self.withheld is None else self.withheld)
        )

    def with_levels(self, table: pa.Table, past: pa.Table | None = None) -> pa.Table:
        """The rows, with a column for the level of each drifting feature, which `points` reads."""
        if not (self.conditioning and self.drift):
            return table
        tables = [table] if past is None else [past, table]
        times = np.concatenate([seconds(each, self.conditioning.time) for each in tables])
        offsets = np.concatenate([self.conditioning.offsets(each, self.unconditioned(each)) for each in tables])
        levels = self.drift.levels(times, offsets, len(times) - table.num_rows)
        for name, values in zip(self._level_columns, levels.T, strict=True):
            table = table.append_column(name, pa.array(values))
        return table

    @property
    def _level_columns(self) -> list[str]:
        return [f"\0level {feature}" for feature in (self.drift.features if self.drift else ())]

    def plain(self, table: pa.Table) -> pa.Table:
        """Just what `points` and `encode` read, in types that are the same for every batch."""
        plain = self.features.plain(table)
        if self.conditioning:
            columns = {name: texts(table, name) for name in self.conditioning.columns}
            columns |= {name: column(table, name) for name in (*self._level_columns, self.conditioning.time) if name}
            plain = pa.table(columns | dict(zip(plain.column_names, plain.columns, strict=True)))
        return plain

    def points(self, table: pa.Table) -> Points:
        points = self.unconditioned(table)
        if self.conditioning is None:
            return points
        levels = np.array([column(table, name) for name in self._level_columns], float).T
        return self.conditioning.adjust(table, points, levels)

    def unconditioned(self, table: pa.Table) -> Points:
        values = self.features.transformed(numbers(table, self.features.numeric))
        if not self.moments.count.all():
            values[:, self.moments.count == 0] = np.nan  # nothing is known to compare these with
        overall = self.moments.centre, self.moments.spread
        return Points.of(values, *(self.baselines.adjust(table, *overall) if self.baselines else overall))

    def encode(self, table: pa.Table) -> Encoded:
        points = self.points(table)
        if points.missing is None and not self.categories:
            return Encoded(points, None, None)
        width = len(self.features.numeric)
        surprise = np.zeros((table.num_rows, width + len(self.categories)), order="F")
        empty = np.full(table.num_rows, not width)
        if points.missing is not None:
            surprise[:, :width] = points.missing * (self.moments.count == self.offered) * never_seen(self.rows)
            empty = np.asarray(points.missing.all(axis=1))
        for position, (name, counts) in enumerate(zip(self.features.categorical, self.categories, strict=True)):
            values = texts(table, name)
            surprise[:, width + position] = counts.surprise(values)
            empty &= values.is_null().to_numpy(zero_copy_only=False) if values.null_count else False
        return Encoded(points, surprise, empty)

    def parameters(self) -> pa.Table:
        moments = self.moments
        parts = [self._parameters([None], moments.centre, moments.variance, moments.count)]
        for names, group in self.baselines.named_groups() if self.baselines else ():
            parts.append(self._parameters(names, group.mean, ratio(group.squares, group.count), group.count))
        return pa.concat_tables(parts)

    def _parameters(self, segments: Sequence[str | None], mean: Floats, variance: Floats, count: Floats) -> pa.Table:
        names, transforms = self.features.numeric, [transform.name for transform in self.features.transforms]
        return pa.table(
            {
                "feature": pa.array(names * len(segments), pa.string()),
                "segment": pa.array([segment for segment in segments for _ in names], pa.string()),
                "transform": pa.array(transforms * len(segments), pa.string()),
                "mean": mean.ravel(),
                "variance": variance.ravel(),
                "count": count.ravel().astype(np.int64),
            }
        )
