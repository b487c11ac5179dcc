"""Levels that move: a straight trend through the training window, plus the median of recent rows about it.

Time is cut into steps, and a row's level comes from the rows of earlier steps. So it rests on the past alone, and
not on the order of rows that share a time.
"""

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np

from oddlot.detectors.core.arrays import Floats, Positions, ratio
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.features.conditioning.effects import damp
from oddlot.detectors.stats.robust import robust_spread

_HOUR, _DAY = 3600.0, 86_400.0
# In seconds. The shortest that is a 28th of the training window and holds enough rows is taken.
_WINDOWS = (60.0, 600.0, _HOUR, 6 * _HOUR, _DAY, 3 * _DAY, 7 * _DAY, 28 * _DAY, 91 * _DAY, 364 * _DAY)
_WINDOWS_IN_TRAINING, _ROWS_IN_WINDOW = 32, 5
_STEPS = 6  # in a window
_PERIODS = 4  # of the training window: each a whole week by default, so that a weekly cycle is no trend
_MIN_ROWS, _MIN_LEVEL_ROWS = 20, 3
_MIN_SHARE_BETWEEN = 0.07  # of the variance, between windows: under this a feature is left as it is
_LIKELY_SHARE_BETWEEN = 0.25  # which some feature must reach for the levels to be tried, unless there is a trend
_MAX_SPREAD_LEFT = 0.8  # levels are followed if that leaves this much of some feature's spread,
_MIN_RISE = 1.0  # or if the trend rises by so many deviations of what is left
_MIN_RISE_ERRORS = 15  # and by so many over the root of the row count, which is 3.5 standard errors
_LONGER, _SHORTER, _ROWS_IN_SHORT_WINDOW = 3, (4, 24), 10  # other windows that are tried, as multiples of that one
_LONGER_COST = 1.15  # how much more spread a longer one may leave
_MAX_ROOM = 2.0
_BRIDGED = 3  # short windows without rows, such as a weekend, across which a level is carried
_MIN_SPREAD = 0.003  # of the spread before, where a feature follows its trend exactly


