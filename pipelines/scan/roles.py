"""Guessing which columns are the time, the key and the label."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from oddlot.warehouse.sources.parsing.columns import ANOMALOUS, NORMAL
from oddlot.warehouse.sources.parsing.times import looks_like_dates

DATE_WORDS = {"date", "datetime", "timestamp", "day", "at", "datum"}
TIME_WORDS = DATE_WORDS | {"time", "ts", "dt", "epoch", "zeit", "month"}
EVENT_WORDS = {"event", "created", "occurred", "timestamp", "order", "transaction", "start", "pickup"}
OTHER_TIME_WORDS = {"birth", "dob", "born", "expiry", "expires", "due", "updated", "modified", "loaded", "signup"}
KEY_WORDS = {"id", "key", "uuid", "guid", "no", "nr", "number", "ref", "reference"}
OWNER_WORDS = {"user", "customer", "account", "card", "phone", "device", "merchant", "session", "product"}
LABEL_WORDS = {"label", "fraud", "fraudulent", "anomaly", "anomalous", "outlier", "attack", "incident", "failure"}
LABEL_NAMES = {"y", "class", "target", "event"}


def guess_time(rows: pa.Table, dated_names: bool) -> str | None:
    """Where file names hold dates, a column must also be named like the time of an event to be preferred."""

    def merit(name: str) -> tuple[bool, bool, bool, bool, int]:
        words, values = _words(name), rows[name]
        complete = values.null_count <= 0.01 * len(values)
        return (
            not words & OTHER_TIME_WORDS,
            complete,
            bool(words & EVENT_WORDS),
            bool(words & TIME_WORDS),
            _distinct(values),
        )

    candidates = [name for name in rows.column_names if holds_times(name, rows[name])]
    best = max(candidates, key=merit, default=None)
    return None if best and dated_names and not all(merit(best)[:2]) else best


def holds_times(name: str, values: pa.ChunkedArray) -> bool:
    kind, values = values.type, values.drop_null()
    if not len(values):
        return False
    if pa.types.is_string(kind):
        return looks_like_dates(values[:100])
    if (pa.types.is_integer(kind) or pa.types.is_floating(kind)) and _words(name) & TIME_WORDS:
        middle = pc.approximate_median(values).as_py() or 0
        epoch = any(6e8 * unit < middle < 4e9 * unit for unit in (1, 1e3, 1e6, 1e9))
        spreadsheet_days = 36_500 < middle < 55_000 and bool(_words(name) & DATE_WORDS)
        return epoch or spreadsheet_days or any(1.9e7 * unit < middle < 2.1e7 * unit for unit in (1, 1e4, 1e6))
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def guess_key(rows: pa.Table) -> tuple[str, ...]:
    """A wrong key would reject rows as duplicates, so it takes both a key's name and no repeat among many rows."""
    for name in rows.column_names if rows.num_rows >= 20 else ():
        values = rows[name]
        named = _words(name) & KEY_WORDS and not _words(name) & OWNER_WORDS
        if named and values.type in (pa.int64(), pa.string()) and _distinct(values) == len(values):
            return (name,)
    return ()


def guess_label(rows: pa.Table) -> str | None:
    for name in rows.column_names:
        values = rows[name]
        if (_words(name) & LABEL_WORDS or name.lower() in LABEL_NAMES) and not pa.types.is_nested(values.type):
            anomalous, normal = (pc.sum(_among(values, words)).as_py() for words in (ANOMALOUS, NORMAL))
            plausible = anomalous <= 0.4 * len(values) or _words(name) & LABEL_WORDS
            if anomalous + normal + values.null_count == len(values) and plausible:
                return str(name)
    return None


def marked_anomalous(labels: pa.ChunkedArray) -> pa.ChunkedArray:
    return _among(labels, ANOMALOUS)


def _among(values: pa.ChunkedArray, words: list[str]) -> pa.ChunkedArray:
    return pc.is_in(pc.utf8_lower(values.cast(pa.string())), pa.array(words))


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}


def _distinct(values: pa.ChunkedArray) -> int:
    return int(pc.count_distinct(values).as_py())
