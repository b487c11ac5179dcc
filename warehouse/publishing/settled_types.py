"""SQL that shows each of a user's columns as the kind that it first held, whatever later partitions hold."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from oddlot.warehouse import columns as col
from oddlot.warehouse.engine import literal
from oddlot.warehouse.misfits import MISFITS

SQL_TYPES = {"int64": "BIGINT", "uint64": "UBIGINT", "double": "DOUBLE", "bool": "BOOLEAN", "date32[day]": "DATE"}
SQL_TYPES |= {"timestamp[us]": "TIMESTAMP", "timestamp[us, tz=UTC]": "TIMESTAMPTZ", "string": "VARCHAR"}


@dataclass(frozen=True)
class SettledType:
    kind: str
    sql: str


def settled_types(descriptions: Iterable[str]) -> dict[str, SettledType]:
    """From schemas in order of time. Nested columns are left to DuckDB."""
    settled: dict[str, SettledType] = {}
    for described in descriptions:
        for name, kind, stored in json.loads(described):
            sql = SQL_TYPES.get(stored) or (stored.startswith("decimal128") and stored.replace("128", "", 1))
            if not sql or name.startswith(col.PREFIX):
                continue
            first = settled.setdefault(name, SettledType(kind, sql))
            if first.kind == col.NUMBER and sql == "DOUBLE":
                settled[name] = SettledType(kind, sql)
    return settled


def select_settled(
    columns: Sequence[tuple[str, str, str]], settled: Mapping[str, SettledType], *, has_misfits: bool
) -> tuple[dict[str, str], str | None]:
    """For a scan's columns (name, kind, alias): each one's value, and any misfits of the row as JSON."""
    stored = f"coalesce(map_entries({MISFITS}), [])"
    values, entries, restored = {}, [], []
    for name, kind, alias in columns:
        wanted, text = settled.get(name), f"{alias}::VARCHAR"
        if wanted and wanted.kind == col.TEXT and kind != col.TEXT:
            alias = text
        elif wanted and kind not in (wanted.kind, col.EMPTY):
            alias = _cast(text, wanted)
            entry = f"{{'key': {literal(name)}, 'value': {text}}}"
            entries.append(f"if({alias}::VARCHAR IS DISTINCT FROM {text}, [{entry}], [])")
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
