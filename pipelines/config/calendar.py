"""Calendar partitions, numbered from a fixed origin so that windows and cadences are plain arithmetic."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property, lru_cache
from typing import Literal
from zoneinfo import ZoneInfo

Size = Literal["hour", "day", "week", "month"]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)
FIRST_MONDAY = date(1970, 1, 5)
LENGTHS: dict[Size, timedelta] = {
    "hour": HOUR,
    "day": timedelta(days=1),
    "week": timedelta(weeks=1),
    "month": timedelta(days=30.44),
}
SEASONS: dict[Size, int] = {"hour": 24, "day": 7, "week": 52, "month": 12}


@dataclass(frozen=True)
class Calendar:
    size: Size
    timezone: str

    @cached_property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def length(self) -> timedelta:
        """The usual length; months and days of a clock change differ from it."""
        return LENGTHS[self.size]

    @cached_property
    def _first_hour(self) -> datetime:
        """Hours begin on the local clock's hour, which in India is half past in UTC."""
        offset = self.zone.utcoffset(datetime(2025, 1, 1)) or timedelta()
        return EPOCH - offset % HOUR

    def ordinal(self, moment: datetime) -> int:
        """The number of the partition that holds a moment; naive moments are local."""
        moment = self.aware(moment)
        if self.size == "hour":
            return (moment - self._first_hour) // HOUR
        day = moment.astimezone(self.zone).date()
        if self.size == "month":
            return (day.year - 1970) * 12 + day.month - 1
        return (day - FIRST_MONDAY).days // self.length.days

    def start(self, ordinal: int) -> datetime:
        """When a partition begins, in UTC."""
        if self.size == "hour":
            return self._first_hour + ordinal * HOUR
        years, month = divmod(ordinal, 12)
        day = date(1970 + years, month + 1, 1) if self.size == "month" else FIRST_MONDAY + ordinal * self.length
        return datetime.combine(day, time(), self.zone).astimezone(UTC)

    def key(self, ordinal: int) -> str:
        """The partition's name, as Dagster spells it."""
        return _key(self, ordinal)

    def aware(self, moment: datetime) -> datetime:
        return (moment if moment.tzinfo else moment.replace(tzinfo=self.zone)).astimezone(UTC)

    def period(self, text: str) -> tuple[datetime, datetime]:
        """The half-open time that a month, date, timestamp or partition key stands for."""
        text = text.strip()
        if len(text) == len("2024-01"):
            first = datetime.strptime(text, "%Y-%m")
            return self.aware(first), self.aware((first + timedelta(days=31)).replace(day=1))
        moment = datetime.fromisoformat(text)
        if len(text) <= len("2024-01-01"):
            return self.aware(moment), self.aware(moment + timedelta(days=1))
        return self.aware(moment), self.aware(moment) + timedelta(microseconds=1)

    def covering(self, start: datetime, end: datetime) -> range:
        """The partitions that a half-open time touches."""
        return range(self.ordinal(start), self.ordinal(self.aware(end) - timedelta(microseconds=1)) + 1)

    def between(self, first: str, last: str) -> range:
        """The partitions from one date or key to another, both included."""
        return self.covering(self.period(first)[0], self.period(last)[1])


@lru_cache(maxsize=1 << 17)
def _key(calendar: Calendar, ordinal: int) -> str:
    local = calendar.start(ordinal).astimezone(calendar.zone)
    if calendar.size != "hour":
        return local.date().isoformat()
    # The hour that repeats in autumn carries its offset the second time.
    return local.strftime("%Y-%m-%d-%H:%M%z" if local.fold else "%Y-%m-%d-%H:%M")
