"""One column of one chunk, with the views of it that both surveying and converting need."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

# The second group could be real words (NA is Namibia), so they count as missing only among numbers, times and labels.
NEVER_WORDS = ["", "n/a", "#n/a", "null", "(null)", "<null>", "\\n", "nan", "<na>", "nat"]
MISSING = [*NEVER_WORDS, "na", "n.a.", "none", "nil", "missing", "unknown", "-", "--", "–", "—", "?", "."]
GLANCE = 32


class Cells:
    def __init__(self, values: pa.ChunkedArray) -> None:
        self.values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()

    @cached_property
    def stripped(self) -> pa.Array:
        return pc.utf8_trim_whitespace(self.values.cast(pa.string()))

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
        numbers = cast_all(self.values, pa.int64(), pa.float64())
        if numbers is not None and (missing := pc.is_nan(numbers)).true_count:
            return where(pc.invert(missing), numbers)
        return numbers

    @cached_property
    def iso_times(self) -> pa.Array | None:
        return cast_all(self.values, pa.timestamp("us"), pa.timestamp("us", "UTC"))


def cast_all(text: pa.Array, *types: pa.DataType) -> pa.Array | None:
    for target in types:
        try:
            text[:GLANCE].cast(target)  # a failing cast is slow, so fail on a few values
            return text.cast(target)
        except pa.ArrowInvalid:
            continue
    return None


def where(keep: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(keep, values, pa.nulls(len(values), values.type))


def count(values: pa.Array) -> int:
    return int(len(values) - values.null_count)


def first_value(values: pa.Array) -> str:
    return str(values.drop_null()[0]) if count(values) else ""
