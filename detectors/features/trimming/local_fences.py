"""Fences around each group's own level, so that a large segment or a busy hour is not trimmed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Flags, Floats, Positions
from oddlot.detectors.features.grouping import Grouping, locate
from oddlot.detectors.features.trimming.fences import DEVIATIONS, MIN_ROWS, SPREAD_QUANTILE, SPREAD_Z, Fences

MIN_ROWS_FOR_LEVEL = 3  # the fewest whose median one outlier cannot move far
_LOCAL_DEVIATIONS = 1.5 * DEVIATIONS  # wider, as a group's spread rests on few rows
_QUANTILES = (0.2, 0.5, SPREAD_QUANTILE)


@dataclass(frozen=True)
class _Levels:
    """The median and a robust spread of each group in the sample; NaN where it has too few rows."""

    keys: Positions
    middle: Floats
    spread: Floats

    @staticmethod
    def of(keys: Positions, values: Floats) -> "_Levels":
        distinct, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        starts = np.cumsum(sizes) - sizes
        middle, spread = np.full((2, len(distinct) + 1, values.shape[1]), np.nan)
        for position, column in enumerate(values.T):
            count = np.bincount(group, ~np.isnan(column))
            ordered = column[np.lexsort((column, group))]
            low, median, high = (ordered[starts + (share * count).astype(int)] for share in _QUANTILES)
            width = np.maximum(high - median, median - low) / SPREAD_Z
            middle[:-1, position] = np.where(count >= MIN_ROWS_FOR_LEVEL, median, np.nan)
            spread[:-1, position] = np.where((count >= MIN_ROWS) & (width > 0), width, np.nan)
        return _Levels(distinct, middle, spread)


@dataclass(frozen=True)
class LocalFences:
    """A row is measured against the finest of its cell, its segment and all rows that the sample knows."""

    grouping: Grouping
    known: pa.Array
    levels: tuple[_Levels, ...]
    overall: Fences
    local: Fences

    @staticmethod
    def learn(grouping: Grouping, table: pa.Table, values: Floats, times: Floats | None) -> "LocalFences":
        known, overall = grouping.known(table), Fences.learn(values, times)
        values = np.where(np.isinf(values), np.nan, values)
        keys = _nested(grouping, grouping.cells(table, known))
        levels = tuple(_Levels.of(key, values) for key in keys)
        pooled = Fences.learn(_standardised(levels, keys, values), times)
        local = Fences(np.minimum(pooled.low, -_LOCAL_DEVIATIONS), np.maximum(pooled.high, _LOCAL_DEVIATIONS))
        return LocalFences(grouping, known, levels, overall, local)

    def outside(self, table: pa.Table, values: Floats) -> Flags:
        standard = _standardised(self.levels, _nested(self.grouping, self.grouping.cells(table, self.known)), values)
        unsampled_outliers = self.overall.outside(table, np.where(np.isnan(standard), values, np.nan))
        if unsampled_outliers.any():  # the sample missed these groups: spare those whose rows are mostly out there
            group = np.unique(self.grouping.cells(table, self.grouping.known(table)), return_inverse=True)[1]
            far = np.bincount(group, unsampled_outliers)
            unsampled_outliers &= ((far < MIN_ROWS_FOR_LEVEL) | (2 * far <= np.bincount(group)))[group]
        return unsampled_outliers | self.local.outside(table, standard)

    def cache_key(self, names: Sequence[str], ranges: Mapping[str, tuple[float, float]]) -> list[object]:
        if not ranges:
            return []
        arrays = [array for part in (*self.levels, self.overall, self.local) for array in vars(part).values()]
        return [self.known.to_pylist(), *(array.tobytes() for array in arrays)]


def _nested(grouping: Grouping, cells: Positions) -> list[Positions]:
    return [np.zeros_like(cells), *grouping.axes(cells)]


def _standardised(levels: Sequence[_Levels], keys: Sequence[Positions], values: Floats) -> Floats:
    """NaN where no group of the row is known."""
    middle, spread = np.full_like(values, np.nan), np.broadcast_to(levels[0].spread[0], values.shape)
    for level, key in zip(levels[1:], keys[1:], strict=True):
        rows = locate(level.keys, key)
        middle = np.where(np.isnan(level.middle[rows]), middle, level.middle[rows])
        spread = np.where(np.isnan(level.spread[rows]), spread, level.spread[rows])
    return np.asarray((values - middle) / spread)
