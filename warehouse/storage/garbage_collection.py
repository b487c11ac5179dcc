"""Deleting bulk files that nothing has referred to for the grace period.

A ledger lists the files that it needs in a claim, stored beside them. A claim that this ledger does not know of
belongs to another project, or to a ledger that was lost or replaced by a backup, and its files are left alone.
"""

import json
import os
import re
import uuid
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from oddlot.warehouse.engine import Connection, literal
from oddlot.warehouse.storage.file_names import UNFINISHED, WRITTEN_BY_ODDLOT
from oddlot.warehouse.storage.ledger import Changes, Ledger, select
from oddlot.warehouse.storage.records import Fact, Forgotten, Record, Replaced, Retired
from oddlot.warehouse.storage.state import State
from oddlot.warehouse.storage.store import Store

CLAIM = re.compile(r"claim-[0-9a-f]{32}\.json")


def collect_garbage(ledger: Ledger, monitor: str, store: Store, now: datetime, grace: timedelta) -> int:
    """Call it under the monitor's lock, just after publishing: the grace period is for readers of older snapshots.

    On a ledger's first call, returns how many files it found that only other ledgers claim; later, 0.
    """
    with ledger.open() as connection:
        referenced = referenced_files(connection, monitor)
        retired = {each.file: each.since for each in select(connection, monitor, Retired)}
        claims = _Claims(ledger, monitor, store, connection)
    written = store.names()
    ours, theirs = claims.read(written)
    unused = {name for name in written if WRITTEN_BY_ODDLOT.fullmatch(name)} - referenced
    leaving = unused - (theirs - ours)
    expired = {name for name in leaving if retired.get(name, now) < now - grace}
    if store.root.startswith(f"{ledger.path.parent}/"):
        expired |= {name for name in leaving if name.startswith(UNFINISHED)}
    else:
        # Another project may have just written the same file, and not claimed it yet.
        expired = {name for name in expired if written[name] < now - grace}
    waiting = leaving - expired
    changes = Changes().remove(Retired, retired.keys() - waiting)
    ledger.commit(monitor, changes.put(*(Retired(name, now) for name in waiting - retired.keys())))
    for name in expired - theirs:
        store.delete(name)
    if referenced | waiting != ours:
        claims.renew(referenced | waiting)
    return 0 if ours else len(unused & theirs)


def expire_replaced(state: State, before: datetime) -> Changes:
    replaced = [each for each in state.replaced.values() if each.replaced_at < before]
    return purge(replaced, [each for each in state.forgotten.values() if each.forgotten_at < before])


def purge(replaced: Iterable[Replaced], forgotten: Iterable[Forgotten]) -> Changes:
    """Let go of rows that have left `raw`, and of the means to bring them back."""
    changes = Changes().remove(Replaced, [each.file for each in replaced])
    return changes.put(*(replace(each, file=None) for each in forgotten if each.file))


def referenced_files(connection: Connection, monitor: str) -> set[str]:
    query = " UNION ALL ".join(
        f"SELECT {column} FROM {kind.table} WHERE monitor = {literal(monitor)} AND {column} NOT NULL"
        for kind in Record.__subclasses__()
        for column in kind.file_fields
    )
    return {name for (name,) in connection.execute(query).fetchall()}


class _Claims:
    def __init__(self, ledger: Ledger, monitor: str, store: Store, connection: Connection) -> None:
        self._ledger, self._monitor, self._store = ledger, monitor, store
        # A ledger that was copied without its files must not take over the original's claim.
        place = ledger.path if store.root.startswith("s3://") else os.path.relpath(ledger.path, store.root)
        self._fact = f"claims from {place}"
        facts = select(connection, monitor, Fact, [self._fact])
        self._own = {name for fact in facts for name in fact.value.split()}

    def read(self, written: dict[str, datetime]) -> tuple[set[str], set[str]]:
        """The files that this ledger claims, and those that others do."""
        self._own &= written.keys()
        ours: set[str] = set()
        theirs: set[str] = set()
        for name in filter(CLAIM.fullmatch, written):
            (ours if name in self._own else theirs).update(json.loads(self._store.read_text(name)))
        return ours, theirs

    def renew(self, files: set[str]) -> None:
        # Named in the ledger first, so that a kill leaves no claim that looks like another's.
        name = f"claim-{uuid.uuid4().hex}.json"
        self._ledger.commit(self._monitor, Changes().put(Fact(self._fact, " ".join([*self._own, name]))))
        self._store.write_text("claim", json.dumps(sorted(files)), name)
        for old in self._own:
            self._store.delete(old)
