"""Dates and ranges as users type them."""

from datetime import datetime

from oddlot.pipelines.config.calendar import Calendar
from oddlot.warehouse.errors import OddlotError


def period_between(calendar: Calendar, first: str, last: str) -> tuple[datetime, datetime]:
    """The half-open time from one date or timestamp to another, both included."""
    start, end = _period(calendar, first)[0], _period(calendar, last)[1]
    if start >= end:
        raise OddlotError(f"{first} is after {last}; give the earlier one first.")
    return start, end


def partitions_between(calendar: Calendar, first: str, last: str) -> range:
    return calendar.covering(*period_between(calendar, first, last))


def _period(calendar: Calendar, text: str) -> tuple[datetime, datetime]:
    try:
        return calendar.period(text)
    except (ValueError, OverflowError):
        raise OddlotError(f"{text!r} is not a date; write it like 2024-01-31 or '2024-01-31 09:00'.") from None
