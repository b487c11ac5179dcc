"""Forecasts from medians, for many metrics and partitions at once. Arrays are (metrics, partitions); NaN is no value.

Each season gives two. The quick one is the recent level plus the usual offset from it at this point of the season.
The slow one is the median of like partitions. A value near either is normal: near the quick one after a lasting
shift, and near the slow one when a short fault ends.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddlot.detectors.core.arrays import Floats, Positions
from oddlot.detectors.metrics.settings import Windows

# A season is used if it takes this much off the errors.
SEASON_GAIN = 0.9


class Forecast(NamedTuple):
    quick: Floats
    slow: Floats
    # From the nearer of the two.
    errors: Floats
    # How far the season moves the forecast.
    offset: Floats


def lagged(series: Floats, at: Positions, lags: Sequence[int]) -> Floats:
    """(metrics, partitions, lags). The first partition must be NaN: it stands for all before it."""
    values: Floats = series.take(np.maximum(at[:, None] - np.asarray(lags), 0), axis=1)
    return values


def quantiles(values: Floats, *levels: float) -> list[Floats]:
    """Along the last axis, without NaN. Sorts `values` in place."""
    values.sort(axis=-1)
    width = values.shape[-1]
    last = np.maximum(width - np.isnan(values).sum(axis=-1) - 1, 0)
    flat, starts = values.reshape(-1), np.arange(0, values.size, width).reshape(last.shape)
    found = []
    for level in levels:
        below, above = (flat[starts + rounded(level * last).astype(np.intp)] for rounded in (np.floor, np.ceil))
        found.append((below + above) / 2)
    return found


def median(values: Floats) -> Floats:
    return quantiles(values, 0.5)[0]


def forecasts(series: Floats, windows: Windows, first: int, counts: bool) -> list[Forecast]:
    """One for each season, for the partitions from `first` on; NaN before.

    A count of 0 is a closed day or an outage, and says nothing about the level.
    """
    everywhere = np.arange(series.shape[1])
    at = everywhere[first:]
    open_days = np.where(series == 0, np.nan, series) if counts else series
    level = median(lagged(open_days, everywhere, range(1, windows.level + 1)))
    slope = _slope(series, level, at, windows)
    found: list[Forecast] = []
    for lags in windows.seasons:
        quick, slow, offset = (np.full(series.shape, np.nan) for _ in range(3))
        slow[:, at] = median(lagged(series, at, lags) + slope[..., None] * np.asarray(lags))
        if found:
            offset[:, at] = median(lagged(series - level, at, lags))
            slow = np.where(np.isnan(slow), found[0].slow, slow)
            quick = np.where(np.isnan(level + offset), slow, level + offset)
        else:
            quick[:, at] = level[:, at] + slope * (windows.level + 1) / 2
            quick, slow = np.where(np.isnan(quick), slow, quick), np.where(np.isnan(slow), quick, slow)
        errors = np.where(np.abs(series - quick) < np.abs(series - slow), series - quick, series - slow)
        found.append(Forecast(quick, slow, errors, np.nan_to_num(offset)))
    return found


def _slope(series: Floats, level: Floats, at: Positions, windows: Windows) -> Floats:
    """The trend for each partition: zero unless nearly every recent value lies on one side of that a cycle before."""
    changes = np.full(series.shape, np.nan)
    changes[:, windows.level :] = (series[:, windows.level :] - series[:, : -windows.level]) / windows.level
    recent = lagged(changes, at, windows.seasons[0])
    low, middle, high = quantiles(recent, 0.1, 0.5, 0.9)
    several = ~np.isnan(recent[..., recent.shape[-1] // 3])  # sorted by now, with NaN last
    return np.where(several & (low * high > 0), middle, 0)


def best_forecast(found: Sequence[Forecast], at: Positions, window: int) -> tuple[Forecast, Positions]:
    """For each metric at each partition, the forecast that has erred least, and its position."""
    totals = [lagged(np.nan_to_num(np.abs(each.errors)), at, range(1, window + 1)).sum(axis=-1) for each in found]
    best = np.argmin([total / SEASON_GAIN**position for position, total in enumerate(totals)], axis=0)
    return Forecast(*(np.choose(best, [part[:, at] for part in parts]) for parts in zip(*found, strict=True))), best
