"""What the name of a file, and the files beside it, say of the period that it stands for."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from oddlot.pipelines.config.calendar import Calendar
from oddlot.warehouse.storage.records import Source

# 2024-01-31, 20240131, 2024/01/31 and year=2024/month=01/day=31.
DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_/.]?(?:month=)?(\d\d)[-_/.]?(?:day=)?(\d\d)")
# The names of files that hold whatever is newest, such as orders_latest.csv and last_24h.csv.
MOVING = re.compile(r"(?i)(?<![a-z])(latest|last|current|newest|recent|today|yesterday|rolling)(?![a-z])")


def is_named_as_moving(name: str) -> bool:
    return bool(MOVING.search(_stem(name))) and not DATE.search(name)


def named_day(name: str, calendar: Calendar) -> tuple[datetime, datetime] | None:
    """The last date in a file's path, as a half-open time."""
    for parts in reversed(DATE.findall(name)):
        with suppress(ValueError):
            return calendar.period("-".join(parts))
    return None


def files_in_series(sources: Iterable[Source]) -> set[str]:
    """Those with later files beside them, and numbered ones with earlier files. A `latest.csv` is neither."""
    filled = [source for source in sources if source.covers]
    newest = max((source.covers[-1] for source in filled), default=0)
    oldest = min((source.covers[0] for source in filled), default=0)
    return {
        source.name
        for source in filled
        if source.covers[-1] < newest or (source.covers[0] > oldest and re.search(r"\d", _stem(source.name)))
        if not is_named_as_moving(source.name)
    }


def _stem(name: str) -> str:
    return name.rpartition("/")[2].partition(".")[0]
