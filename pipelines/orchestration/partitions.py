"""A monitor's calendar as a Dagster partitions definition."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import dagster as dg

from oddlot.pipelines.config import clock
from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.config.project import Project
from oddlot.pipelines.planning.span import last_complete, watched_span
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.queries.partitions import row_counts

CRON = {"hour": "0 * * * *", "day": "0 0 * * *", "week": "0 0 * * 1", "month": "0 0 1 * *"}
EXAMPLES = {
    "hour": "HourlyPartitionsDefinition(start_date=..., ",
    "day": "DailyPartitionsDefinition(start_date=..., ",
    "week": "WeeklyPartitionsDefinition(start_date=..., day_offset=1, ",
    "month": "MonthlyPartitionsDefinition(start_date=..., ",
}


def partitions_for(monitor: Monitor, span: range, last_complete: int) -> dg.TimeWindowPartitionsDefinition:
    """Open-ended while the source is live; one that has ended gets no trail of empty partitions."""
    calendar = monitor.calendar
    has_ended = bool(span) and span[-1] < last_complete
    return dg.TimeWindowPartitionsDefinition(
        start=calendar.key(span[0] if span else last_complete),
        end=calendar.key(span.stop) if has_ended else None,
        timezone=monitor.timezone,
        cron_schedule=CRON[monitor.partition],
        fmt=_key_format(monitor),
    )


def watched_partitions(
    project: Project, monitor: Monitor, *, is_fed: bool = False
) -> dg.TimeWindowPartitionsDefinition:
    """Those of the published rows; before the first run, from `start` or else only the newest.

    A source that other assets feed never counts as ended: they may write any partition yet.
    """
    now, between, span = clock.now(), monitor.calendar.between, range(0)
    # A monitor whose results cannot be read must not keep the others from loading; its runs will say why.
    with suppress(OddlotError, OSError), project.warehouse.connect([monitor.name]) as connection:
        rows: Counter[int] = Counter()
        for key, count in row_counts(connection, monitor.name).items():
            rows[between(key, key)[0]] += count
        span = watched_span(monitor, rows, now)
    newest = last_complete(monitor, now)
    if is_fed or not span:
        last = min(newest, between(monitor.end, monitor.end)[-1]) if monitor.end else newest
        first = span[0] if span else last
        span = range(between(monitor.start, monitor.start)[0] if monitor.start else first, last + 1)
    return partitions_for(monitor, span, newest)


def shared_partitions(monitor: Monitor, upstream: Sequence[Any]) -> dg.TimeWindowPartitionsDefinition | None:
    """Those of the assets that write the source, if they agree and fit the monitor's calendar."""
    found = {each.partitions_def for each in upstream if isinstance(each, dg.AssetsDefinition | dg.AssetSpec)} - {None}
    only = found.pop() if len(found) == 1 else None
    return only if isinstance(only, dg.TimeWindowPartitionsDefinition) and _fits(monitor, only) else None


def fitting_partitions(monitor: Monitor, chosen: object) -> dg.TimeWindowPartitionsDefinition:
    found = f"is a {type(chosen).__name__}"
    if isinstance(chosen, dg.TimeWindowPartitionsDefinition):
        if _fits(monitor, chosen):
            return chosen
        found = f"starts them at {chosen.cron_schedule!r} in {chosen.timezone}, with keys like {chosen.fmt!r}"
    raise OddlotError(
        f"`partitions_def` does not fit the monitor {monitor.name!r}, whose partitions start at "
        f"{CRON[monitor.partition]!r} in {monitor.timezone}, with keys like {_key_format(monitor)!r}. Yours {found}. "
        f"Pass {EXAMPLES[monitor.partition]}timezone={monitor.timezone!r}), or change the monitor's `partition` "
        "or `timezone`."
    )


def _fits(monitor: Monitor, partitions: dg.TimeWindowPartitionsDefinition) -> bool:
    return (
        partitions.cron_schedule == CRON[monitor.partition]
        and partitions.timezone == monitor.timezone
        and partitions.fmt == _key_format(monitor)
    )


def _key_format(monitor: Monitor) -> str:
    return "%Y-%m-%d-%H:%M" if monitor.partition == "hour" else "%Y-%m-%d"
