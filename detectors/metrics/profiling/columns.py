"""Any Arrow column as numbers or text, and each value as a 32-bit key that means the same in every partition."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddlot.detectors.core.arrays import Floats, Positions
from oddlot.detectors.metrics.calendar import Times

Keys = NDArray[np.uint32]

NUMBER, TEXT, BOOLEAN, TIME, OTHER, EMPTY = "number", "text", "boolean", "time", "other", "empty"
# A number's key is its float32, and this is that type's NaN.
NULL = np.uint32(0x7FC00000)
# Longer text is cut, which bounds memory.
LONGEST_TEXT = 256
# Squares of larger numbers overflow.
LARGEST = 1e150
HOUR = 3_600_000_000


def kind_of(type_: pa.DataType) -> str:
    if pa.types.is_dictionary(type_):
        return kind_of(type_.value_type)
    if pa.types.is_floating(type_) or pa.types.is_integer(type_) or pa.types.is_decimal(type_):
        return NUMBER
    if pa.types.is_string(type_) or pa.types.is_large_string(type_) or pa.types.is_string_view(type_):
        return TEXT
    if pa.types.is_timestamp(type_) or pa.types.is_date(type_):
        return TIME
    if pa.types.is_boolean(type_):
        return BOOLEAN
    return EMPTY if pa.types.is_null(type_) else OTHER


def simplified(column: pa.ChunkedArray) -> pa.Array:
    """One plain array. Text is cut short, and of a kind that has no metrics only the nulls are kept."""
    kind = kind_of(column.type)
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if kind == TEXT:
        column = column.cast(pa.large_string())
        if (pc.max(pc.binary_length(column)).as_py() or 0) > LONGEST_TEXT:
            column = pc.utf8_slice_codeunits(column, 0, LONGEST_TEXT)
    elif kind in (OTHER, EMPTY):
        column = pc.if_else(column.is_valid(), True, None)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def as_numbers(values: pa.Array, times: Times) -> Floats:
    """NaN for null. A time becomes the hours by which it follows the row's own time, which do not grow daily."""
    if kind_of(values.type) == TIME:
        zone = getattr(values.type, "tz", None)
        moments = values.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64())
        hours: Floats = (as_numbers(moments, times) - times) / HOUR
        return hours
    if values.type != pa.float64():
        values = values.cast(pa.float64(), safe=False)
    numbers: Floats = values.to_numpy(zero_copy_only=False)
    return numbers


def number_keys(numbers: Floats) -> Keys:
    with np.errstate(over="ignore"):
        keys = (numbers.astype(np.float32) + np.float32(0)).view(np.uint32)  # the sum turns -0 into 0
    return np.where(np.isfinite(numbers), keys, NULL)


def key_numbers(keys: Keys) -> Floats:
    return keys.view(np.float32).astype(np.float64)


def text_keys(texts: pa.Array) -> Keys:
    encoded = texts.cast(pa.large_binary()).to_pylist()
    return np.fromiter(map(zlib.crc32, encoded), np.uint32, len(encoded))


def _character_classes() -> NDArray[np.uint8]:
    classes = np.arange(256, dtype=np.uint8)
    classes[ord("0") : ord("9") + 1] = ord("9")
    classes[ord("A") : ord("Z") + 1] = ord("A")
    classes[ord("a") : ord("z") + 1] = ord("a")
    classes[128:] = ord("x")
    return classes


_CLASSES = _character_classes()


def shapes_of(texts: pa.Array) -> pa.Array:
    """Each run of digits as 9, of capitals as A, of small letters as a, and of anything beyond ASCII as x."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    classes = _CLASSES[np.frombuffer(data or b"", np.uint8)[: bounds[-1]]]
    starts = np.ones(len(classes) + 1, bool)
    starts[1:-1] = classes[1:] != classes[:-1]
    starts[bounds] = True
    kept = np.flatnonzero(starts[:-1])
    buffers = pa.py_buffer(np.searchsorted(kept, bounds).astype(np.int64)), pa.py_buffer(classes[kept])
    return pa.LargeStringArray.from_buffers(len(texts), *buffers)


def without_repeated_words(shapes: pa.Array) -> pa.Array:
    """A name of three words has the same format as one of two."""
    return pc.replace_substring_regex(shapes, r"( Aa\b)+|( A\b)+|( a\b)+", r"\1\2\3")


@dataclass(frozen=True)
class Texts:
    """A column as its distinct values and each row's position among them, which is -1 for null."""

    distinct: pa.Array
    codes: Positions

    @classmethod
    def of(cls, values: pa.Array) -> "Texts":
        encoded = values.dictionary_encode()
        return cls(encoded.dictionary.cast(pa.large_string()), encoded.indices.fill_null(-1).to_numpy().astype(np.intp))

    @cached_property
    def counts(self) -> Positions:
        return np.bincount(self.codes + 1, minlength=len(self.distinct) + 1)[1:]

    @cached_property
    def lengths(self) -> Keys:
        lengths: Keys = pc.utf8_length(self.distinct).to_numpy().astype(np.uint32)
        return lengths

    @cached_property
    def shapes(self) -> "Texts":
        """The shape of each distinct value."""
        exact = Texts.of(shapes_of(self.distinct))
        merged = Texts.of(without_repeated_words(exact.distinct))
        return Texts(merged.distinct, merged.codes[exact.codes])

    def row_keys(self, rows: int | None = None) -> Keys:
        """The keys of the first rows. Values are listed in order of appearance, so only the first are hashed."""
        codes = self.codes[:rows]
        return np.append(text_keys(self.distinct[: codes.max(initial=-1) + 1]), NULL)[codes]

    def for_rows(self, keys: Keys) -> Keys:
        """Spread a key for each distinct value over the rows."""
        return np.append(keys, NULL)[self.codes]
