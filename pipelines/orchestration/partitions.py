"""A monitor's calendar as a Dagster partitions definition."""

import dagster as dg

from oddlot.pipelines.config.monitor import Monitor

RANGE_TAGS = ("dagster/asset_partition_range_start", "dagster/asset_partition_range_end")
CRON = {"hour": "0 * * * *", "day": "0 0 * * *", "week": "0 0 * * 1", "month": "0 0 1 * *"}


def partitions_for(monitor: Monitor, span: range, last_complete: int) -> dg.TimeWindowPartitionsDefinition:
    """Open-ended while the source is live; one that has ended gets no trail of empty partitions."""
    calendar = monitor.calendar
    has_ended = bool(span) and span[-1] < last_complete
    return dg.TimeWindowPartitionsDefinition(
        start=calendar.key(span[0] if span else last_complete),
        end=calendar.key(span.stop) if has_ended else None,
        timezone=monitor.timezone,
        cron_schedule=CRON[monitor.partition],
        fmt="%Y-%m-%d-%H:%M" if monitor.partition == "hour" else "%Y-%m-%d",
    )


def range_tags(monitor: Monitor, ordinals: range) -> dict[str, str]:
    return dict(zip(RANGE_TAGS, map(monitor.calendar.key, (ordinals[0], ordinals[-1])), strict=True))
