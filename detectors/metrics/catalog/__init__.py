"""The metrics, one to a file: how each is read from a partition, what change matters, and how it is put in words."""

from oddlot.detectors.metrics.catalog import (
    blanks,
    distance,
    extremes,
    length,
    level,
    lone_nulls,
    new_values,
    nulls,
    pairs,
    repeats,
    rounding,
    shapes,
    signs,
    top_value,
    value_shares,
)
from oddlot.detectors.metrics.catalog.table import arrival, duplicates, rejects, schema, staleness, volume
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import Metric, Reading

# Where several metrics of a column fail, the earliest here says most about the cause.
_FOR_ANY_PARTITION = (rejects, duplicates, volume)
_FOR_ROWS = (
    schema, staleness, arrival, nulls, lone_nulls, blanks, signs, rounding, top_value, shapes, new_values, extremes,
    length, repeats, pairs, level, value_shares, distance,
)  # fmt: skip
METRICS: dict[str, Metric] = {
    metric.name: metric for module in (*_FOR_ANY_PARTITION, *_FOR_ROWS) for metric in module.METRICS
}


def readings(context: Context) -> list[Reading]:
    modules = (*_FOR_ANY_PARTITION, *_FOR_ROWS) if context.profile.rows else _FOR_ANY_PARTITION
    return [reading for module in modules for reading in module.read(context)]
