"""What is kept of a partition. Its size is bounded, whatever the number of rows."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.metrics.packing import pack, unpack
from oddlot.detectors.metrics.profiling.columns import NULL, Keys

Counts = NDArray[np.int64]

# The three tallies that a column has.
VALUES, SHAPES, LENGTHS = range(3)
TALLIES = 3


class Statistics(NamedTuple):
    """One column's. Those up to `checksum` count every row; the rest describe `sampled` values."""

    nulls: float = 0
    zeros: float = 0
    negatives: float = 0
    minimum: float = np.nan
    third_lowest: float = np.nan
    third_highest: float = np.nan
    maximum: float = np.nan
    checksum: float = 0
    sampled: float = 0
    distinct: float = 0
    top_count: float = 0
    top_key: float = 0
    calendar_fields: float = 0
    blanks: float = 0
    whole: float = 0
    mean: float = np.nan
    spread: float = np.nan
    deviation: float = np.nan
    quantile_10: float = np.nan
    quantile_50: float = np.nan
    quantile_90: float = np.nan
    # The further of the 1st and 99th percentiles from the median.
    tail: float = 0
    # Of the logarithms of the numbers' sizes, without zeros.
    log_mean: float = np.nan
    log_deviation: float = np.nan


class Segment(NamedTuple):
    """The rows in which a column has one value."""

    column: str
    value: str

    def __str__(self) -> str:
        return f"{self.column}={self.value}"


class Tally(NamedTuple):
    keys: Keys
    counts: Counts


@dataclass(frozen=True, eq=False)
class Profile:
    # The local day on which the partition starts, as `date.toordinal` counts.
    day: int
    rows: int
    duplicate_rows: int
    duplicate_keys: int
    rejected: int
    # The kind of each column, in the order of the arrays' rows.
    kinds: dict[str, str]
    # For columns with few values, the text of those that come first in their tallies.
    labels: dict[str, list[str]]
    # The column and value of each segment, in the order of the segment arrays' rows.
    segments: list[list[str]]
    # Rows in each equal slice of the period.
    arrivals: Counts
    statistics: Floats
    # The keys of a sample of rows: (columns, rows).
    sample: Keys
    # All tallies end to end, each with its most common key first.
    tally_keys: Keys
    tally_counts: Counts
    tally_bounds: Counts
    # Sampled rows: (segments). Of them, those with a value, and their mean: (segments, columns).
    segment_sizes: Counts
    segment_counts: Counts
    segment_means: Floats

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.kinds)}

    @cached_property
    def columns(self) -> dict[str, Statistics]:
        return dict(zip(self.kinds, map(Statistics._make, self.statistics.tolist()), strict=True))

    def keys(self, name: str) -> Keys:
        """A column of the sample; all null where the partition lacks it."""
        position = self.positions.get(name)
        return np.full(self.sample.shape[1], NULL) if position is None else self.sample[position]

    def tally(self, name: str, which: int = VALUES) -> Tally:
        """Where a column has too many values to count, those of the sample stand in, once for each row."""
        if name not in self.positions:
            return Tally(self.tally_keys[:0], self.tally_counts[:0])
        at = TALLIES * self.positions[name] + which
        start, end = self.tally_bounds[at : at + 2].tolist()
        if which == VALUES and start == end:
            keys = self.keys(name)
            keys = keys[keys != NULL]
            return Tally(keys, np.ones(len(keys), np.int64))
        return Tally(self.tally_keys[start:end], self.tally_counts[start:end])

    def dump(self) -> bytes:
        values = [getattr(self, field.name) for field in fields(self)]
        arrays = [value for value in values if isinstance(value, np.ndarray)]
        return pack(values[: -len(arrays)], arrays)

    @classmethod
    def load(cls, data: bytes) -> "Profile":
        header, arrays = unpack(data)
        return cls(*header, *arrays)
