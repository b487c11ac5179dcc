"""Metrics over time, each within its expected range. static/metrics.js draws them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddlot.pipelines.inspection.explain import shorten
from oddlot.pipelines.report.charts import coordinates
from oddlot.pipelines.report.context import ReportContext
from oddlot.warehouse.queries.metrics import metric_history

# However wide the table, a page shows at least this much history.
LEAST_PARTITIONS = 14


@dataclass(frozen=True)
class MetricSeries:
    """A number or None for each of the `times`, which a list of series on the same partitions leaves empty."""

    metric: str
    column: str | None
    segment: str | None
    times: list[int]
    value: list[float | None]
    expected: list[float | None]
    low: list[float | None]
    high: list[float | None]

    def surprise(self, at: int) -> float:
        """How far a value is from the expected one, where the end of its range is 1."""
        value, expected = self.value[at], self.expected[at]
        if value is None or expected is None:
            return -1.0
        end = (self.high if value > expected else self.low)[at]
        return 0.0 if end is None or value == expected else abs(value - expected) / (abs(end - expected) or 1e-12)


@dataclass(frozen=True)
class MetricBrowser:
    times: list[int]
    series: list[MetricSeries]
    left_out: int


def metric_browser(context: ReportContext, most_partitions: int, most_values: int) -> MetricBrowser:
    """The whole table's metrics in the newest partitions. A wide table gets fewer of those, then fewer columns."""
    keys = context.partitions.filter(context.partitions["validation"].is_valid())["partition_key"].to_pylist()
    keys = keys[-most_partitions:]
    history = _history(context, keys, None)
    keys = keys[-max(most_values // max(len(history), 1), LEAST_PARTITIONS) :]
    shown = history.slice(0, most_values // max(len(keys), 1))
    return MetricBrowser(_times(context, keys), _series(shown, keys, []), len(history) - len(shown))


def metric_series(context: ReportContext, keys: Sequence[str], segment: str | None) -> list[MetricSeries]:
    return _series(_history(context, keys, segment), keys, _times(context, keys))


def _history(context: ReportContext, keys: Sequence[str], segment: str | None) -> pa.Table:
    files = {}
    if view := context.at_hand:
        for key in keys:
            validation = view.state.validations.get(view.monitor.calendar.between(key, key).start)
            if validation and validation.metrics_file:
                files[key] = view.store.url(validation.metrics_file)
    return metric_history(context.queries.connection, context.monitor.name, keys, files, segment)


def _times(context: ReportContext, keys: Sequence[str]) -> list[int]:
    starts = pa.array([context.period(key, key)[0] for key in keys], pa.timestamp("us", "UTC"))
    return list(context.on_axis(starts).tolist())


def _series(history: pa.Table, keys: Sequence[str], times: list[int]) -> list[MetricSeries]:
    places = {key: place for place, key in enumerate(keys)}
    made = []
    for at, row in enumerate(history.drop_columns(["numbers"]).to_pylist()):
        found = history["numbers"][at].values.flatten().to_numpy(zero_copy_only=False).reshape(-1, 4)
        # The last line takes the partitions that are not wanted.
        numbers = np.full((len(keys) + 1, 4), np.nan)
        numbers[[places.get(key, -1) for key in row["keys"]]] = found
        # Rounded alike, so that no value crosses the end of its range.
        rounded = coordinates(numbers[:-1].ravel())
        value, expected, low, high = (rounded[column::4] for column in range(4))
        segment = row["segment"] and shorten(row["segment"])
        made.append(MetricSeries(row["metric"], row["column_name"], segment, times, value, expected, low, high))
    return made
