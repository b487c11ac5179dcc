"""SQL that shows each of a user's columns as the kind that it first held, whatever later partitions hold."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from oddlot.warehouse import columns as col
from oddlot.warehouse.decimals import MOST_DIGITS, USUAL_WHOLE_DIGITS
from oddlot.warehouse.engine import literal
from oddlot.warehouse.misfits import MISFITS

SQL_TYPES = {"int64": "BIGINT", "uint64": "UBIGINT", "double": "DOUBLE", "bool": "BOOLEAN", "date32[day]": "DATE"}
SQL_TYPES |= {"timestamp[us]": "TIMESTAMP", "timestamp[us, tz=UTC]": "TIMESTAMPTZ", "string": "VARCHAR"}


@dataclass(frozen=True)
class SettledType:
    kind: str
    sql: str
    # Its numbers are stored as several types, and are all cast to this decimal.
    is_widened: bool = False
    # No one type is sure to hold all of its numbers, so each is checked.
    may_round: bool = False


def settled_types(partitions: Iterable[tuple[str, str]]) -> dict[str, SettledType]:
    """From each one's schema and `long_numbers`, in order of time. Nested columns are left to DuckDB."""
    settled: dict[str, SettledType] = {}
    number_types, whole_digits = defaultdict[str, set[str]](set), dict[str, int]()
    for described, long_numbers in partitions:
        for name, kind, stored in json.loads(described):
            if not (sql := _sql_type(stored)) or name.startswith(col.PREFIX):
                continue
            first = settled.setdefault(name, SettledType(kind, sql))
            if first.kind == kind == col.NUMBER:
                number_types[name].add(sql)
        for name, digits in json.loads(long_numbers).items():
            whole_digits[name] = max(digits, whole_digits.get(name, 0))
    for name, types in number_types.items():
        settled[name] = _widest(types, whole_digits.get(name)) or settled[name]
    return settled


def _sql_type(stored: str) -> str | None:
    return stored.replace("128", "", 1) if stored.startswith("decimal128") else SQL_TYPES.get(stored)


def _widest(types: set[str], whole_digits: int | None) -> SettledType | None:
    """DuckDB's own union takes floats for long numbers, and drops the fractions of decimals that leave it no room."""
    scale = max(int(found[1]) if (found := re.search(r"(\d+)\)$", sql)) else 0 for sql in types)
    if len(types) == 1 or not (scale or "DOUBLE" in types):
        return None
    if whole_digits is None and "DOUBLE" in types:
        return SettledType(col.NUMBER, "DOUBLE")
    room = MOST_DIGITS - max(whole_digits or 0, USUAL_WHOLE_DIGITS)
    places = room if "DOUBLE" in types else min(scale, room)
    return SettledType(
        col.NUMBER, f"DECIMAL({MOST_DIGITS}, {places})", is_widened=True, may_round="DOUBLE" in types or scale > room
    )


def select_settled(
    columns: Sequence[tuple[str, str, str, str]], settled: Mapping[str, SettledType], *, has_misfits: bool
) -> tuple[dict[str, str], str | None]:
    """For a scan's columns (name, kind, stored type, alias): each one's value, and any misfits of the row as JSON."""
    stored = f"coalesce(map_entries({MISFITS}), [])"
    values, entries, restored = {}, [], []
    for name, kind, type_, alias in columns:
        wanted, text = settled.get(name), f"{alias}::VARCHAR"
        entry = f"{{'key': {literal(name)}, 'value': {text}}}"
        if wanted and wanted.kind == col.TEXT and kind != col.TEXT:
            alias = text
        elif wanted and kind not in (wanted.kind, col.EMPTY):
            alias = _cast(text, wanted)
            entries.append(f"if({alias}::VARCHAR IS DISTINCT FROM {text}, [{entry}], [])")
        elif wanted and kind == col.NUMBER and wanted.is_widened:
            # By way of text, which gives a float its shortest digits.
            exact, alias = alias, _cast(text, wanted)
            if wanted.may_round:
                back = f"TRY_CAST({alias}::VARCHAR AS {_sql_type(type_)})"
                entries.append(f"if({back} IS DISTINCT FROM {exact}, [{entry}], [])")
        values[name] = "NULL" if kind == col.EMPTY else alias
        if wanted and wanted.kind == col.TEXT and has_misfits:
            own = f"list_filter({stored}, lambda e: lower(e.key) = lower({literal(name)}))"
            values[name] = f"coalesce({own}[1].value, {values[name]})"
            restored.append(f"lower({literal(name)})")
    if has_misfits:
        entries.append(f"list_filter({stored}, lambda e: NOT list_contains([{', '.join(restored)}], lower(e.key)))")
    if not entries:
        return values, None
    members = f"list_transform(flatten([{', '.join(entries)}]), lambda e: to_json(e.key) || ':' || to_json(e.value))"
    return values, f"nullif('{{' || array_to_string({members}, ',') || '}}', '{{}}')"


def _cast(text: str, wanted: SettledType) -> str:
    cast = f"TRY_CAST({text} AS {wanted.sql})"
    # DuckDB would round 1.5 to an integer, and read 0x1F, 1e3 or 1_000 as one.
    return f"if(regexp_full_match({text}, '-?\\d+'), {cast}, NULL)" if wanted.sql.endswith("INT") else cast
