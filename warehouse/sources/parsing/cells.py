"""One column of one chunk, with the views of it that both surveying and converting need."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from oddlot.warehouse.misfits import MISSING_MARKS, MISSING_WORDS
from oddlot.warehouse.zones import cast_to_text

# The others could be real values (NA is Namibia), so they count as missing only among numbers, times and labels.
ALWAYS_MISSING = ["", "n/a", "#n/a", "null", "(null)", "<null>", "\\n", "nan", "<na>", "nat"]
MISSING = [*ALWAYS_MISSING, *MISSING_MARKS, *MISSING_WORDS]
PADDING = " \t\r\n\0\x1a\u00a0\u200b\u202f\u3000\ufeff"
# How many of a column's first values are tried before work is spent on all of them.
SAMPLE_VALUES = 32


class Cells:
    def __init__(self, values: pa.ChunkedArray) -> None:
        self.values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()

    @cached_property
    def stripped(self) -> pa.Array:
        return pc.utf8_trim(cast_to_text(self.values), PADDING)

    @cached_property
    def filled(self) -> pa.Array:
        """Stripped text, null wherever it holds any marker of a missing value."""
        return self.without(MISSING)

    def without(self, markers: list[str]) -> pa.Array:
        missing = pc.is_in(pc.ascii_lower(self.stripped), pa.array(markers))
        return where(pc.invert(missing), self.stripped) if missing.true_count else self.stripped

    @cached_property
    def plain_numbers(self) -> pa.Array | None:
        """The values, if all are numbers as a program writes them. Most columns are settled by this one cast."""
        return _without_nan(cast_all(self.values, pa.int64(), pa.float64()))

    @cached_property
    def comma_numbers(self) -> pa.Array | None:
        """The values, if the first show a decimal comma and all are plain numbers but for that."""
        if not self.shows_decimal_mark(",") or pc.match_substring(self.values, ".").true_count:
            return None
        return _without_nan(cast_all(pc.replace_substring(self.values, ",", "."), pa.float64()))

    def shows_decimal_mark(self, mark: str) -> bool:
        """Whether one of the first values has the mark where it cannot be setting off thousands."""
        pattern = rf"^-?(0[{mark}]\d+|\d+[{mark}](\d\d?|\d{{4,}}))(e.*)?$"
        return bool(pc.match_substring_regex(self.values[:SAMPLE_VALUES].cast(pa.string()), pattern).true_count)

    @cached_property
    def iso_times(self) -> pa.Array | None:
        return cast_all(self.values, pa.timestamp("us"), pa.timestamp("us", "UTC"))


def cast_all(text: pa.Array, *types: pa.DataType) -> pa.Array | None:
    for target in types:
        try:
            text[:SAMPLE_VALUES].cast(target)  # a failing cast is slow, so fail on a few values
            return text.cast(target)
        except pa.ArrowInvalid:
            continue
    return None


def _without_nan(numbers: pa.Array | None) -> pa.Array | None:
    if numbers is not None and (missing := pc.is_nan(numbers)).true_count:
        return where(pc.invert(missing), numbers)
    return numbers


def where(keep: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(keep, values, pa.nulls(len(values), values.type))


def count(values: pa.Array) -> int:
    return int(len(values) - values.null_count)


def first_value(values: pa.Array) -> str:
    return str(values.drop_null()[0]) if count(values) else ""
