"""A partition's distribution in a few numbers for each column."""

import json
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.records import Partition
from oddlot.warehouse.storage.store import Store

LEVELS = np.linspace(0.05, 0.95, 19)
MOST_CATEGORIES = 50


@dataclass(frozen=True)
class ColumnProfile:
    """Null share and range are exact; the rest describes `sampled` values.

    Mean and spread are winsorised at 5%, so that a few odd rows do not make a partition odd.
    """

    kind: str
    null_share: float
    sampled: int = 0
    mean: float = 0.0
    spread: float = 0.0
    deviation: float = 0.0
    quantiles: list[float] = field(default_factory=list)
    categories: dict[str, float] = field(default_factory=dict)
    unlabelled_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class Profile:
    rows: int
    columns: dict[str, ColumnProfile]

    def dump(self) -> str:
        return json.dumps([self.rows, {name: vars(column) for name, column in self.columns.items()}])

    @classmethod
    def load(cls, text: str) -> "Profile":
        rows, columns = json.loads(text)
        return cls(rows, {name: ColumnProfile(**values) for name, values in columns.items()})

    @property
    def unlabelled_ranges(self) -> dict[str, tuple[float, float]]:
        return {name: column.unlabelled_range for name, column in self.columns.items() if column.unlabelled_range}


class Profiler:
    def __init__(self) -> None:
        self.rows = 0
        self._nulls: Counter[str] = Counter()
        self._ranges: dict[str, tuple[float, float]] = {}

    def add(self, table: pa.Table, unknown: NDArray[np.bool_]) -> None:
        self.rows += len(table)
        any_unknown = unknown.any()
        for name in col.user_columns(table.column_names):
            column = table[name]
            if col.kind_of(column.type) != col.NUMBER:
                self._nulls[name] += column.null_count
                continue
            values = column.to_numpy()
            finite = np.isfinite(values)
            self._nulls[name] += len(values) - int(np.count_nonzero(finite))
            if any_unknown and len(values := values[unknown & ~np.isnan(values)]):
                low, high = self._ranges.get(name, (np.inf, -np.inf))
                self._ranges[name] = min(low, float(values.min())), max(high, float(values.max()))

    def finish(self, sample: pa.Table) -> Profile:
        return Profile(self.rows, {name: self._column(name, sample[name]) for name in self._nulls})

    def _column(self, name: str, sample: pa.ChunkedArray) -> ColumnProfile:
        kind, null_share = col.kind_of(sample.type), self._nulls[name] / self.rows
        if kind == col.NUMBER:
            return _numbers(sample.to_numpy().astype(float), null_share, self._ranges.get(name))
        if kind in (col.TEXT, col.BOOLEAN):
            counts = Counter(sample.drop_null().cast(pa.string()).to_pylist())
            sampled = counts.total()
            if len(counts) <= min(MOST_CATEGORIES, max(2, sampled // 2)):
                shares = {value: count / sampled for value, count in counts.items()}
                return ColumnProfile(kind, null_share, sampled, categories=shares)
        return ColumnProfile(kind, null_share)


def _numbers(values: NDArray[np.float64], null_share: float, extent: tuple[float, float] | None) -> ColumnProfile:
    values = np.sort(np.clip(values[np.isfinite(values)], -1e150, 1e150))
    if not len(values):
        return ColumnProfile(col.NUMBER, null_share, unlabelled_range=extent)
    quantiles = values[(LEVELS * len(values)).astype(int)]
    tamed = np.clip(values, quantiles[0], quantiles[-1])
    moments = float(tamed.mean()), float(tamed.std()), float(values.std())
    return ColumnProfile(col.NUMBER, null_share, len(values), *moments, quantiles.tolist(), unlabelled_range=extent)


def profile(store: Store, partition: Partition) -> Profile:
    profiler = Profiler()
    for table in store.batches(partition.file or ""):
        profiler.add(col.with_floats(table), np.zeros(len(table), bool))
    return profiler.finish(col.with_floats(store.read(partition.sample_file or "")))
