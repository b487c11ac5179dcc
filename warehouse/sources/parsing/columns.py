"""How each column gets its type. A column surveys the whole file if it must, then converts each chunk alike."""

import pyarrow as pa
import pyarrow.compute as pc

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources.model import ReadOptions
from oddlot.warehouse.sources.parsing.cells import (
    ALWAYS_MISSING,
    SAMPLE_VALUES,
    Cells,
    cast_all,
    count,
    first_value,
    where,
)
from oddlot.warehouse.sources.parsing.dates import NAIVE
from oddlot.warehouse.sources.parsing.numbers import NumberSurvey, parse_numbers
from oddlot.warehouse.sources.parsing.plain_types import plainest
from oddlot.warehouse.sources.parsing.times import ABSOLUTE, ORDERS, TimeSurvey, looks_like_dates, time_forms

ANOMALOUS = ["1", "1.0", "1,0", "1.00", "true", "t", "yes", "y", "anomaly", "anomalous", "outlier"]
NORMAL = ["0", "0.0", "0,0", "0.00", "false", "f", "no", "n", "normal"]
YES, NO = ["true", "yes"], ["false", "no"]


class Column:
    """A column that its source has typed: it only takes the plainest form of that type."""

    surveys = False
    required = False  # a row cannot do without it
    expected: str | None = None  # what a value must be, where converting it can fail

    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name = name
        self.options = options

    def survey(self, cells: Cells) -> None:
        """Takes note of one chunk."""

    def settle(self, file_mark: str | None) -> None:
        """Decides after the last chunk, given the decimal mark of the file as a whole, if it has one."""

    def convert(self, cells: Cells) -> pa.Array:
        return plainest(cells.values)


class Text(Column):
    def convert(self, cells: Cells) -> pa.Array:
        return cells.without([""])


class NativeTime(Column):
    required = True
    expected = "a time"

    def convert(self, cells: Cells) -> pa.Array:
        return plainest(cells.values).cast(ABSOLUTE if getattr(cells.values.type, "tz", None) else NAIVE)


class WrittenTime(Column):
    surveys = required = True
    expected = "a time"

    def __init__(self, name: str, options: ReadOptions) -> None:
        super().__init__(name, options)
        self.times = TimeSurvey(time_forms(options.date_format))

    def survey(self, cells: Cells) -> None:
        self.times.add(cells)

    def settle(self, file_mark: str | None) -> None:
        self.times.check(self.name)

    def convert(self, cells: Cells) -> pa.Array:
        return self.times.convert(cells, self.options.timezone)


class NativeKey(Column):
    required = True

    def convert(self, cells: Cells) -> pa.Array:
        values = cells.values
        if pa.types.is_integer(values.type) and values.type != pa.uint64():
            return values.cast(pa.int64())
        if pa.types.is_floating(values.type):  # pandas turns whole numbers into floats when one is missing
            whole = pc.and_(pc.equal(values, pc.floor(values)), pc.less(pc.abs(values), 2.0**63))
            return pc.coalesce(where(whole, values).cast(pa.int64()).cast(pa.string()), cells.filled)
        if pa.types.is_decimal(values.type):
            return cells.stripped
        return Cells(pa.chunked_array([plainest(values)])).without([""])


class WrittenKey(Column):
    """Integers only if every key would be written back just as it stands."""

    surveys = required = whole = True

    def survey(self, cells: Cells) -> None:
        if self.whole:
            plain = cast_all(digits := self._digits(cells), pa.int64())
            self.whole = plain is not None and plain.cast(pa.string()) == digits

    def convert(self, cells: Cells) -> pa.Array:
        return self._digits(cells).cast(pa.int64()) if self.whole else cells.without(ALWAYS_MISSING)

    @staticmethod
    def _digits(cells: Cells) -> pa.Array:
        """Without the .0 that pandas adds to a column in which a value is missing."""
        if cells.plain_numbers is not None and cells.plain_numbers.type == pa.int64():
            return cells.values
        return pc.replace_substring_regex(cells.without(ALWAYS_MISSING), r"\.0$", "")


class Label(Column):
    expected = "a label (1/0, true/false or yes/no)"

    def convert(self, cells: Cells) -> pa.Array:
        values = cells.values
        if pa.types.is_boolean(values.type):
            return values.cast(pa.int8())
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            extremes = {extreme.as_py() for extreme in pc.min_max(values).values()}
            if pa.types.is_integer(values.type) and extremes <= {0, 1, None}:
                return values.cast(pa.int8())
        place = pc.index_in(pc.ascii_lower(cells.filled), pa.array(ANOMALOUS + NORMAL))
        labels = pc.less(place, len(ANOMALOUS)).cast(pa.int8())
        if count(cells.filled) - count(labels) > max(SAMPLE_VALUES, len(labels) / 2):
            example = first_value(cells.filled.filter(labels.is_null()))
            raise OddlotError(f"column {self.name!r} holds values such as {example!r}, not {self.expected}.")
        return labels


class Guessed(Column):
    """Text that may turn out to be numbers, truth values or times."""

    surveys = True

    def __init__(self, name: str, options: ReadOptions) -> None:
        super().__init__(name, options)
        self.numbers = NumberSurvey()
        self.times: TimeSurvey | None = TimeSurvey(tuple(ORDERS))
        self.truths = True
        self.type = pa.string()
        self.mark = "."

    def survey(self, cells: Cells) -> None:
        self.numbers.add(cells)
        if cells.plain_numbers is not None:
            if count(cells.values):
                self.times, self.truths = None, False
        elif count(cells.filled):
            self.truths = self.truths and _among(cells.filled, YES + NO).false_count == 0
            if self.times and looks_like_dates(cells.filled.drop_null()[:SAMPLE_VALUES]):
                self.times.add(cells)
            else:
                self.times = None

    def settle(self, file_mark: str | None) -> None:
        numbers, times = self.numbers, self.times
        if not numbers.filled:
            self.type = pa.null()
        elif numbers.is_numeric or self.options.types.get(self.name) == "number":
            self._settle_numbers(file_mark)
        elif self.truths:
            self.type = pa.bool_()
        elif times and times.parsed[times.best] == numbers.filled and not times.rival:
            self.type = NAIVE

    def _settle_numbers(self, file_mark: str | None) -> None:
        numbers = self.numbers
        mark = self.options.decimal or numbers.mark or file_mark
        if mark is None and numbers.either:
            raise OddlotError(
                f"column {self.name!r} is ambiguous: the mark in {numbers.either!r} may set off decimals or thousands. "
                "Set read.decimal to ',' or '.'."
            )
        self.mark = mark or "."
        marked = numbers.point_only or numbers.comma_only or self.mark in numbers.either
        self.type = pa.float64() if marked or numbers.fractions or numbers.codes else pa.int64()
        self.expected = "a number"

    def convert(self, cells: Cells) -> pa.Array:
        if self.expected:
            return parse_numbers(cells, self.mark, self.type)
        if self.type == pa.null():
            return pa.nulls(len(cells.values))
        if self.type == pa.bool_():
            return _among(cells.filled, YES)
        if self.type == NAIVE and self.times:
            return self.times.convert(cells, self.options.timezone)
        return cells.without(ALWAYS_MISSING)


def _among(text: pa.Array, words: list[str]) -> pa.Array:
    return where(text.is_valid(), pc.is_in(pc.ascii_lower(text), pa.array(words)))
