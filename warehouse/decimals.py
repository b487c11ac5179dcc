"""Exact numbers, and the floats that detectors take in their place."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Values: TypeAlias = pa.Array | pa.ChunkedArray

# The widest decimal that DuckDB reads exactly.
MOST_DIGITS = 38
# Room before the point, so that most batches of a column get the same type.
USUAL_WHOLE_DIGITS = 20
LARGEST_EXACT_FLOAT = 1 << 53
# A float holds any number of this many digits.
SURE_DIGITS = 15
# A float holds every power of ten up to this one.
LARGEST_EXACT_POWER = 22
NUMERAL = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def as_floats(values: Values) -> Values:
    """The nearest float to each number or numeral. Other text gives null."""
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        return pc.if_else(pc.match_substring_regex(values, NUMERAL), values, None).cast(pa.float64())
    if not pa.types.is_decimal(values.type):
        return values.cast(pa.float64(), safe=False)
    if isinstance(values, pa.ChunkedArray):
        return pa.chunked_array(map(as_floats, values.chunks), pa.float64())
    # Arrow's direct cast does not round to the nearest. One division of exact floats does, and so does parsing.
    if pa.types.is_decimal128(values.type) and 0 <= values.type.scale <= LARGEST_EXACT_POWER:
        unscaled = values.view(pa.decimal128(MOST_DIGITS, 0)).cast(pa.float64())
        if (pc.max(pc.abs(unscaled)).as_py() or 0) < LARGEST_EXACT_FLOAT:
            whole = values.view(pa.decimal128(MOST_DIGITS, 0)).cast(pa.int64()).cast(pa.float64())
            return pc.divide(whole, float(10**values.type.scale))
    return values.cast(pa.string()).cast(pa.float64())


def whole_digits_if_long(values: Values) -> int | None:
    """The most digits before the point, of integers or decimals that a float may not hold. Otherwise None."""
    if not (pa.types.is_integer(values.type) or pa.types.is_decimal(values.type)):
        return None
    largest = max(abs(int(extreme.as_py() or 0)) for extreme in pc.min_max(values).values())
    digits = len(str(largest))
    return digits if digits + getattr(values.type, "scale", 0) > SURE_DIGITS else None


def as_decimals(numerals: pa.Array) -> pa.Array | None:
    """Numerals without exponents as decimals, or None if no one type holds them all. Other text gives null."""
    numerals = pc.if_else(pc.match_substring_regex(numerals, r"^-?\d+(\.\d+)?$"), numerals, None)
    lengths = np.asarray(pc.binary_length(numerals).fill_null(0))
    points = np.asarray(pc.find_substring(numerals, ".").fill_null(-1))
    whole = int(np.where(points < 0, lengths, points).max(initial=0))
    scale = int(np.where(points < 0, 0, lengths - points - 1).max(initial=0))
    if whole + scale > MOST_DIGITS:
        return None
    return numerals.cast(pa.decimal128(min(max(whole, USUAL_WHOLE_DIGITS) + scale, MOST_DIGITS), scale))


def loses_digits(numerals: Values, floats: Values) -> Values:
    """Where the float, written as briefly as it can be, has other digits than the numeral."""
    return pc.not_equal(_digits(numerals), _digits(floats.cast(pa.string()))).fill_null(False)


def _digits(numerals: Values) -> Values:
    return pc.ascii_trim(pc.replace_substring_regex(numerals, r"[eE][-+]?\d+$|\D", ""), "0")
