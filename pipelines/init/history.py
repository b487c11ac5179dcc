"""How long and how dense a source's history is, and the partitions and windows that suit it."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from oddlot.pipelines.config.calendar import LENGTHS, Size
from oddlot.pipelines.config.monitor import DEFAULT_WINDOWS, Windows
from oddlot.pipelines.scan.loading import Loaded

SHORTEST_HISTORY: dict[Size, int] = {"day": 7, "week": 26}  # partitions that a size needs to be chosen
LONGEST_HISTORY = 4000  # partitions; with more, the next larger size keeps a backfill short
TRAINING_ROWS = 500  # windows are lengthened until a fit has about this many
SCORED_SHARE = 0.4  # of the history that is left to score after the first windows
_NEARLY = 0.8  # rows this share of a partition apart count as one to a partition, as months differ in length


@dataclass(frozen=True)
class History:
    first: datetime
    last: datetime
    rows: int
    step: timedelta  # the usual distance between two distinct times
    naive: bool

    @staticmethod
    def of(sample: Loaded, time: str, file_count: int) -> "History":
        """From a sample of `file_count` files. Stray times far from all others do not stretch it."""
        column = sample.rows[time]
        times = np.unique(column.cast(pa.int64()).to_numpy())
        low, high = np.quantile(times, [0.05, 0.95], method="nearest")
        margin = max(high - low, 30 * 86_400e6)
        times = times[(times >= low - margin) & (times <= high + margin)]
        steps = np.diff(times)
        step = timedelta(microseconds=float(np.median(steps))) if len(steps) else LENGTHS["day"]
        if file_count > len(sample.files):  # the files between those looked at fill the gaps
            step = min(step, timedelta(microseconds=float(times[-1] - times[0]) / (file_count - 1)))
        first, last = (datetime.fromtimestamp(0, UTC) + timedelta(microseconds=int(end)) for end in times[[0, -1]])
        rows = sample.total_rows * file_count // len(sample.files)
        return History(first, last, rows, step, column.type.tz is None)

    def partitions(self, size: Size) -> int:
        return round((self.last - self.first) / LENGTHS[size] + 0.01) + (self.step > _NEARLY * LENGTHS[size]) or 1


@dataclass(frozen=True)
class Partitioning:
    """The size of a partition, and how many of them to fit and tune on."""

    size: Size
    windows: Windows


def guess_partitioning(history: History) -> Partitioning:
    size = _size(history)
    count, usual = history.partitions(size), DEFAULT_WINDOWS[size]
    warm_up = usual.train + usual.validate
    # Longer windows where rows are few; shorter ones where the history would be used up before scoring starts.
    scale = max(1, math.ceil(TRAINING_ROWS * count / history.rows / usual.train))
    room = (1 - SCORED_SHARE) * count / warm_up
    train, validate = (max(1, int(window * min(scale, room))) for window in (usual.train, usual.validate))
    return Partitioning(size, Windows(train, validate, min(usual.retrain_every, validate)))


def _size(history: History) -> Size:
    """Days, unless the history is too short for them or its rows are too sparse."""
    if history.partitions("day") < SHORTEST_HISTORY["day"] and history.step <= LENGTHS["hour"]:
        return "hour"
    if history.step >= _NEARLY * LENGTHS["month"] or history.partitions("week") > LONGEST_HISTORY:
        return "month"
    days = history.partitions("day")
    sparse = history.rows < days / 2 and history.partitions("week") >= SHORTEST_HISTORY["week"]
    return "week" if sparse or history.step >= _NEARLY * LENGTHS["week"] or days > LONGEST_HISTORY else "day"
