"""Times from counts and from a user's own pattern. Each parser gives null for a value that it cannot read."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

NAIVE = pa.timestamp("us")
EPOCH_UNITS = {"epoch_s": 1e6, "epoch_ms": 1e3, "epoch_us": 1.0, "epoch_ns": 1e-3}
EXCEL_DAYS_BEFORE_1970 = 25_569
# From 1954 to 2119; other numbers are not taken for a spreadsheet's count of days.
FIRST_EXCEL_DAY, LAST_EXCEL_DAY = 20_000, 80_000
# From 1973 to 5138. The ends differ by a factor of 1,000, so a count falls between them in one unit at most.
FIRST_EPOCH_MICROS, LAST_EPOCH_MICROS = 1e14, 1e17
# Just short of the year 10000, where Python's dates end.
LARGEST_MICROS = 2.5e17


@dataclass(frozen=True)
class Times:
    """Parsed values: in UTC where `absolute` is set, and otherwise as the clock on the wall read."""

    values: pa.Array
    absolute: NDArray[np.bool_]


def parse_epoch(numbers: NDArray[np.float64], unit: str) -> Times:
    """With the unit "epoch", each value's size tells its unit."""
    scale = np.full(len(numbers), EPOCH_UNITS.get(unit, np.nan))
    if unit == "epoch":
        for micros in EPOCH_UNITS.values():
            scale[(numbers * micros >= FIRST_EPOCH_MICROS) & (numbers * micros < LAST_EPOCH_MICROS)] = micros
    return _from_micros(numbers * scale, absolute=True)


def parse_excel(numbers: NDArray[np.float64]) -> Times:
    """A spreadsheet's count of days."""
    plausible = (numbers > FIRST_EXCEL_DAY) & (numbers < LAST_EXCEL_DAY)
    days = np.where(plausible, numbers - EXCEL_DAYS_BEFORE_1970, np.nan)
    return _from_micros(np.round(days * 86_400) * 1e6, absolute=False)


def _from_micros(micros: NDArray[np.float64], *, absolute: bool) -> Times:
    valid = np.abs(micros) < LARGEST_MICROS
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
