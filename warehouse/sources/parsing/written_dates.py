"""Dates and times as people write them, read by DuckDB's `try_strptime`.

A value is split into date, time of day and offset, and each part is tried against its own formats, as a list of every
combination would run to thousands. The parts repeat, so only their distinct values are parsed.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.warehouse.sources.parsing.dates import NAIVE, Times

if TYPE_CHECKING:
    from oddlot.warehouse.engine import Connection

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
LARGEST_OFFSET_HOURS = 15

PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?(?P<date>[a-z\d]+[-/. ]+[a-z\d]+[-/., ]+\d+)"
    r"(?:(?:t|,? +(?:at )?|[_:])"
    r"(?P<clock>\d\d?(?:[:.]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?)?[ \x{202f}\x{a0}]*(?:[ap]\.?m\.?)?)"
    r" *(?P<zone>(?:z|utc|gmt)? *(?:[-+][\d:]+)?))?$"
)
# Digits without separators, and months without a day, are first written out in full.
SHORT_FORMS = {
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _-]?(\d\d)(\d\d)(\d\d)": r"\1-\2-\3 \4:\5:\6",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _-]?(\d\d)(\d\d)(z?)$": r"\1-\2-\3 \4:\5\6",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _-]?(\d\d)$": r"\1-\2-\3 \4",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)($| )": r"\1-\2-\3\4",
    r"^(\d{4})[-/](\d\d?)$": r"\1-\2-01",
    r"^([a-z]{3,9}|\d\d?)[-/ ](\d{4})$": r"\2-\1-01",
}

# Each part is respelled in the one way that its formats expect.
DATE_SPELLING = {r"(\d)(?:st|nd|rd|th)\b": r"\1", r"\b([a-z]{3})[a-z]{1,6}\b": r"\1", r"[-/., ]+": " "}
CLOCK_SPELLING = {
    r"[^\dapm]*([ap])\.?m\.?$": r" \1m",
    r"[^\dm]+$": "",
    r"[.,]": ":",
    r"(\d{6})\d+": r"\1",
    r"^00?(\b.*m)$": r"12\1",  # 0:30 am
}
ZONE_SPELLING = {r"^[a-z ]*$": "+00", r"^[a-z ]+|:$": "", r"^([-+])(\d(?::?\d\d)?)$": r"\10\2"}

# Date formats by the shape of the value, as %Y and %y would take a year of any length. The first that fits counts.
IN_ANY_ORDER = {
    r"^\d{4} ": ["%Y %m %d", "%Y %b %d"],
    r"[a-z].* \d{4}$": ["%d %b %Y", "%b %d %Y"],
    r"[a-z].* \d\d$": ["%d %b %y", "%b %d %y"],
}
BY_ORDER = {
    "dmy": {r" \d{4}$": ["%d %m %Y"], r" \d\d$": ["%d %m %y"]},
    "mdy": {r" \d{4}$": ["%m %d %Y"], r" \d\d$": ["%m %d %y"]},
    "ymd": {r"^\d\d ": ["%y %m %d"]},
}
CLOCK_FORMATS = ["%H:%M:%S", "%H:%M", "%H:%M:%S:%f", "%H", "%I:%M:%S %p", "%I:%M %p", "%I:%M:%S:%f %p", "%I %p"]

# In microseconds. strptime refuses the midnight that ends a day and a leap second, so those are carried over.
TIME_OF_DAY = f"""
    CASE WHEN part = '' THEN 0 ELSE
        epoch_us(try_strptime(part.regexp_replace('^24(:00|$)', '00\\1').regexp_replace('^(\\d+:\\d+):60', '\\1:59'),
            {CLOCK_FORMATS})::TIME)
        + if(regexp_matches(part, '^24'), epoch_us(INTERVAL 1 DAY), 0)
        + if(regexp_matches(part, '^\\d+:\\d+:60'), epoch_us(INTERVAL 1 SECOND), 0)
    END"""
TO_UTC = "epoch_us(try_strptime('1970 ' || part, '%Y %z'))"


def read_written(text: pa.Array, orders: Sequence[str]) -> dict[str, Times]:
    """The values in each order (dmy, mdy, ymd), which yields to a four-digit year in front and to a month's name."""
    text = pc.ascii_lower(text)
    parts = pc.extract_regex(text, PARTS)
    if parts.null_count > text.null_count:
        parts = pc.extract_regex(_respell(text, SHORT_FORMS), PARTS)
    if parts.null_count == len(parts):
        return {order: Times(pa.nulls(len(text), NAIVE), np.zeros(len(text), np.bool_)) for order in orders}
    date, clock, zone = (pc.struct_field(parts, name) for name in ("date", "clock", "zone"))
    days = _parse(date, DATE_SPELLING, [_start_of_day(order) for order in orders])
    (time_of_day,) = _parse(clock, CLOCK_SPELLING, [TIME_OF_DAY])
    (to_utc,) = _parse(zone, ZONE_SPELLING, [f"if(abs({TO_UTC}) <= {LARGEST_OFFSET_HOURS} * 3600e6, {TO_UTC}, NULL)"])
    has_zone = np.asarray(pc.not_equal(zone, "").fill_null(False))
    readings = {order: pc.add(day, pc.add(time_of_day, to_utc)) for order, day in zip(orders, days, strict=True)}
    return {order: Times(each.cast(NAIVE), has_zone & np.asarray(each.is_valid())) for order, each in readings.items()}


def _start_of_day(order: str) -> str:
    shapes = [*IN_ANY_ORDER.items(), *BY_ORDER[order].items()]
    cases = " ".join(f"WHEN regexp_matches(part, '{shape}') THEN try_strptime(part, {each})" for shape, each in shapes)
    # DuckDB would take the year 0000 for 1 BC.
    return f"epoch_us(CASE WHEN contains(part, '0000') THEN NULL {cases} END)"


def _parse(part: pa.Array, spelling: Mapping[str, str], expressions: Sequence[str]) -> list[pa.Array]:
    """Each SQL expression over `part`, worked out once for each distinct value."""
    distinct = part.dictionary_encode()
    with _engine().cursor() as cursor:
        cursor.register("parts", pa.table({"part": _respell(distinct.dictionary, spelling)}))
        parsed = cursor.sql(f"SELECT {', '.join(expressions)} FROM parts").to_arrow_table()
    return [column.combine_chunks().take(distinct.indices) for column in parsed.columns]


def _respell(text: pa.Array, replacements: Mapping[str, str]) -> pa.Array:
    for pattern, replacement in replacements.items():
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


@cache
def _engine() -> "Connection":
    # Imported late: ISO times never come here, and need not wait for DuckDB to load.
    from oddlot.warehouse.engine import connect

    return connect(threads="1")
