"""From table columns to the numbers that point detectors score."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from oddlot.detectors.arrays import Flags, Floats
from oddlot.detectors.categories import Categories, never_seen
from oddlot.detectors.moments import Moments
from oddlot.detectors.reading import numbers, texts
from oddlot.detectors.scorer import Points
from oddlot.detectors.stored import Stored
from oddlot.detectors.transforms import Transform


@dataclass(frozen=True)
class Features(Stored):
    """The columns that are read, and how."""

    numeric: tuple[str, ...]
    transforms: tuple[Transform, ...]
    categorical: tuple[str, ...]
    left_out: Mapping[str, str]

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.numeric, *self.categorical)

    def transformed(self, values: Floats) -> Floats:
        """Transform a matrix of the numeric features, in place."""
        for position, transform in enumerate(self.transforms):
            if transform:
                values[:, position] = transform.apply(values[:, position])
        return values

    def original(self, values: Floats) -> Floats:
        columns = [transform.invert(column) for transform, column in zip(self.transforms, values.T, strict=True)]
        return np.column_stack(columns) if columns else values

    def plain(self, table: pa.Table) -> pa.Table:
        """Just these columns, in types that are the same for every batch."""
        values = numbers(table, self.numeric)
        return pa.table([*values.T, *(texts(table, name) for name in self.categorical)], list(self.columns))


@dataclass(frozen=True)
class Encoded:
    """`surprise` is in nats, a column for each numeric feature's nulls and then each category; None if all zero."""

    points: Points
    surprise: Floats | None
    empty: Flags | None


@dataclass(frozen=True)
class Encoder(Stored):
    """Features, and what training showed to be usual for them."""

    features: Features
    rows: int
    moments: Moments
    categories: tuple[Categories, ...]

    @cached_property
    def _baseline(self) -> tuple[Floats, Floats]:
        return self.moments.centre, self.moments.spread

    def points(self, table: pa.Table) -> Points:
        values = self.features.transformed(numbers(table, self.features.numeric))
        if not self.moments.count.all():
            values[:, self.moments.count == 0] = np.nan  # nothing is known to compare these with
        return Points.of(values, *self._baseline)

    def encode(self, table: pa.Table) -> Encoded:
        points = self.points(table)
        if points.missing is None and not self.categories:
            return Encoded(points, None, None)
        width = len(self.features.numeric)
        surprise = np.zeros((table.num_rows, width + len(self.categories)), order="F")
        empty = np.full(table.num_rows, not width)
        if points.missing is not None:
            surprise[:, :width] = points.missing * (self.moments.count == self.rows) * never_seen(self.rows)
            empty = np.asarray(points.missing.all(axis=1))
        for position, (name, counts) in enumerate(zip(self.features.categorical, self.categories, strict=True)):
            values = texts(table, name)
            surprise[:, width + position] = counts.surprise(values)
            empty &= values.is_null().to_numpy(zero_copy_only=False) if values.null_count else False
        return Encoded(points, surprise, empty)

    def parameters(self) -> pa.Table:
        names, moments = self.features.numeric, self.moments
        return pa.table(
            {
                "feature": pa.array(names, pa.string()),
                "segment": pa.nulls(len(names), pa.string()),
                "transform": pa.array([transform.name for transform in self.features.transforms], pa.string()),
                "mean": moments.centre,
                "variance": moments.variance,
                "count": moments.count.astype(np.int64),
            }
        )
