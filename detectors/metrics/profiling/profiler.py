"""One pass over a partition's batches."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Ranks
from oddlot.detectors.metrics.calendar import DAY, MOST_VALUES_A_DAY, Times, local_times, matching_fields
from oddlot.detectors.metrics.profiling import columns as col
from oddlot.detectors.metrics.profiling import summaries
from oddlot.detectors.metrics.profiling.profile import Profile, Statistics, Tally
from oddlot.detectors.metrics.profiling.sample import Sample, watched_columns
from oddlot.detectors.metrics.profiling.segments import profile_segments
from oddlot.detectors.metrics.profiling.totals import Totals
from oddlot.detectors.metrics.settings import MetricSettings, Period

# Five minutes each in a day, and a whole number of them in an hour of a week.
SLICES = {"hour": 60, "day": 288, "week": 336, "month": 248}
# The stored sample, from which relations and the values of numbers are remembered.
MOST_STORED_ROWS, LEAST_STORED_ROWS, MOST_STORED_CELLS = 1024, 128, 20_000
# Whole numbers with at most this many values are categories too, such as a shop's number.
MOST_NUMBER_CATEGORIES = 16
MOST_LABELS = 48
_NO_TALLY = Tally(np.empty(0, np.uint32), np.empty(0, np.int64))


class Profiler:
    """Add a partition's batches, which have one schema, in any order; then finish."""

    def __init__(self, settings: MetricSettings, period: Period) -> None:
        self._settings = settings
        self._start, self._end = (each.astimezone(ZoneInfo(settings.timezone)) for each in (period.start, period.end))
        self._rows = 0
        self._arrivals = np.zeros(SLICES[settings.partition], np.int64)
        self._totals: dict[str, Totals] = defaultdict(Totals)
        self._sample = Sample()

    def add(self, rows: pa.Table, times: Times, ranks: Ranks) -> None:
        """`times` are UTC microseconds, and `ranks` are uniform hashes that differ even for equal rows."""
        if not len(times):
            return
        self._rows += len(times)
        self._arrivals += np.bincount(self._slices(times), minlength=len(self._arrivals))
        columns = watched_columns(self._settings, rows)
        for name, column in columns.items():
            self._totals[name].add(column, times)
        self._sample.add(columns, times, ranks)

    def _slices(self, times: Times) -> Times:
        start, end = self._start, self._end
        # By the wall clock, so that a day on which the clocks change looks like any other.
        if self._settings.partition != "hour" and start.utcoffset() != end.utcoffset():
            start, end = start.replace(tzinfo=UTC), end.replace(tzinfo=UTC)
            times = local_times(times, self._settings.timezone)
        first, last = _microseconds(start), _microseconds(end)
        return ((times - first) * len(self._arrivals) // (last - first)).clip(0, len(self._arrivals) - 1)

    def finish(self, duplicate_rows: int = 0, duplicate_keys: int = 0, rejected: int = 0) -> Profile:
        sample = self._sample
        days = local_times(sample.times, self._settings.timezone) // DAY
        statistics = {name: self._statistics(name, days) for name in sample.kinds}
        categories = {name: texts for name in sample.kinds if (texts := self._categories(name, statistics[name]))}
        tallies, labels = [], {}
        for name, kind in sample.kinds.items():
            values, top = self._value_tally(name, categories.get(name))
            if top:
                labels[name] = top
            if kind == col.TEXT:
                tallies += [values, summaries.shape_tally(categories[name]), summaries.length_tally(categories[name])]
            else:
                tallies += [values, _NO_TALLY, _NO_TALLY]
        segments = profile_segments(sample, categories, self._settings.segments)
        stored = min(MOST_STORED_ROWS, max(LEAST_STORED_ROWS, MOST_STORED_CELLS // max(len(sample.kinds), 1)))
        stored = min(stored, len(sample))
        return Profile(
            day=self._start.toordinal(),
            rows=self._rows,
            duplicate_rows=int(duplicate_rows),
            duplicate_keys=int(duplicate_keys),
            rejected=int(rejected),
            kinds=sample.kinds,
            labels=labels,
            segments=[list(segment) for segment in segments.segments],
            arrivals=self._arrivals,
            statistics=np.array(list(statistics.values()), float).reshape(-1, len(Statistics._fields)),
            sample=np.array([sample.keys(name, stored) for name in sample.kinds], np.uint32).reshape(
                len(sample.kinds), stored
            ),
            tally_keys=np.concatenate([tally.keys for tally in [_NO_TALLY, *tallies]]),
            tally_counts=np.concatenate([tally.counts for tally in [_NO_TALLY, *tallies]]),
            tally_bounds=np.cumsum([0, *(len(tally.keys) for tally in tallies)]),
            segment_sizes=segments.sizes,
            segment_counts=segments.counts,
            segment_means=segments.means,
        )

    def _statistics(self, name: str, days: Times) -> Statistics:
        sample, found = self._sample, self._totals[name].statistics()
        kind = sample.kinds[name]
        if name in sample.numbers:
            found |= summaries.summarise_numbers(sample.numbers[name])
        elif kind in (col.TEXT, col.BOOLEAN):
            found |= summaries.summarise_texts(sample.texts[name])
        if kind == col.TIME and found.get("sampled"):
            # A load time is one value, though it follows each row's time by a different number of hours.
            moments = col.Texts.of(sample.columns[name])
            if len(moments.distinct) == 1:
                found |= {"distinct": 1, "top_key": col.text_keys(moments.distinct)[0]}
        most_values = MOST_VALUES_A_DAY * ((self._end - self._start).days + 1)
        if pa.types.is_date(sample.columns[name].type) or 0 < found.get("distinct", 0) <= most_values:
            found["calendar_fields"] = matching_fields(sample.columns[name], days)
        return Statistics(**found)

    def _categories(self, name: str, statistics: Statistics) -> col.Texts | None:
        sample = self._sample
        if sample.kinds[name] in (col.TEXT, col.BOOLEAN):
            return sample.texts[name]
        few = 0 < statistics.distinct <= MOST_NUMBER_CATEGORIES and statistics.whole == statistics.sampled
        if sample.kinds[name] == col.NUMBER and (few or name in self._settings.segments):
            return col.Texts.of(_finite(sample, name))
        return None

    def _value_tally(self, name: str, categories: col.Texts | None) -> tuple[Tally, list[str]]:
        """The counts of a column's values, and the text of the most common."""
        if (counted := self._totals[name].value_counts) is not None:
            texts, counts = counted["values"].combine_chunks().cast(pa.large_string()), counted["counts"].to_numpy()
            keys = col.text_keys(texts)
        elif categories and name in self._sample.numbers:
            texts, counts = categories.distinct, categories.counts
            keys = col.number_keys(texts.cast(pa.float64()).to_numpy())
        else:
            return _NO_TALLY, []
        order = summaries.most_common_first(keys, counts)
        top = order[:MOST_LABELS]
        return Tally(keys[order], counts[order]), texts.take(top[counts[top] > 1]).to_pylist()


def _finite(sample: Sample, name: str) -> pa.Array:
    return sample.columns[name].take(pa.array(np.arange(len(sample)), mask=np.isnan(sample.numbers[name])))


def _microseconds(moment: datetime) -> int:
    return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
