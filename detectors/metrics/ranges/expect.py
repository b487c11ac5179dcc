"""Measurements to a table of values and ranges for each partition."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.metrics.catalog import METRICS
from oddlot.detectors.metrics.measuring.measurements import Measurements
from oddlot.detectors.metrics.metric import Scale
from oddlot.detectors.metrics.ranges.bounds import Series, learn_bounds
from oddlot.detectors.metrics.ranges.months import month_lags
from oddlot.detectors.metrics.settings import MetricSettings, measurement_reach

SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("metric", "column_name", "segment")]
    + [(name, pa.float64()) for name in ("value", "expected", "low", "high")]
)
# These bound memory: the partitions worked on at once, in windows of errors, and the numbers in one array.
WINDOWS_AT_ONCE, MOST_NUMBERS = 4, 1 << 20


def expect(
    settings: MetricSettings, measurements: Mapping[int, Measurements], wanted: Iterable[int]
) -> dict[int, pa.Table]:
    """Each wanted partition's metrics, with ranges from the measurements within `measurement_reach` before it.

    A metric fails unless low <= value <= high. One with too little history is left out.
    """
    ordinals, span = sorted(set(wanted)), WINDOWS_AT_ONCE * settings.windows.errors
    groups = groupby(ordinals, lambda ordinal: (ordinal - ordinals[0]) // span)
    return {ordinal: table for _, group in groups for ordinal, table in _expect(settings, measurements, list(group))}


def _expect(
    settings: MetricSettings, measurements: Mapping[int, Measurements], wanted: list[int]
) -> Iterator[tuple[int, pa.Table]]:
    labels = [measurements[ordinal].labels() for ordinal in wanted]
    names: dict[int, str | None] = {}
    for ordinal, (metrics, _, _) in zip(wanted, labels, strict=True):
        names.update(zip(measurements[ordinal].ids.tolist(), metrics, strict=True))
    judged = np.concatenate([measurements[ordinal].ids[measurements[ordinal].judged] for ordinal in wanted])
    ids = np.array(sorted(names))
    known = [at for at in range(wanted[0] - measurement_reach(settings), wanted[-1] + 1) if at in measurements]
    start = known[0] - 1  # a partition without values stands for all earlier ones
    series = np.full((len(Series._fields), len(ids), wanted[-1] + 1 - start), np.nan)
    for ordinal in known:
        each = measurements[ordinal]
        rows = ids.searchsorted(each.ids) % len(ids)
        used = ids[rows] == each.ids
        series[:, rows[used], ordinal - start] = each.numbers[:, used]

    at = np.array(wanted) - start
    months = np.array([month_lags(measurements[each].day) for each in wanted]) if settings.partition == "day" else None
    bounds = np.ones((3, len(ids), len(wanted)))
    kinds = np.array([str(names[each]).partition(":")[0] for each in ids.tolist()])
    needed = np.isin(ids, judged)
    step = max(MOST_NUMBERS // ((len(wanted) + 32) * settings.windows.errors), 1)
    for name in np.unique(kinds):
        if METRICS[name].scale is not Scale.CHECK:
            found = np.flatnonzero((kinds == name) & needed)
            for rows in (found[first : first + step] for first in range(0, len(found), step)):
                bounds[:, rows] = learn_bounds(settings, METRICS[name], Series(*series[:, rows]), at, months)
    for position, ordinal in enumerate(wanted):
        each = measurements[ordinal]
        yield ordinal, _table(each, labels[position], bounds[:, ids.searchsorted(each.ids), position])


def _table(measurements: Measurements, labels: list[list[str | None]], bounds: Floats) -> pa.Table:
    table = pa.table([*labels, measurements.numbers[0], *bounds], schema=SCHEMA)
    return table.filter(measurements.judged & ~np.isnan(bounds).any(axis=0))
