"""Deciding, over a whole file, how a column spells its times."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources.parsing.cells import Cells, count, first_value, where
from oddlot.warehouse.sources.parsing.dates import (
    EPOCH_UNITS,
    NAIVE,
    Times,
    parse_epoch,
    parse_excel,
    parse_format,
)
from oddlot.warehouse.sources.parsing.written_dates import MONTHS, read_written
from oddlot.warehouse.zones import from_wall_clock

ABSOLUTE = pa.timestamp("us", "UTC")
ORDERS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%y/%m/%d"}
ORDER_IN_FORMAT = re.compile(r"%-?([dmy])[-/. ]%-?([dm])[-/. ]%-?([dyY])(?![^ T])")
DATE_LIKE = r"(?i)^(\d{4}-\d\d-\d\d|\d{1,4}[-/.]\d\d?[-/.]\d{2,4}($|[^.\d])|\d{8}[t ]\d|" + (
    rf"(\w+,? )?(\d\d?\w*[-/. ]+)?({'|'.join(MONTHS)})[a-z]*[-/., ]+\d)"
)
# One mistyped date must not decide how thousands of others are read. An order is settled by dates that only it can
# read: this many times more than its rival has, and at least one in this many of all.
DECISIVE_RATIO = 20
DECISIVE_ONE_IN = 1000
# The share of sampled values that must look like dates for a column of text to be tried as times.
DATE_LIKE_SHARE = 0.8


@dataclass
class TimeSurvey:
    """How many values each way of reading them can parse, added up over a whole file."""

    forms: tuple[str, ...]
    filled: int = 0
    parsed: Counter[str] = field(default_factory=Counter)
    absolute: set[str] = field(default_factory=set)
    disputed: dict[tuple[str, str], str] = field(default_factory=dict)  # a value that two orders read differently
    alone: Counter[tuple[str, str]] = field(default_factory=Counter)  # values that the first reads and the second not
    example: str = ""

    def add(self, cells: Cells) -> None:
        readings = _readings(cells, self.forms)
        text = cells.values if _is_iso(cells, self.forms) else cells.filled
        self.filled += count(text)
        self.example = self.example or first_value(text)
        for form, times in readings.items():
            self.parsed[form] += count(times.values)
            if times.absolute.any():
                self.absolute.add(form)
            for other in readings.keys() & ORDERS.keys() if form in ORDERS else ():
                if readings[other] is not times:
                    self._compare(text, (form, other), times.values, readings[other].values)

    def _compare(self, text: pa.Array, pair: tuple[str, str], ours: pa.Array, theirs: pa.Array) -> None:
        self.alone[pair] += pc.and_(ours.is_valid(), theirs.is_null()).true_count
        if example := first_value(text.filter(pc.not_equal(ours, theirs))):
            self.disputed.setdefault(pair, example)

    @property
    def best(self) -> str:
        return max(self.forms, key=lambda form: self.parsed[form])

    @property
    def rival(self) -> str | None:
        """Another order of day and month that the file does not rule out."""
        for other in self.forms:
            for_best, for_other = self.alone[self.best, other], self.alone[other, self.best]
            shown = for_best > DECISIVE_RATIO * for_other and for_best * DECISIVE_ONE_IN >= self.filled
            if (self.best, other) in self.disputed and not shown:
                return other
        return None

    def check(self, column: str) -> None:
        if self.parsed[self.best] * 2 < self.filled:
            raise OddlotError(
                f"column {column!r} holds values such as {self.example!r}, which do not read as times. "
                "Name another time column, or set read.date_format to a pattern such as '%d/%m/%Y %H:%M' or to epoch_s."
            )
        if rival := self.rival:
            raise OddlotError(
                f"column {column!r} is ambiguous: {self.disputed[self.best, rival]!r} can be read in two ways. "
                f"Set read.date_format to {ORDERS[self.best]!r} or {ORDERS[rival]!r}."
            )

    def convert(self, cells: Cells, timezone: str) -> pa.Array:
        times = _readings(cells, (self.best,))[self.best]
        if self.best not in self.absolute:
            return times.values
        if times.absolute.sum() == count(times.values):
            return times.values.cast(ABSOLUTE)
        local = from_wall_clock(times.values, timezone)
        return pc.if_else(times.absolute, times.values.cast(ABSOLUTE), local.cast(ABSOLUTE))


def time_forms(date_format: str | None) -> tuple[str, ...]:
    """The ways to try, of which the earlier wins a tie. A format such as %d/%m/%Y only settles the order."""
    if date_format is None:
        return (*ORDERS, "epoch", "excel")
    if (match := ORDER_IN_FORMAT.match(date_format)) and (order := "".join(match.groups()).lower()) in ORDERS:
        return (order, date_format)
    if "%" not in date_format and date_format not in ("epoch", "excel", *EPOCH_UNITS):
        raise OddlotError(
            f"read.date_format {date_format!r} is neither a pattern such as '%d/%m/%Y' "
            f"nor one of excel, {', '.join(EPOCH_UNITS)}."
        )
    return (date_format,)


def looks_like_dates(text: pa.Array) -> bool:
    return bool(pc.sum(pc.match_substring_regex(text, DATE_LIKE)).as_py() >= DATE_LIKE_SHARE * len(text))


def _is_iso(cells: Cells, forms: tuple[str, ...]) -> bool:
    return forms[0] in ORDERS and pa.types.is_string(cells.values.type) and cells.iso_times is not None


def _readings(cells: Cells, forms: tuple[str, ...]) -> dict[str, Times]:
    if _is_iso(cells, forms):
        iso = cells.iso_times
        assert iso is not None
        return dict.fromkeys(forms, Times(iso.cast(NAIVE), np.asarray(iso.is_valid()) & (iso.type.tz is not None)))
    text, readings = cells.filled, {}
    if orders := [form for form in forms if form in ORDERS]:
        readings = read_written(text, orders)
        if count(readings[orders[0]].values) == count(text):
            return dict.fromkeys(forms, readings[orders[0]]) | readings
    return {form: readings.get(form) or _read_as(text, form) for form in forms}


def _read_as(text: pa.Array, form: str) -> Times:
    if "%" in form:
        return parse_format(text, form)
    figures = where(pc.match_substring_regex(text, r"^-?\d+([.,]\d+)?(e[-+]?\d+)?$"), text)
    numbers = np.asarray(pc.replace_substring(figures, ",", ".").cast(pa.float64()))
    return parse_excel(numbers) if form == "excel" else parse_epoch(numbers, form)
