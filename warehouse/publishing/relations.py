"""One monitor's schema in the published warehouse: views over the bulk files, and tables from the ledger."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath

from oddlot.warehouse import columns as col
from oddlot.warehouse.engine import Connection, identifier, literal, parquet_scan
from oddlot.warehouse.misfits import MISFITS
from oddlot.warehouse.publishing.bundles import bundled
from oddlot.warehouse.publishing.settled_types import SettledType, select_settled, settled_types
from oddlot.warehouse.storage.store import Store

# Raise it when a release adds or changes a relation or a column, so that older snapshots are published again.
LAYOUT_VERSION = 2
TABLES = Path(__file__).with_name("tables.sql")

ROW = {"partition_key": f"{col.PARTITION}::VARCHAR", "row_key": f"{col.KEY}::VARCHAR"}
VERDICT = {"event_time": col.TIME, "score": col.SCORE, "reason": col.REASON, "top_feature": col.FEATURE}
ADDED_TO_ANOMALIES = ("threshold", "model_id", "incident_id")
SCORES = {
    "partition_key": "VARCHAR",
    "row_key": "VARCHAR",
    "event_time": "TIMESTAMPTZ",
    "score": "DOUBLE",
    "threshold": "DOUBLE",
    "is_anomaly": "BOOLEAN",
    "model_id": "VARCHAR",
    "note": "VARCHAR",
}
REJECTS = {"file": "VARCHAR", "line": "BIGINT", "reason": "VARCHAR", "text": "VARCHAR"}
METRICS = dict.fromkeys(["partition_key", "metric", "column_name", "segment"], "VARCHAR") | dict.fromkeys(
    ["value", "expected", "low", "high"], "DOUBLE"
)
STORED_TYPES = {col.TIME: "TIMESTAMPTZ", col.SCORE: "DOUBLE"} | dict.fromkeys(
    [col.PARTITION, col.KEY, col.REASON, col.FEATURE, col.SEGMENT], "VARCHAR"
)


def create_relations(connection: Connection, monitor: str, store: Store, cache: Path) -> None:
    """The connection has `warehouse` attached for writing and `ledger` for reading."""
    schema = f"warehouse.{identifier(monitor)}"
    connection.execute(
        f"DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}; USE {schema}; "
        f"SET VARIABLE monitor = {literal(monitor)}"
    )

    def files(table: str, file: str, columns: str = "''", where: str = "true") -> dict[str, list[str]]:
        query = f"SELECT {columns}, {file} FROM ledger.main.{table} WHERE monitor = getvariable('monitor') AND {where}"
        groups = defaultdict(list)
        for described, name in connection.execute(f"{query} AND {file} NOT NULL ORDER BY rowid").fetchall():
            groups[described].append(store.url(name))
        return {described: sorted(urls) for described, urls in sorted(groups.items())}

    raw, replaced = files("partitions", "file", "columns"), files("replaced", "file", "columns")
    one_of_each = {described: urls[:1] for described, urls in raw.items()}
    # A renamed file has the same rejects under its old name too.
    renamed = "SELECT rejects_digest FROM ledger.main.sources WHERE monitor = getvariable('monitor') AND present"
    is_own = f"(present OR rejects_digest NOT IN ({renamed} AND rejects_digest NOT NULL))"
    # Those of a file that was forgotten whole go with its rows.
    forgotten = (
        "SELECT source FROM ledger.main.forgotten WHERE monitor = getvariable('monitor') EXCEPT "
        "SELECT source FROM ledger.main.fragments WHERE monitor = getvariable('monitor') "
        "AND (rows > 0 OR unreadable > 0)"
    )
    rejects = files("sources", "rejects_file", where=f"{is_own} AND name NOT IN ({forgotten})")
    rejects[""] = [*rejects.get("", []), *files("partitions", "rejects_file").get("", [])]
    # Keys are stored as integers or as text, and one scan reads all its files as the first one's type.
    scores: dict[str, list[str]] = defaultdict(list)
    for described, urls in files("results", "scores_file", "columns").items():
        scores[_stored_type(described, col.KEY)] += urls
    in_order = (
        "SELECT columns, long_numbers FROM ledger.main.partitions WHERE monitor = getvariable('monitor') "
        "GROUP BY columns, long_numbers ORDER BY min(ordinal)"
    )
    settled = settled_types(connection.execute(in_order).fetchall())
    like_raw = _rows(one_of_each, ROW, settled=settled)
    views = {
        "raw": _rows(raw, ROW, settled=settled),
        "row_keys": _rows(raw, ROW | {"event_time": col.TIME}, with_theirs=False),
        # With nothing replaced, it still has the columns of `raw`.
        "replaced": _rows(replaced, ROW, settled=settled) if replaced else f"FROM ({like_raw}) LIMIT 0",
        "rejects": _fixed(rejects, REJECTS),
        "scores": _fixed(scores, SCORES),
        "metrics": _metrics(connection, store),
    }
    for name, query in views.items():
        connection.execute(f"CREATE VIEW {name} AS {query}")
    flagged = bundled(connection, store, files("results", "anomalies_file", "columns", where="flagged > 0"), cache)
    own = ROW | VERDICT | {col.SEGMENT: col.SEGMENT}
    rows = _rows(flagged, own, ADDED_TO_ANOMALIES, raw, settled=settled)
    if raw:
        # With nothing flagged, one raw file of each schema still gives `anomalies` its columns.
        shape = _rows(one_of_each, {}, [*ROW, *VERDICT, *ADDED_TO_ANOMALIES], raw, settled=settled)
        rows = f"(FROM ({shape}) LIMIT 0) UNION ALL BY NAME ({rows})"
    connection.execute(f"CREATE OR REPLACE VIEW flagged AS {rows}")
    connection.execute(TABLES.read_text())
    connection.execute("DROP VIEW flagged")


def shown_names(names: Iterable[str], reserved: Iterable[str]) -> dict[str, str]:
    """Users' column names, with `source_` put before any that is taken. DuckDB ignores case in names."""
    taken, shown = {name.lower() for name in reserved}, {}
    for name in dict.fromkeys(names):
        alias = name
        while alias.lower() in taken:
            alias = f"source_{alias}"
        taken.add(alias.lower())
        shown[name] = alias
    return shown


