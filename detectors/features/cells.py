"""Mergeable moments for each combination of segment and calendar position."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Floats, Positions, ratio
from oddlot.detectors.core.serialisation import Stored


@dataclass(frozen=True)
class GroupMoments(Stored, tag="group_moments"):
    """A row for each of `keys`, and a column for each feature."""

    keys: Positions
    count: Floats
    mean: Floats
    squares: Floats

    @staticmethod
    def of(keys: Positions, values: Floats) -> "GroupMoments":
        present = ~np.isnan(values)
        return GroupMoments(keys, present * 1.0, np.where(present, values, 0), np.zeros_like(values)).pooled(keys)

    @staticmethod
    def merge(parts: Sequence["GroupMoments"], keys: Sequence[Positions]) -> "GroupMoments":
        fields = zip(*((part.count, part.mean, part.squares) for part in parts), strict=True)
        joined = np.concatenate(keys)
        return GroupMoments(joined, *map(np.concatenate, fields)).pooled(joined)

    def pooled(self, keys: Positions) -> "GroupMoments":
        """Rows with the same new key become one, in key order."""
        distinct, group = np.unique(keys, return_inverse=True)

        def total(matrix: Floats) -> Floats:
            sums = [np.bincount(group, column, len(distinct)) for column in matrix.T]
            return np.array(sums, float).reshape(matrix.shape[1], len(distinct)).T

        count = total(self.count)
        mean = ratio(total(self.count * self.mean), count)
        return GroupMoments(distinct, count, mean, total(self.squares + self.count * (self.mean - mean[group]) ** 2))

    def standardised(self, centre: Floats, spread: Floats) -> "GroupMoments":
        return GroupMoments(self.keys, self.count, (self.mean - centre) / spread, self.squares / spread**2)

    def where(self, keep: Positions) -> "GroupMoments":
        return GroupMoments(self.keys[keep], self.count[keep], self.mean[keep], self.squares[keep])


@dataclass(frozen=True)
class Cells(Stored, tag="cells"):
    """The keys of `moments` are cell numbers over the sorted segments in the one column of `segments`."""

    segments: pa.Table
    span: int
    moments: GroupMoments

    @property
    def known(self) -> pa.Array:
        return self.segments.column(0).combine_chunks()

    @staticmethod
    def merge(parts: Sequence["Cells"]) -> "Cells":
        import pyarrow.compute as pc

        names, span = pa.concat_arrays([part.known for part in parts]), parts[0].span
        known = names.unique().sort()
        renumbered = pc.index_in(names, value_set=known).to_numpy().astype(np.intp)
        starts = np.cumsum([0, *(part.segments.num_rows for part in parts)])
        keys = [
            renumbered[start + part.moments.keys // span] * span + part.moments.keys % span
            for start, part in zip(starts, parts, strict=False)
        ]
        return Cells(pa.table({"segment": known}), span, GroupMoments.merge([part.moments for part in parts], keys))