@dataclass(frozen=True)
class Drift(Stored, tag="conditioning.drift"):
    """Times are in seconds. The arrays have an entry for each of `features`; `spread` is what the level leaves."""

    features: Positions
    origin: float
    intercept: Floats
    slope: Floats
    window: float
    reach: float  # no row older than this, at the start of a step, is read
    spread: Floats

    @staticmethod
    def learn(times: Floats, offsets: Floats, stretch: Floats) -> "Drift | None":
        """`offsets` are each row's from its groups' level, NaN where missing; `stretch` is its groups' spread."""
        span = float(np.ptp(times))
        least = span * max(1 / _WINDOWS_IN_TRAINING, _ROWS_IN_WINDOW / len(times))
        window = next((window for window in _WINDOWS if window >= least), np.inf)
        if len(times) < _MIN_ROWS or (2 + _BRIDGED) * window > span:
            return None
        windows = ((times - times.min()) // window).astype(np.intp)
        shares = np.array([_share_between(windows, values) for values in (offsets / stretch).T])
        if not len(features := np.flatnonzero(shares > _MIN_SHARE_BETWEEN)):
            return None
        offsets, stretch, origin = offsets[:, features], stretch[:, features], float(times.mean())
        intercept, slope = straight_trend(times - origin, offsets)
        before = _spreads((offsets - np.nanmedian(offsets, axis=0)) / stretch)
        about_trend = _spreads((offsets - intercept - slope * (times - origin)[:, None]) / stretch)
        rise = np.abs(slope) * span / np.median(stretch, axis=0)
        rises = (rise > about_trend * max(_MIN_RISE, _MIN_RISE_ERRORS / len(times) ** 0.5)).any()
        if not rises and shares.max() < _LIKELY_SHARE_BETWEEN:
            return None
        lengths = [(_LONGER * window, (_LONGER + _BRIDGED) * window), (window, (1 + _BRIDGED) * window)]
        rows_in_window = len(times) * window / span
        lengths += [
            (window / each, _BRIDGED * window) for each in _SHORTER if rows_in_window / each >= _ROWS_IN_SHORT_WINDOW
        ]
        choices = [Drift(features, origin, intercept, slope, *each, np.ones(len(features))) for each in lengths]
        choices = [each for each in choices if each.memory.total_seconds() <= span]
        left = np.array([_spreads((offsets - each.levels(times, offsets)) / stretch) for each in choices])
        least_left = left.min(axis=0)
        if not (rises or (least_left < _MAX_SPREAD_LEFT * before).any()):
            return None
        # The longest that does about as well as any, since the longer it is, the less a bad day can move it.
        cost = ratio(left, least_left).max(axis=1)
        best = int(np.argmax(cost <= _LONGER_COST * cost.min()))
        # A level that wanders has calm weeks and rough ones, so it gets room toward its spread about the trend.
        room = np.clip(about_trend, left[best], _MAX_ROOM * left[best])
        return replace(choices[best], spread=np.maximum(room, _MIN_SPREAD * np.maximum(before, _MIN_SPREAD)))

    @property
    def memory(self) -> timedelta:
        return timedelta(seconds=self.reach + self.window / _STEPS)

    def trend(self, times: Floats) -> Floats:
        return np.asarray(self.intercept + self.slope * np.nan_to_num(times - self.origin)[:, None])

    def levels(self, times: Floats, offsets: Floats, first: int = 0) -> Floats:
        """For the rows from `first` on. Where too few rows came before, the level is the trend alone."""
        trend, step = self.trend(times), self.window / _STEPS
        order = np.argsort(times)
        ordered, about_trend = times[order], (offsets - trend)[order]
        starts, own = np.unique(times[first:] // step * step, return_inverse=True)
        ends = np.searchsorted(ordered, starts)
        latest = ordered[np.maximum(ends - 1, 0)]
        begins = np.searchsorted(ordered, np.maximum(latest // step * step + step - self.window, starts - self.reach))
        medians = np.zeros((len(starts), len(self.features)))
        for place in np.flatnonzero(ends - begins >= _MIN_LEVEL_ROWS):
            medians[place] = _medians(about_trend[begins[place] : ends[place]])
        return np.asarray(trend[first:] + medians[own])


def straight_trend(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Each column's level at time 0 and its slope: the median of the slopes between periods (Theil and Sen)."""
    period = np.minimum((times - times.min()) / np.ptp(times) * _PERIODS, _PERIODS - 1).astype(np.intp)
    members = [period == each for each in np.unique(period)]
    middles = np.array([np.median(times[rows]) for rows in members])
    medians = np.array([_medians(values[rows]) for rows in members])
    earlier, later = np.triu_indices(len(members), 1)
    slope = np.median((medians[later] - medians[earlier]) / (middles[later] - middles[earlier])[:, None], axis=0)
    return np.median(medians - slope * middles[:, None], axis=0), slope


def _medians(values: Floats) -> Floats:
    """Of each column's present values; 0 where there are too few."""
    ordered, counts = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
    columns = np.arange(values.shape[1])
    middle = (ordered[np.maximum(counts - 1, 0) // 2, columns] + ordered[counts // 2, columns]) / 2
    return np.where(counts >= _MIN_LEVEL_ROWS, middle, 0)


def _spreads(values: Floats) -> Floats:
    return np.array([robust_spread(column[~np.isnan(column)]) for column in values.T])


def _share_between(groups: Positions, values: Floats) -> float:
    """Less what chance would give."""
    damped, present = damp(values)
    counts = np.bincount(groups, present)
    between = (np.bincount(groups, damped) ** 2 / np.maximum(counts, 1)).sum() / max(float(damped @ damped), 1e-12)
    return float(between - np.count_nonzero(counts) / max(counts.sum(), 1))
