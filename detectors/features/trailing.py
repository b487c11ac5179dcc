"""The trailing baseline: each value's median over the rows of its own segment that came just before it."""

from datetime import timedelta

import numpy as np

from oddlot.detectors.core.arrays import Floats, Positions
from oddlot.detectors.core.timeline import Timeline
from oddlot.detectors.errors import SettingError

MIN_ROWS = 5  # after a gap in time, a median of this many still withstands two outliers


def check_trailing(duration: object, time: str | None) -> None:
    if duration is None:
        return
    if not isinstance(duration, timedelta) or duration <= timedelta(0):
        raise SettingError("trailing", f"trailing must be a positive timedelta, not {duration!r}.")
    if not time:
        raise SettingError("trailing", "A trailing baseline needs `time`, the name of the timestamp column.")


def trailing_medians(values: Floats, timeline: Timeline, duration: timedelta) -> Floats:
    """For `values` by place, the medians of the earlier rows within `duration`, or of the last five if that is more.

    Values that are not finite are skipped, and the median is NaN where none is left.
    """
    import pandas as pd

    places = np.arange(len(values))
    firsts = np.minimum(_first_within(timeline, duration), timeline.reach(places, MIN_ROWS + 1))

    class Windows(pd.api.indexers.BaseIndexer):  # type: ignore[misc]
        def get_window_bounds(
            self, num_values: int, min_periods: int, center: bool, closed: str, step: int
        ) -> tuple[Positions, Positions]:
            return firsts, places

    medians: Floats = pd.DataFrame(values).rolling(Windows(), min_periods=1).median().to_numpy()
    return medians


def _first_within(timeline: Timeline, duration: timedelta) -> Positions:
    assert timeline.times is not None
    instants, ranks = np.unique(timeline.times, return_inverse=True)
    earliest = np.searchsorted(instants, instants - duration // timedelta(microseconds=1))[ranks]
    offsets = timeline.starts * len(instants)  # one sorted key then serves every segment
    return np.searchsorted(offsets + ranks, offsets + earliest)
