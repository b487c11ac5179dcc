"""Dates and times as people write them. Each parser gives null for a value that it cannot read."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddlot.warehouse.sources.parsing.cells import where

NAIVE = pa.timestamp("us")
DAY = 86_400_000_000
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
EPOCH_UNITS = {"epoch_s": 1e6, "epoch_ms": 1e3, "epoch_us": 1.0, "epoch_ns": 1e-3}
EXCEL_DAYS_BEFORE_1970 = 25_569

WRITTEN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    r"(?P<a>\d{4}|\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?[-/. ]+"
    r"(?P<b>\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?P<c>\d{4}|\d\d?)"
    r"(?:(?:t|,? +(?:at )?|[_:])(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,](?P<part>\d+))?)?)?"
    r"[ \x{202f}\x{a0}]*(?P<half>[ap]\.?m\.?)?"
    r" *(?P<zone>z|utc|gmt)? *(?:(?P<sign>[-+])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?)?$"
)
# Spellings that are first rewritten to fit the pattern above.
REWRITES = {
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _-]?(\d\d)(\d\d)(\d\d)": r"\1-\2-\3 \4:\5:\6",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _-]?(\d\d)(\d\d)(z?)$": r"\1-\2-\3 \4:\5\6",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _-]?(\d\d)$": r"\1-\2-\3 \4",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)($| )": r"\1-\2-\3\4",
    r"^(\d{4})[-/](\d\d?)$": r"\1-\2-01",
    r"^([a-z]{3,9}|\d\d?)[-/ ](\d{4})$": r"\2-\1-01",
}


@dataclass(frozen=True)
class Times:
    """Parsed values: in UTC where `absolute` is set, and otherwise as the clock on the wall read."""

    values: pa.Array
    absolute: NDArray[np.bool_]


class WrittenDates:
    """Text split into the parts of a date, which can then be read in any order of day, month and year."""

    def __init__(self, text: pa.Array) -> None:
        text = pc.ascii_lower(text)
        self._parts = pc.extract_regex(text, WRITTEN)
        if self._parts.null_count > text.null_count:
            for pattern, replacement in REWRITES.items():
                text = pc.replace_substring_regex(text, pattern, replacement)
            self._parts = pc.extract_regex(text, WRITTEN)

    def read(self, order: str) -> Times:
        """`order` is dmy, mdy or ymd. It yields to a four-digit year at the front and to a month's name."""
        (a, a_named), (b, b_named), (c, c_named) = (self._date_part(name) for name in "abc")
        year_first = ~a_named & ((self._length("a") == 4) | ((order == "ymd") & (self._length("c") < 4) & ~b_named))
        month_first = ~year_first & (a_named | ((order == "mdy") & ~b_named))
        year = np.where(year_first, a, c)
        year_digits = np.where(year_first, self._length("a"), self._length("c"))
        year = np.where(year_digits == 2, year + np.where(year < 69, 2000, 1900), year)
        month = np.where(month_first, a, b)
        day = np.where(year_first, c, np.where(month_first, b, a))
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1)
        clock, valid = self._clock()
        valid &= (year_digits >= 2) & (year > 0) & (month >= 1) & (month <= 12) & ~(a_named & b_named) & ~c_named
        valid &= (days.astype("datetime64[M]") == months) & (year_first | (order != "ymd") | a_named | b_named)
        absolute = (self._length("zone") > 0) | (self._length("sign") > 0)
        return Times(pa.array(days.astype(np.int64) * DAY + clock, NAIVE, mask=~valid), absolute & valid)

    def _clock(self) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        hour, minute, second = (self._number(name) for name in ("hour", "minute", "second"))
        twelve_hour = self._length("half") > 0
        valid = (minute < 60) & (second < 61) & np.where(twelve_hour, hour <= 12, hour * 60 + minute <= 24 * 60)
        hour = np.where(twelve_hour, hour % 12 + 12 * self._starts("half", "p"), hour)
        offset = (self._number("zone_hour") * 60 + self._number("zone_minute")) * (1 - 2 * self._starts("sign", "-"))
        part = pc.utf8_rpad(pc.utf8_slice_codeunits(self._text("part"), 0, 6), 6, "0").cast(pa.int64()).to_numpy()
        return ((hour * 60 + minute - offset) * 60 + second) * 1_000_000 + part, valid & (np.abs(offset) <= 15 * 60)

    def _date_part(self, name: str) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        named = pc.ascii_is_alpha(self._text(name))
        month = pc.index_in(pc.utf8_slice_codeunits(self._text(name), 0, 3), pa.array(MONTHS))
        digits = where(pc.ascii_is_decimal(self._text(name)), self._text(name)).cast(pa.int64())
        return pc.coalesce(digits, pc.add(month, 1), 0).to_numpy(), named.to_numpy(zero_copy_only=False)

    def _text(self, name: str) -> pa.Array:
        return pc.struct_field(self._parts, name).fill_null("")

    def _length(self, name: str) -> NDArray[np.int32]:
        return np.asarray(pc.binary_length(self._text(name)))

    def _number(self, name: str) -> NDArray[np.int64]:
        return np.asarray(pc.utf8_lpad(self._text(name), 1, "0").cast(pa.int64()))

    def _starts(self, name: str, start: str) -> NDArray[np.bool_]:
        return np.asarray(pc.starts_with(self._text(name), start))


def parse_epoch(numbers: NDArray[np.float64], unit: str) -> Times:
    """With the unit "epoch", each value's size tells its unit, which is sound from 1973 to 5138."""
    scale = np.full(len(numbers), EPOCH_UNITS.get(unit, np.nan))
    if unit == "epoch":
        for micros in EPOCH_UNITS.values():
            scale[(numbers * micros >= 1e14) & (numbers * micros < 1e17)] = micros
    return _from_micros(numbers * scale, absolute=True)


def parse_excel(numbers: NDArray[np.float64]) -> Times:
    """A spreadsheet's count of days, from 1954 to 2119."""
    days = np.where((numbers > 20_000) & (numbers < 80_000), numbers - EXCEL_DAYS_BEFORE_1970, np.nan)
    return _from_micros(np.round(days * 86_400) * 1e6, absolute=False)


def _from_micros(micros: NDArray[np.float64], *, absolute: bool) -> Times:
    valid = np.abs(micros) < 2.5e17
    whole = np.round(np.where(valid, micros, 0)).astype(np.int64)
    return Times(pa.array(whole, NAIVE, mask=~valid), valid & absolute)


def parse_format(text: pa.Array, pattern: str) -> Times:
    """Python's strptime on each distinct value; Arrow's lacks fractions and takes 31 February for a date."""
    distinct = text.dictionary_encode()
    parsed = [_strptime(value, pattern) for value in distinct.dictionary.to_pylist()]
    values = pa.array(parsed, NAIVE).take(distinct.indices)
    return Times(values, np.asarray(values.is_valid()) & ("%z" in pattern))


def _strptime(value: str, pattern: str) -> datetime | None:
    try:
        parsed = datetime.strptime(value, pattern)
        return parsed.astimezone(UTC).replace(tzinfo=None) if parsed.tzinfo else parsed
    except (ValueError, OverflowError):
        return None
