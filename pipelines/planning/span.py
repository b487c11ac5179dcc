"""The partitions that a monitor watches."""

from collections.abc import Mapping
from datetime import datetime

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.steps.ingest.fragments import MOST_PARTITIONS
from oddlot.pipelines.steps.ingest.windows import STRAY_GAP
from oddlot.warehouse.errors import OddlotError

STRAY_PARTITIONS = 3
STRAY_SHARE = 0.01


def last_complete(monitor: Monitor, now: datetime) -> int:
    return monitor.calendar.ordinal(now - monitor.delay) - 1


def watched_span(monitor: Monitor, rows: Mapping[int, int], now: datetime) -> range:
    """Complete partitions from `start` to `end`, which default to the data's own span.

    A source that has gone quiet is followed for one window, after which it counts as ended.
    """
    calendar, newest = monitor.calendar, last_complete(monitor, now)
    first = calendar.between(monitor.start, monitor.start)[0] if monitor.start else None
    last = min(newest, calendar.between(monitor.end, monitor.end)[-1]) if monitor.end else newest
    held = _without_strays({o: count for o, count in rows.items() if o <= last and (first is None or o >= first)})
    if not held:
        return range(last + 1, last + 1)
    if not monitor.end and newest - held[-1] > monitor.windows.train + monitor.windows.validate:
        last = held[-1]
    span = range(held[0] if first is None else first, last + 1)
    if len(span) > MOST_PARTITIONS:
        raise OddlotError(
            f"{calendar.key(span[0])} to {calendar.key(span[-1])} is {len(span):,} partitions, and the limit is "
            f"{MOST_PARTITIONS:,}. Set a later `start` or a larger `partition`."
        )
    return span


def _without_strays(rows: Mapping[int, int]) -> list[int]:
    """Drop a few rows far before or after the rest: a timestamp of 1970 is a mistake, not history."""
    clusters: list[list[int]] = []
    for ordinal in sorted(rows):
        if not clusters or ordinal - clusters[-1][-1] > STRAY_GAP:
            clusters.append([])
        clusters[-1].append(ordinal)
    few = max(STRAY_PARTITIONS, STRAY_SHARE * sum(rows.values()))
    for end in (0, -1):
        while (
            len(clusters) > 1
            and len(clusters[end]) <= STRAY_PARTITIONS
            and sum(map(rows.__getitem__, clusters[end])) <= few
        ):
            clusters.pop(end)
    return [ordinal for cluster in clusters for ordinal in cluster]