def _metrics(connection: Connection, store: Store) -> str:
    """A file holds the partitions that were validated together, and some of those may have been redone since."""
    current = connection.execute(
        "SELECT metrics_file, ordinal FROM ledger.main.validations "
        "WHERE monitor = getvariable('monitor') AND metrics_file NOT NULL ORDER BY ordinal"
    ).fetchall()
    if not current:
        return _nothing(METRICS)
    urls = {file: store.url(file) for file, _ in current}
    pairs = ", ".join(literal(f"{ordinal} {PurePath(file).name}") for file, ordinal in current)
    every = _fixed({"": list(urls.values())}, METRICS)
    return f"{every} WHERE ordinal || ' ' || parse_filename(filename) IN ({pairs})"


def _names(described: str) -> list[str]:
    return [name for name, _, _ in json.loads(described)]


def _stored_type(described: str, column: str) -> str:
    return next((type_ for name, _, type_ in json.loads(described) if name == column), "")


def _nothing(types: Mapping[str, str]) -> str:
    return f"(SELECT {', '.join(f'NULL::{type_} AS {name}' for name, type_ in types.items())} LIMIT 0)"


def _fixed(groups: Mapping[str, list[str]], types: Mapping[str, str]) -> str:
    columns = ", ".join(f"{name}::{type_} AS {name}" for name, type_ in types.items())
    selects = [f"SELECT {columns} FROM {parquet_scan(urls)}" for urls in groups.values() if urls]
    return " UNION ALL ".join(selects) or _nothing(types)


def _rows(
    groups: Mapping[str, list[str]],
    own: Mapping[str, str],
    reserved: Iterable[str] = (),
    other_schemas: Iterable[str] = (),
    *,
    with_theirs: bool = True,
    settled: Mapping[str, SettledType] | None = None,
) -> str:
    """Users' columns and our own. Files of one schema share a scan, so that no view has to open every file."""
    every = (name for described in [*other_schemas, *groups] for name in col.user_columns(_names(described)))
    shown = shown_names(every, [*own, *reserved])
    ours = [f"{expression} AS {name}" for name, expression in own.items()]
    selects, misfits_name = [], col.free_name("misfits", shown.values())
    for described, urls in groups.items():
        # By position, as the scan would rename columns that differ only in case.
        columns = [
            (name, kind, type_, name if name not in shown else f"c{at}")
            for at, (name, kind, type_) in enumerate(json.loads(described))
        ]
        values, misfits = select_settled(
            [each for each in columns if each[0] in shown], settled or {}, has_misfits=MISFITS in _names(described)
        )
        theirs = [f"{value} AS {identifier(shown[name])}" for name, value in values.items()]
        if misfits:
            theirs.append(f"{misfits} AS {misfits_name}")
        aliases = ", ".join(alias for *_, alias in columns)
        selected = [*theirs, *ours] if with_theirs else ours
        selects.append(f"SELECT {', '.join(selected)} FROM {parquet_scan(urls)} AS stored({aliases})")
    return " UNION ALL BY NAME ".join(selects) or f"SELECT {', '.join(ours) or 'NULL'} FROM {_nothing(STORED_TYPES)}"
