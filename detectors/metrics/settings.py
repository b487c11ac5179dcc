"""What the metrics know of a monitor, and the windows that follow from its partition size."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Windows:
    """Lengths and lags, in calendar partitions."""

    # A level is the median of this many, so a lasting shift is normal once it fills half of them.
    level: int
    # For each way of forecasting, the lags of the partitions that are alike. The first has no season.
    seasons: tuple[tuple[int, ...], ...]
    # Forecast errors that set a range's tails; the newer half of them sets its scale.
    errors: int
    # How long a category is remembered.
    memory: int
    # The profiles from which column roles and relations are learned, and how often that is done anew.
    reference: int
    relearn_every: int


def _lags(first: int, last: int, step: int = 1) -> tuple[int, ...]:
    return tuple(range(first, last + 1, step))


# Every other lag covers the weekdays evenly, for half the work.
WINDOWS = {
    "hour": Windows(24, (_lags(1, 47, 2), _lags(24, 168, 24), _lags(168, 504, 168)), 336, 336, 168, 72),
    "day": Windows(7, (_lags(1, 27, 2), _lags(7, 42, 7)), 112, 100, 28, 14),
    "week": Windows(5, (_lags(1, 13),), 52, 26, 13, 4),
    "month": Windows(5, (_lags(1, 12), _lags(12, 36, 12)), 36, 13, 12, 3),
}
# With fewer earlier partitions than this, a metric has no range.
LEAST_HISTORY = 7


@dataclass(frozen=True)
class MetricSettings:
    """`ignored` columns get no metrics, `segments` are always used as segments, and `tolerance` scales every range."""

    partition: str = "day"
    timezone: str = "UTC"
    time: str | None = None
    keys: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    segments: tuple[str, ...] = ()
    tolerance: float = 1.0

    @property
    def windows(self) -> Windows:
        return WINDOWS[self.partition]


@dataclass(frozen=True)
class Period:
    """A partition's place in the calendar. Consecutive partitions have consecutive ordinals."""

    ordinal: int
    start: datetime
    end: datetime


def profile_reach(settings: MetricSettings) -> int:
    """How many partitions before its own `measure` and `diagnose` look at."""
    windows = settings.windows
    return max(windows.memory, windows.reference + windows.relearn_every)


def measurement_reach(settings: MetricSettings) -> int:
    """How many partitions before its own `expect` looks at."""
    windows = settings.windows
    return windows.errors + max(lags[-1] for lags in windows.seasons) + windows.level
