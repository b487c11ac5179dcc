import dataclasses
import os
import shutil
import typing
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pytest

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.storage.ledger import Changes, Ledger
from oddlot.warehouse.storage.records import Fact, Record, Retired, Source, Status, StoredFit
from oddlot.warehouse.storage.store import Store

SQL_TYPES = {
    str: "VARCHAR",
    bytes: "BLOB",
    int: "BIGINT",
    float: "DOUBLE",
    bool: "BOOLEAN",
    datetime: "TIMESTAMP WITH TIME ZONE",
}
SQL_TYPES |= {list[str]: "VARCHAR[]", list[int]: "BIGINT[]", list[float]: "DOUBLE[]"}


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path, Store(str(tmp_path / "files")))


def column_of(field):
    is_optional = type(None) in typing.get_args(field.type)
    return SQL_TYPES[typing.get_args(field.type)[0] if is_optional else field.type], is_optional


def test_the_schema_has_a_table_for_each_record_with_its_fields_types_and_nulls(ledger):
    expected = {
        (kind.table, field.name): column_of(field)
        for kind in Record.__subclasses__()
        for field in dataclasses.fields(kind)
    }
    with ledger.open() as connection:
        columns = connection.execute(
            "SELECT table_name, column_name, data_type, is_nullable FROM duckdb_columns() "
            "WHERE NOT internal AND table_name NOT IN ('format', 'revisions') AND column_name != 'monitor'"
        ).fetchall()
    assert {(table, name): (type_, is_nullable) for table, name, type_, is_nullable in columns} == expected


def test_records_come_back_whole_and_only_to_their_monitor(ledger):
    source = Source("it's; --.csv", "1", True, [1, 2])
    retired = Retired("a", datetime(1969, 5, 6, 7, 8, 9, 10, UTC))
    ledger.commit("m", Changes().put(source, retired))
    ledger.commit("n", Changes().put(Source(source.name, "2", False)))
    assert ledger.fetch("m", Source, [source.name]) == [source]
    assert ledger.fetch("m", Retired) == [retired]


def test_writing_a_key_replaces_it_and_removing_takes_only_that_key(ledger):
    ledger.commit("m", Changes().put(Fact("a", "1"), Fact("b", "1"), Fact("c", "1")))
    ledger.commit("m", Changes().put(Fact("a", "2")).remove(Fact, ["b"]))
    assert set(ledger.fetch("m", Fact)) == {Fact("a", "2"), Fact("c", "1")}


def test_a_commit_that_fails_changes_nothing(ledger):
    ledger.commit("m", Changes().put(Fact("a", "1")))
    with pytest.raises(duckdb.ConstraintException):
        ledger.commit("m", Changes().remove(Fact, ["a"]).put(Status(1, "k", "s", ""), Fact("b", None)))
    assert (ledger.fetch("m", Fact), ledger.fetch("m", Status), ledger.revision("m")) == ([Fact("a", "1")], [], None)


def test_only_what_readers_see_changes_the_revision(ledger):
    revisions = []
    for record in (Status(1, "k", "s", ""), Fact("a", "1"), Status(1, "k", "t", "")):
        ledger.commit("m", Changes().put(record))
        revisions.append(ledger.revision("m"))
    assert revisions[0] == revisions[1] != revisions[2]


@pytest.mark.parametrize("lost_bytes", [1, 20, 100])
def test_a_commit_torn_by_a_kill_is_dropped_and_the_one_before_it_kept(ledger, tmp_path_factory, lost_bytes):
    with ledger.open(write=True) as connection:
        for name in "ab":
            connection.execute(f"INSERT INTO facts VALUES ('m', '{name}', '')")
        home = shutil.copytree(ledger.path.parent, tmp_path_factory.mktemp("killed") / "home")
    log = home / "ledger.duckdb.wal"
    log.write_bytes(log.read_bytes()[:-lost_bytes])
    killed = Ledger(home, Store(str(home / "files")))
    assert killed.fetch("m", Fact) == [Fact("a", "")]
    killed.commit("m", Changes().put(Fact("c", "")))
    assert set(killed.fetch("m", Fact)) == {Fact("a", ""), Fact("c", "")}


def test_threads_take_turns(ledger):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: ledger.commit("m", Changes().put(Fact(str(n), ""))), range(8)))
    assert len(ledger.fetch("m", Fact)) == 8


def test_a_file_and_its_folder_reach_the_disk_before_the_ledger_names_it(ledger, tmp_path, monkeypatch):
    store, flushed, fsync = Store(str(tmp_path / "files/m")), [], os.fsync
    store.create()
    assert not ledger.fetch("m", StoredFit)

    def watch(descriptor):
        flushed.append((os.fstat(descriptor).st_ino, len(ledger.fetch("m", StoredFit))))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", watch)
    names = [store.write_text("model", text) for text in "12"]
    ledger.commit("m", Changes().put(*(StoredFit(name, name, 1) for name in names)))
    paths = [*map(store.url, names), store.root, tmp_path / "files", tmp_path]
    assert flushed == [(Path(path).stat().st_ino, 0) for path in paths]


def test_a_lost_ledger_is_refused_while_its_results_stay_readable(site):
    site.land_days(1).build()
    (site.home / "ledger.duckdb").unlink()
    with pytest.raises(OddlotError, match=r"ledger\.duckdb is missing\. Restore"):
        site.build()
    assert site.value("SELECT count(x) FROM raw") == 200
