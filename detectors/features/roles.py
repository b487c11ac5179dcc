"""Which columns are features, and of what kind."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.packed import column_names, is_packed
from oddlot.detectors.core.reading import column, numbers, texts
from oddlot.detectors.errors import DetectorError, SettingError, suggestion
from oddlot.detectors.metrics.calendar import calendar_echo

MAX_CATEGORIES = 1000  # with more, each value has too few rows in the sample for its frequency to mean much
_MIN_CONSECUTIVE = 20  # pairs of consecutive whole numbers, with no repeat, that mark a serial number
_ECHO_PROBE_ROWS = 32
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^(key|index|rowid|unnamed: \d+)$)|[a-z](Id|ID)$")


class Unusable(Enum):
    """Why a column is not a feature. Each value completes "the column is ...", with `{type}` for its type."""

    EMPTY = "empty in the training rows"
    TIME = "a date or time"
    CALENDAR = "an echo of the calendar"
    OTHER_TYPE = "of type {type}"
    IDENTIFIER = "an identifier"
    SERIAL_NUMBER = "a serial number"
    FREE_TEXT = "free text"


@dataclass(frozen=True)
class Columns:
    numeric: tuple[str, ...]
    categorical: tuple[str, ...]
    left_out: Mapping[str, str]


def choose_columns(
    table: pa.Table,
    features: Sequence[str] | None,
    ignore: Collection[str],
    *,
    time: str | None = None,
    timezone: str = "UTC",
) -> Columns:
    """The named features, or else every column that is not an identifier, free text, empty or an echo of `time`."""
    if is_packed(table):
        return Columns(column_names(table), (), {})
    if features is None:
        names = [name for name in table.column_names if name not in ignore]
        unusable = {name: why for name in names if (why := _why_unusable(table, name))}
        if len(unusable) == len(names):  # a lone run of whole numbers is the data, not its key
            unusable = {name: why for name, why in unusable.items() if why is not Unusable.SERIAL_NUMBER}
        usable = [name for name in names if name not in unusable]
        echoes = _calendar_echoes(table, usable, time, timezone) if time else []
        if len(echoes) < len(usable):  # a lone column with one value a day is the data
            unusable |= dict.fromkeys(echoes, Unusable.CALENDAR)
        left_out = {name: why.value.format(type=table[name].type) for name, why in unusable.items()}
    else:
        names, left_out = list(dict.fromkeys(features)), {}
        _check_named(table, names)
    kinds = {name: table.schema.field(name).type for name in names if name not in left_out}
    if not kinds:
        reasons = "; ".join(f"{name} is {why}" for name, why in left_out.items())
        raise DetectorError(f"No column is usable as a feature{': ' if reasons else ''}{reasons}.")
    numeric = tuple(name for name, kind in kinds.items() if _is_number(kind))
    return Columns(numeric, tuple(name for name, kind in kinds.items() if not _is_number(kind)), left_out)


def _calendar_echoes(table: pa.Table, names: Sequence[str], time: str, timezone: str) -> list[str]:
    moments = column(table, time)
    if not pa.types.is_timestamp(moments.type) or moments.null_count:
        return []
    times = moments.cast(pa.timestamp("us", moments.type.tz), safe=False).cast(pa.int64()).to_numpy()
    # A measurement shows itself in its first few rows, which spares it the full test.
    head = table.slice(0, _ECHO_PROBE_ROWS)
    few = [name for name in names if not pa.types.is_floating(head[name].type) or _are_whole(numbers(head, [name]))]
    return [name for name in few if calendar_echo(table[name], times, timezone if moments.type.tz else "UTC")]


def _are_whole(values: np.ndarray) -> bool:
    return bool(np.array_equal(values, np.round(values), equal_nan=True))


def _check_named(table: pa.Table, names: Sequence[str]) -> None:
    present = table.column_names
    for name in names:
        if name not in present:
            raise SettingError("features", f"There is no column {name!r}. {suggestion(name, present)}")
        kind = table.schema.field(name).type
        if not (_is_number(kind) or _is_category(kind)):
            raise SettingError("features", f"Column {name!r} holds {kind}, which is neither a number nor a category.")


def _is_number(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind) or types.is_null(kind))


def _is_category(kind: pa.DataType) -> bool:
    types = pa.types
    tests = (types.is_string, types.is_large_string, types.is_string_view, types.is_boolean, types.is_dictionary)
    return any(test(kind) for test in tests)


def _why_unusable(table: pa.Table, name: str) -> Unusable | None:
    if table.schema.get_field_index(name) < 0:
        raise DetectorError(f"Two columns are named {name!r}.")
    values = table[name]
    if values.null_count == len(values):
        return Unusable.EMPTY
    if not _is_number(values.type):
        if _is_category(values.type):
            return _why_not_category(texts(table, name).drop_null())
        return Unusable.TIME if pa.types.is_temporal(values.type) else Unusable.OTHER_TYPE
    if _IDENTIFIER.search(name):
        return Unusable.IDENTIFIER
    return Unusable.SERIAL_NUMBER if pa.types.is_integer(values.type) and _is_serial(table, name) else None


def _why_not_category(values: pa.Array) -> Unusable | None:
    distinct = values.unique()
    if len(distinct) <= min(MAX_CATEGORIES, max(len(values) // 2, 10)):
        return None
    spaced = sum(" " in text for text in distinct[:100].to_pylist())
    return Unusable.FREE_TEXT if 2 * spaced > min(len(distinct), 100) else Unusable.IDENTIFIER


def _is_serial(table: pa.Table, name: str) -> bool:
    """No value repeats, though measurements this close together would have repeated many times."""
    steps = np.diff(np.sort(numbers(table, [name])[:, 0]))
    steps = steps[~np.isnan(steps)]
    return bool(len(steps) and steps.min() > 0 and np.count_nonzero(steps == 1) >= _MIN_CONSECUTIVE)
