"""The exact part of a column's profile, which sees every row."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.metrics.calendar import Times
from oddlot.detectors.metrics.profiling import columns as col

# Beyond this many values a text column is known from the sample alone.
MOST_VALUES = 1000
EXTREMES = 3
# The extremes of this many values rule out nearly all the others.
_GLANCE = 2048
# A checksum is stored in a float, which holds this many bits.
_CHECKSUM_MASK = (1 << 52) - 1


class Totals:
    def __init__(self) -> None:
        self.nulls = self.zeros = self.negatives = self._checksum = 0
        self._ends: Floats = np.empty(0)
        # A column each of `values` and `counts`; None where they are not counted.
        self.value_counts: pa.Table | None = None
        self._too_many = False

    def add(self, column: pa.ChunkedArray, times: Times) -> None:
        kind = col.kind_of(column.type)
        if kind in (col.NUMBER, col.TIME):
            self._add_numbers(col.as_numbers(col.simplified(column), times))
            return
        self.nulls += column.null_count
        if kind in (col.TEXT, col.BOOLEAN) and not self._too_many:
            self._add_texts(col.simplified(column).drop_null())

    def _add_numbers(self, values: Floats) -> None:
        finite = np.isfinite(values)
        if not finite.all():
            values = values[finite]
        self.nulls += len(finite) - len(values)
        self.zeros += int(np.count_nonzero(values == 0))
        self.negatives += int(np.count_nonzero(values < 0))
        # A plain sum of the bits would often be the same for different coarse readings.
        bits = values.view(np.uint64)
        bits = bits ^ bits >> np.uint64(32)  # whole numbers have no low bits
        self._checksum += int(np.dot(bits, bits >> np.uint64(29)))
        if len(values) > 2 * _GLANCE:
            self._keep_ends(values[:_GLANCE])
            rest = values[_GLANCE:]
            values = rest[(rest < self._ends[EXTREMES - 1]) | (rest > self._ends[-EXTREMES])]
        self._keep_ends(values)

    def _keep_ends(self, values: Floats) -> None:
        ends = np.sort(np.concatenate([self._ends, values]))
        self._ends = ends if len(ends) <= 2 * EXTREMES else np.concatenate([ends[:EXTREMES], ends[-EXTREMES:]])

    def _add_texts(self, values: pa.Array) -> None:
        # Counting a whole batch of identifiers would be wasted work.
        if len(values) > 2 * _GLANCE and len(values[:_GLANCE].unique()) > MOST_VALUES:
            self.value_counts, self._too_many = None, True
            return
        counts = pa.Table.from_struct_array(pc.value_counts(values))
        if self.value_counts is not None:
            grouped = pa.concat_tables([self.value_counts, counts]).group_by("values", use_threads=False)
            counts = grouped.aggregate([("counts", "sum")]).rename_columns({"counts_sum": "counts"})
        self._too_many = len(counts) > MOST_VALUES
        self.value_counts = None if self._too_many else counts

    def statistics(self) -> dict[str, float]:
        found: dict[str, float] = {"nulls": self.nulls, "zeros": self.zeros, "negatives": self.negatives}
        # Sums wrap around at 64 bits, so only the low bits are the same for any batching.
        wrapped = self._checksum % (1 << 64)
        found["checksum"] = (wrapped ^ wrapped >> 32) & _CHECKSUM_MASK
        ends = (self._ends.clip(-col.LARGEST, col.LARGEST) + 0.0).tolist()
        if ends:
            found |= {"minimum": ends[0], "maximum": ends[-1]}
        if len(ends) == 2 * EXTREMES:
            found |= {"third_lowest": ends[EXTREMES - 1], "third_highest": ends[-EXTREMES]}
        return found
