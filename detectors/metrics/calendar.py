"""Columns that only repeat what the row's time says: year, month, day, weekday, a date, a load date."""

from collections.abc import Callable
from datetime import date, timedelta
from functools import lru_cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.detectors.core.reading import wall_clock

Times = NDArray[np.int64]

DAY = 86_400_000_000
_EPOCH = date(1970, 1, 1)
_MONTHS = ("january", "february", "march", "april", "may", "june", "july", "august", "september", "october",
           "november", "december")  # fmt: skip
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_FIELDS: tuple[Callable[[date], object], ...] = (
    lambda day: day.year,
    lambda day: day.month,
    lambda day: day.day,
    lambda day: (day.month + 2) // 3,
    lambda day: f"q{(day.month + 2) // 3}",
    lambda day: day.weekday(),
    lambda day: day.isoweekday(),
    lambda day: day.isoweekday() % 7,
    lambda day: day.isoweekday() % 7 + 1,
    lambda day: day.isocalendar().week,
    lambda day: day.timetuple().tm_yday,
    lambda day: day.isoformat(),
    lambda day: day.isoformat()[:7],
    lambda day: day.strftime("%Y%m%d"),
    lambda day: day.strftime("%Y%m"),
    lambda day: _MONTHS[day.month - 1],
    lambda day: _MONTHS[day.month - 1][:3],
    lambda day: _WEEKDAYS[day.weekday()],
    lambda day: _WEEKDAYS[day.weekday()][:3],
)
FIELD_COUNT = len(_FIELDS)
# A column may follow another time zone than the monitor's, and so show the day before or after for some hours.
MOST_VALUES_A_DAY = 2
# A constant that is wrong for a while changes twice. One that changes more often follows some calendar.
LEAST_CHANGES = 5


def local_times(times: Times, timezone: str) -> Times:
    """Microseconds on the wall clock."""
    if timezone == "UTC":
        return times
    local: Times = wall_clock(pa.array(times, pa.timestamp("us", "UTC")), timezone).cast(pa.int64()).to_numpy()
    return local


def matching_fields(values: pa.Array, days: Times) -> int:
    """A bit for each calendar field that the values hold. `days` are the rows' local days since 1970."""
    encoded = values.dictionary_encode()
    count, first = len(encoded.dictionary), int(days.min())
    if not 0 < count <= MOST_VALUES_A_DAY * (int(days.max()) - first + 1):
        return 0
    codes = encoded.indices.fill_null(-1).to_numpy()
    pairs = np.unique(((days - first) * count + codes)[codes >= 0])
    texts = [text.lower().lstrip("0") for text in encoded.dictionary.cast(pa.string()).to_pylist()]
    always, ever = (1 << FIELD_COUNT) - 1, 0
    for offset, code in zip(*np.divmod(pairs, count), strict=True):
        before, same, after = (_fields_of(first + int(offset) + step).get(texts[code], 0) for step in (-1, 0, 1))
        always &= before | same | after
        ever |= same
        if not always:
            break
    return always & ever


@lru_cache(1024)
def _fields_of(day: int) -> dict[str, int]:
    when, found = _EPOCH + timedelta(day), dict[str, int]()
    for bit, field in enumerate(_FIELDS):
        text = str(field(when)).lstrip("0")
        found[text] = found.get(text, 0) | 1 << bit
    return found


def keeps_changing(constants: NDArray[np.generic]) -> bool:
    """Given each partition's only value in time order: is it a date, a batch number or a weekend flag?"""
    changes = np.count_nonzero(constants[1:] != constants[:-1])
    return bool(changes >= min(LEAST_CHANGES, max(len(constants) - 1, 2)))


def calendar_echo(values: pa.Array | pa.ChunkedArray, times: Times, timezone: str) -> bool:
    """Whether a column holds a calendar field of `times` (UTC microseconds), or one changing value a day.

    A constant is no echo unless it equals a field on every day given, as a month does within one month.
    """
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    if pa.types.is_nested(values.type) or pa.types.is_binary(values.type) or values.null_count == len(values):
        return False
    days = local_times(times, timezone) // DAY
    if matching_fields(values, days):
        return True
    codes = values.dictionary_encode().indices.fill_null(-1).to_numpy()
    days, codes = days[codes >= 0], codes[codes >= 0]
    distinct, first, positions = np.unique(days, return_index=True, return_inverse=True)
    # With one row a day, every column has one value a day.
    several_rows = len(days) >= 2 * len(distinct)
    return several_rows and bool((codes == codes[first][positions]).all()) and keeps_changing(codes[first])
