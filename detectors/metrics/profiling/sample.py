"""The rows of lowest rank: a uniform sample that is the same for any order and batching of the rows."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Floats, Ranks, lowest
from oddlot.detectors.metrics.calendar import Times
from oddlot.detectors.metrics.profiling import columns as col
from oddlot.detectors.metrics.settings import MetricSettings

# 8,192 rows leave 80 to a segment of 1%. Wide tables get fewer.
MOST_ROWS, LEAST_ROWS, MOST_CELLS = 8192, 512, 400_000


def watched_columns(settings: MetricSettings, rows: pa.Table) -> dict[str, pa.ChunkedArray]:
    left_out = {settings.time, *settings.ignored}
    return {name: column for name, column in zip(rows.column_names, rows.columns, strict=True) if name not in left_out}


class Sample:
    """Rows in order of rank, so that its first rows are a sample too."""

    def __init__(self) -> None:
        self.kinds: dict[str, str] = {}
        self.columns: dict[str, pa.Array] = {}
        self.times: Times = np.empty(0, np.int64)
        self.ranks: Ranks = np.empty(0, np.uint64)

    def __len__(self) -> int:
        return len(self.times)

    def add(self, columns: Mapping[str, pa.ChunkedArray], times: Times, ranks: Ranks) -> None:
        """Every batch has the same columns and types."""
        size = min(MOST_ROWS, max(LEAST_ROWS, MOST_CELLS // max(len(columns), 1)))
        chosen = lowest(ranks, size)
        positions = pa.array(chosen)
        self.kinds = {name: col.kind_of(column.type) for name, column in columns.items()}
        taken = {name: _take(column, positions) for name, column in columns.items()}
        times, ranks = times[chosen], ranks[chosen]
        if len(self):
            times, ranks = np.concatenate([self.times, times]), np.concatenate([self.ranks, ranks])
            chosen = lowest(ranks, size)
            times, ranks = times[chosen], ranks[chosen]
            taken = {name: pa.concat_arrays([self.columns[name], new]).take(chosen) for name, new in taken.items()}
        self.columns, self.times, self.ranks = taken, times, ranks

    @cached_property
    def numbers(self) -> dict[str, Floats]:
        """The number and time columns, with NaN for all that is not finite."""
        names = [name for name, kind in self.kinds.items() if kind in (col.NUMBER, col.TIME)]
        matrix = np.array([col.as_numbers(self.columns[name], self.times) for name in names])
        matrix[np.isinf(matrix)] = np.nan
        return dict(zip(names, matrix.clip(-col.LARGEST, col.LARGEST) + 0.0, strict=True))

    @cached_property
    def texts(self) -> dict[str, col.Texts]:
        """All other columns."""
        return {name: col.Texts.of(values) for name, values in self.columns.items() if name not in self.numbers}

    def keys(self, name: str, rows: int | None = None) -> col.Keys:
        return col.number_keys(self.numbers[name][:rows]) if name in self.numbers else self.texts[name].row_keys(rows)


def _take(column: pa.ChunkedArray, positions: pa.Array) -> pa.Array:
    if pa.types.is_string_view(column.type):  # which has no take
        column = column.cast(pa.large_string())
    return col.simplified(column.take(positions))
