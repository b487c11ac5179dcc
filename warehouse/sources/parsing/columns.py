"""How each column gets its type. A column surveys the whole file if it must, then converts each chunk alike."""

import pyarrow as pa
import pyarrow.compute as pc

from oddlot.warehouse.columns import NO, YES
from oddlot.warehouse.decimals import loses_digits
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.misfits import MISSING_MARKS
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
from oddlot.warehouse.sources.parsing.numbers import (
    NumberSurvey,
    is_mostly_typed,
    number_flags,
    overlong_numerals,
    parse_numbers,
)
from oddlot.warehouse.sources.parsing.periods import Periods, PeriodSurvey
from oddlot.warehouse.sources.parsing.plain_types import as_numerals, is_exact, plainest
from oddlot.warehouse.sources.parsing.times import ABSOLUTE, ORDERS, TimeSurvey, looks_like_dates, time_forms

ANOMALOUS = ["1", "1.0", "1,0", "1.00", "true", "t", "yes", "y", "anomaly", "anomalous", "outlier"]
NORMAL = ["0", "0.0", "0,0", "0.00", "false", "f", "no", "n", "normal"]
PLAIN_INTEGER = r"^(0|-?[1-9]\d{0,17}|-?[1-8]\d{18})$"


class Column:
    """A column that its source has typed: it only takes the plainest form of that type."""

    surveys = False
    required = False  # a row cannot do without it
    expected: str | None = None  # what a value must be, or else its row is rejected

    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name = name
        self.options = options
        self._periods = PeriodSurvey()
        # The periods in which it is text, though it has another type in others.
        self.text_periods: list[int] = []

    def survey(self, cells: Cells) -> None:
        """Takes note of one chunk."""

    @property
    def is_mixed(self) -> bool:
        """Whether a part of the surveyed file, read alone, could give it another type than the whole."""
        return False

    def survey_periods(self, cells: Cells, periods: Periods) -> None:
        """Takes note of one chunk of a mixed column, given each row's period."""

    def as_text(self) -> "Column":
        """The column as it is read in its `text_periods`."""
        text = Code(self.name, self.options)
        text.required = self.required
        return text

    def settle(self, file_mark: str | None) -> None:
        """Decides after the last chunk, given the decimal mark of the file as a whole, if it has one."""

    def convert(self, cells: Cells) -> pa.Array:
        return plainest(cells.values)

    def misfits(self, cells: Cells, converted: pa.Array) -> pa.Array | None:
        """The text of each cell that `converted` does not hold, or None if it holds them all."""
        if not is_exact(cells.values.type) or not (converted.null_count or pa.types.is_floating(converted.type)):
            return None
        numerals, lost = as_numerals(cells.values), converted.is_null()
        if pa.types.is_floating(converted.type):
            lost = pc.or_(lost, loses_digits(numerals, converted))
        return where(lost, numerals)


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
        if pa.types.is_decimal(values.type) or values.type == pa.uint64():
            return cells.stripped
        return Cells(pa.chunked_array([plainest(values)])).without([""])


