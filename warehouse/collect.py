"""Deleting bulk files that nothing has referred to for the grace period."""

from datetime import datetime, timedelta

from oddlot.warehouse.engine import literal
from oddlot.warehouse.ledger import Changes, Ledger, select
from oddlot.warehouse.records import Replaced, Retired
from oddlot.warehouse.store import UNFINISHED, Store

REFERENCES = {
    "sources": ["rejects_file"],
    "pieces": ["file"],
    "replaced": ["file"],
    "partitions": ["file", "sample_file", "rejects_file"],
    "summaries": ["file"],
    "fits": ["file"],
    "models": ["file"],
    "results": ["scores_file", "anomalies_file"],
}


def collect(ledger: Ledger, monitor: str, store: Store, now: datetime, grace: timedelta) -> None:
    """Call it under the monitor's lock, just after publishing: the grace period is for readers of older snapshots."""
    query = " UNION ALL ".join(
        f"SELECT {column} FROM {table} WHERE monitor = {literal(monitor)}"
        for table, columns in REFERENCES.items()
        for column in columns
    )
    with ledger.open() as connection:
        referenced = {name for (name,) in connection.execute(query).fetchall()}
        retired = {each.file: each.since for each in select(connection, monitor, Retired)}
    unreferenced = set(store.names()) - referenced
    doomed = {name for name in unreferenced if name.startswith(UNFINISHED) or retired.get(name, now) < now - grace}
    changes = Changes().remove(Retired, (retired.keys() - unreferenced) | (doomed & retired.keys()))
    ledger.commit(monitor, changes.put(*(Retired(name, now) for name in unreferenced - doomed - retired.keys())))
    for name in doomed:
        store.delete(name)


def expire_replaced(ledger: Ledger, monitor: str, before: datetime) -> None:
    expired = [each.file for each in ledger.fetch(monitor, Replaced) if each.replaced_at < before]
    ledger.commit(monitor, Changes().remove(Replaced, expired))
