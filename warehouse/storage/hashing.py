"""Row hashes that ignore column order, storage type and empty columns.

Default row keys, and so users' labels, rest on these values: they are part of the storage format.
"""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddlot.warehouse.columns import OTHER, TEXT, kind_of
from oddlot.warehouse.decimals import LARGEST_EXACT_FLOAT, MOST_DIGITS, SURE_DIGITS, as_floats, loses_digits
from oddlot.warehouse.misfits import MISFITS, misfit_texts, without_missing_words

Hashes = NDArray[np.uint64]

BLOCK_ROWS = 1 << 16
# The one spelling of each number that a float holds exactly enough to tell it from all others.
PLAIN_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?$"
WITHIN_64_BITS = r"^(-?[1-8]?\d{1,18}|9\d{18}|1[0-7]\d{18})$"


def mix(values: Hashes) -> Hashes:
    """SplitMix64's finaliser, in place: it spreads every input bit over the word."""
    values ^= values >> np.uint64(30)
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values


def hash_rows(table: pa.Table) -> Hashes:
    """A misfit counts as its text would in a column of text."""
    total = np.zeros(len(table), np.uint64)
    misfits = [(name, pa.chunked_array([without_missing_words(text)])) for name, text in misfit_texts(table).items()]
    for name, column in [*zip(table.column_names, table.columns, strict=True), *misfits]:
        if name == MISFITS or column.null_count == len(column):
            continue
        salt = np.uint64(int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest()))
        words, absent = _words(column)
        for start in range(0, len(words), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            terms = mix(words[block] ^ salt)
            if absent is not None:
                terms[absent[block]] = 0
            total[block] += terms
    return mix(total)


def _words(column: pa.ChunkedArray) -> tuple[Hashes, NDArray[np.bool_] | None]:
    """Each value as 64 bits, and where there is no value."""
    absent = column.is_null().to_numpy() if column.null_count else None
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        moments = column.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
        return moments.fill_null(0).to_numpy().view(np.uint64), absent
    if kind_of(column.type) == OTHER:
        return _text_words(pa.chunked_array([[str(value) for value in column.to_pylist()]])), absent
    if kind_of(column.type) == TEXT:
        return _text_words(column.fill_null("")), absent
    if pa.types.is_decimal(column.type):
        return _decimal_words(column), absent
    numbers = column.cast(pa.float64(), safe=False).to_numpy()
    words = numbers.view(np.uint64)
    if pa.types.is_integer(column.type) and (large := np.abs(numbers) >= LARGEST_EXACT_FLOAT).any():
        words = np.where(large, column.fill_null(0).to_numpy().astype(np.uint64), words)
    missing = np.isnan(numbers)
    return words, missing if missing.any() else None


def _decimal_words(column: pa.ChunkedArray) -> Hashes:
    """As an integer or a float of the same value would have them, and else from the digits."""
    floats = as_floats(column).to_numpy()
    words: Hashes = floats.view(np.uint64).copy()
    long = np.flatnonzero(np.abs(floats) >= 10.0 ** (SURE_DIGITS - column.type.scale))
    if len(long):
        numerals = column.take(long).cast(pa.string())
        numerals = pc.replace_substring_regex(numerals, r"\.0*$|(\.\d*[1-9])0+$", r"\1")
        lossy = loses_digits(numerals, pa.array(floats[long])).to_numpy()
        whole = pc.match_substring_regex(numerals, WITHIN_64_BITS).to_numpy()
        whole = whole & (np.abs(floats[long]) >= LARGEST_EXACT_FLOAT)
        if (lossy := lossy & ~whole).any():
            words[long[lossy]] = _text_words(numerals.filter(lossy))
        integers = numerals.filter(whole).cast(pa.decimal128(MOST_DIGITS, 0))
        words[long[whole]] = integers.cast(pa.uint64(), safe=False).to_numpy()
    return words


def _text_words(column: pa.ChunkedArray) -> Hashes:
    from pandas.util import hash_array

    encoded = pc.dictionary_encode(column.cast(pa.large_string()).combine_chunks())
    distinct: Hashes = hash_array(encoded.dictionary.to_numpy(zero_copy_only=False), categorize=False)
    # A code such as 100 is a number in one file, and text in another that also holds A10.
    texts = encoded.dictionary
    plain = pc.and_(pc.match_substring_regex(texts, PLAIN_NUMBER), pc.less_equal(pc.binary_length(texts), SURE_DIGITS))
    distinct[np.asarray(plain)] = texts.filter(plain).cast(pa.float64()).to_numpy().view(np.uint64)
    words: Hashes = distinct[encoded.indices.to_numpy()]
    return words


def occurrences(hashes: Hashes) -> NDArray[np.uint64]:
    """For each value, how many equal ones came before it."""
    ordered = np.sort(hashes)
    counts = np.zeros(len(hashes), np.uint64)
    repeated = ordered[1:] == ordered[:-1]
    if repeated.any():
        position = np.arange(len(hashes))
        first = np.maximum.accumulate(np.where(np.r_[False, repeated], 0, position))
        counts[np.argsort(hashes, kind="stable")] = position - first
    return counts


def distinguish(hashes: Hashes) -> Hashes:
    """Give equal rows different hashes, by their occurrence number; the first keeps its own."""
    counts = occurrences(hashes)
    return hashes + mix(counts) if counts.any() else hashes


def as_text(hashes: Hashes) -> pa.Array:
    digits = pa.py_buffer(hashes.astype(">u8").tobytes().hex().encode())
    return pa.Array.from_buffers(pa.binary(16), len(hashes), [None, digits]).cast(pa.binary()).cast(pa.string())


def content_sum(hashes: Hashes, labels: NDArray[np.int8]) -> int:
    """Changes with any value or label, and not with the order of rows."""
    return int(mix(hashes + labels.astype(np.uint64)).sum())


def order_sum(hashes: Hashes, positions: NDArray[np.int64]) -> int:
    return int(mix(hashes ^ positions.astype(np.uint64)).sum())