class WrittenKey(Column):
    """Integers only if every key would be written back just as it stands."""

    surveys = required = whole = True

    def survey(self, cells: Cells) -> None:
        if self.whole:
            plain = cast_all(digits := self._digits(cells), pa.int64())
            self.whole = plain is not None and plain.cast(pa.string()) == digits

    @property
    def is_mixed(self) -> bool:
        return not self.whole

    def survey_periods(self, cells: Cells, periods: Periods) -> None:
        whole = pc.match_substring_regex(digits := self._digits(cells), PLAIN_INTEGER)
        self._periods.add(periods, [digits.is_valid(), whole, pa.repeat(False, len(whole)), pc.invert(whole)])

    def settle(self, file_mark: str | None) -> None:
        if self._periods and self._periods.starts_typed():
            self.whole, self.text_periods = True, self._periods.text_periods()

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
        self.times = TimeSurvey(tuple(ORDERS))
        self.truths = 0
        self.type = pa.string()
        self.mark = "."

    def survey(self, cells: Cells) -> None:
        self.numbers.add(cells)
        if cells.plain_numbers is None and count(cells.filled):
            self.truths += _among(cells.filled, YES + NO).true_count
            if looks_like_dates(cells.filled.drop_null()[:SAMPLE_VALUES]):
                self.times.add(cells)

    @property
    def _fitting(self) -> dict[str, int]:
        """How many of the file's cells each type can hold."""
        times = 0 if self.times.rival else self.times.parsed[self.times.best]
        return {"number": self.numbers.numbers, "truth": self.truths, "time": times}

    @property
    def _likeliest(self) -> str:
        return max(self._fitting, key=self._fitting.__getitem__)

    @property
    def is_mixed(self) -> bool:
        fitting = self._fitting[self._likeliest]
        return self.name not in self.options.types and (0 < fitting < self.numbers.filled or self.numbers.codes)

    def survey_periods(self, cells: Cells, periods: Periods) -> None:
        if self._likeliest == "number":
            flags = number_flags(cells.filled)
        else:
            typed = self._as_truths(cells) if self._likeliest == "truth" else self._as_times(cells)
            flags = [typed.is_valid(), *[pa.repeat(False, len(typed))] * 2]
        self._periods.add(periods, [cells.filled.is_valid(), *flags])

    def settle(self, file_mark: str | None) -> None:
        numbers, likeliest = self.numbers, self._likeliest
        if not numbers.filled:
            self.type = pa.null()
        elif self.options.types.get(self.name) == "number":
            self._settle_numbers(file_mark)
        elif self._is_typed():
            self.text_periods = self._periods.text_periods()
            if likeliest == "number":
                self._settle_numbers(file_mark)
            else:
                self.type = pa.bool_() if likeliest == "truth" else NAIVE

    def _is_typed(self) -> bool:
        if self._periods:
            return self._periods.starts_typed()
        if self._likeliest == "number":
            return self.numbers.is_numeric
        return is_mostly_typed(self.numbers.filled, self._fitting[self._likeliest])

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
        # Where periods were surveyed, those with codes are text, and are never converted.
        wide = numbers.codes and not self._periods
        self.type = pa.float64() if marked or numbers.fractions or wide else pa.int64()

    def convert(self, cells: Cells) -> pa.Array:
        if self.type in (pa.float64(), pa.int64()):
            return parse_numbers(cells, self.mark, self.type)
        if self.type == pa.null():
            return pa.nulls(len(cells.values))
        if self.type == pa.bool_():
            return self._as_truths(cells)
        return self._as_times(cells) if self.type == NAIVE else cells.without(ALWAYS_MISSING)

    def misfits(self, cells: Cells, converted: pa.Array) -> pa.Array | None:
        overlong = overlong_numerals(cells, converted) if self.type == pa.float64() else None
        if self.type == pa.string() or converted.null_count == cells.values.null_count:
            return overlong
        # In a column that holds nothing else, NA may be Namibia.
        markers = ALWAYS_MISSING if self.type == pa.null() else ALWAYS_MISSING + MISSING_MARKS
        unreadable = where(converted.is_null(), cells.without(markers))
        return unreadable if overlong is None else pc.coalesce(unreadable, overlong)

    @staticmethod
    def _as_truths(cells: Cells) -> pa.Array:
        return where(_among(cells.filled, YES + NO), _among(cells.filled, YES))

    def _as_times(self, cells: Cells) -> pa.Array:
        return self.times.convert(cells, self.options.timezone)


class Code(Column):
    """Text that stands where another type might have."""

    def convert(self, cells: Cells) -> pa.Array:
        return cells.without(ALWAYS_MISSING)


def _among(text: pa.Array, words: list[str]) -> pa.Array:
    return where(text.is_valid(), pc.is_in(pc.ascii_lower(text), pa.array(words)))
