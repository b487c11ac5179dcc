import sqlite3
import traceback
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from oddlot.warehouse.engine import connect
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.misfits import MISFITS
from oddlot.warehouse.sources import Database, ReadOptions, list_source
from oddlot.warehouse.sources.databases.checksums import checksums
from support.postgres import PASSWORD, postgres_server
from support.sources import read_all

TABLE = """
    DROP TABLE IF EXISTS "Pay ments";
    CREATE TABLE "Pay ments" ("At" TIMESTAMP, id INTEGER, "a""b;" NUMERIC(9, 2), note TEXT);
    INSERT INTO "Pay ments" VALUES ('2024-01-01 23:30:00', 1, 1.25, NULL), ('2024-01-02 00:00:00', 2, 19.99, 'né'),
        ('2024-01-03 00:00:00', 3, NULL, 'x'), ('2024-01-20 00:00:00', 4, 7, 'y'), (NULL, 5, 1, 'z');
"""
RANGE = {"since": datetime(2024, 1, 2, tzinfo=UTC), "until": datetime(2024, 1, 3, tzinfo=UTC)}


@pytest.fixture(scope="module")
def server():
    with postgres_server() as server:
        yield server


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("ODDLOT_TEST_PASSWORD", PASSWORD)


@pytest.fixture(params=["sqlite", "duckdb", pytest.param("postgresql", marks=pytest.mark.server)])
def database(request, tmp_path):
    """A URL, and a function that runs statements there."""

    def execute(statements):
        if request.param == "postgresql":
            request.getfixturevalue("server").execute(statements)
        elif request.param == "sqlite":
            with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
                connection.executescript(statements)
        else:
            with connect(tmp_path / "shop.db") as connection:
                connection.execute(statements)

    execute(TABLE)
    remote = request.param == "postgresql"
    return request.getfixturevalue("server").url() if remote else f"{request.param}:///shop.db", execute


def test_a_table_reads_alike_from_every_database(database, tmp_path):
    read = read_all(Database(database[0], "Pay ments"), tmp_path, time="at", key=("id",))
    row = read.rows.to_pylist()[1]
    assert (str(row.pop('a"b;')), row) == ("19.99", {"at": datetime(2024, 1, 2), "id": 2, "note": "né"})
    assert ([each and float(each) for each in read['a"b;']], read["note"][0]) == ([1.25, 19.99, None, 7], None)
    assert [reject.reason for reject in read.rejects] == ["at is empty"]


def test_only_the_range_is_read_and_naive_times_are_local(database, tmp_path):
    source = Database(database[0], query='SELECT * FROM "Pay ments" -- all of it\n;')
    assert read_all(source, tmp_path, time="at", **RANGE)["id"] == [2]
    assert read_all(source, tmp_path, time="at", timezone="America/Noronha", **RANGE)["id"] == [1, 2]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("BIGINT", "(1600000000), (1704153600), (1704240000)"),
        ("BIGINT", "(20200913), (20240102), (20240103)"),
        ("TEXT", "('2020-09-13'), ('2024-01-01T23:00:00-02:00'), ('2024-01-03T00:00:00Z')"),
        ("TEXT", "('13/09/2020'), ('02/01/2024'), ('03/01/2024')"),
        ("DATE", "('2020-09-13'), ('2024-01-02'), ('2024-01-03')"),
        ("TIMESTAMPTZ", "('2020-09-13 00:00:00Z'), ('2024-01-01 23:00:00-02:00'), ('2024-01-03 00:00:00Z')"),
    ],
)
def test_the_range_is_exact_however_times_are_held(database, tmp_path, kind, values):
    url, execute = database
    execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t (t {kind}); INSERT INTO t VALUES {values}")
    assert [time.day for time in read_all(Database(url, "t"), tmp_path, time="t", **RANGE)["t"]] == [2]


def test_the_checksums_notice_a_row_corrected_in_place(database, tmp_path):
    url, execute = database

    def stamp():
        (file,) = list_source(Database(url, "Pay ments"), tmp_path, ReadOptions(time="at"), **RANGE)
        return set(checksums(file, ReadOptions(time="at")))

    before = stamp()
    assert stamp() == before
    execute("""UPDATE "Pay ments" SET note = 'ne' WHERE id = 2""")
    assert stamp() != before


def test_labels_held_as_floats_are_labels(database, tmp_path):
    source = Database(database[0], query="SELECT CAST(1 AS REAL) AS y UNION ALL SELECT CAST(0 AS REAL)")
    assert read_all(source, tmp_path, label="y")["y"] == [1, 0]


def test_an_empty_range_has_no_rows(database, tmp_path):
    source = Database(database[0], query='SELECT * FROM "Pay ments" WHERE id < 0')
    assert read_all(source, tmp_path, time="at").rows.num_rows == 0


def test_a_missing_table_or_column_is_a_clear_error(database, tmp_path):
    with pytest.raises(OddlotError, match="absent"):
        read_all(Database(database[0], "absent"), tmp_path)
    with pytest.raises(OddlotError, match="no time column 'when'"):
        read_all(Database(database[0], "Pay ments"), tmp_path, time="when")


def test_a_missing_database_file_is_not_created(tmp_path):
    with pytest.raises(OddlotError, match="no database at"):
        read_all(Database("sqlite:///absent.db", "t"), tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.server
def test_postgresql_types_of_its_own_become_text_or_numbers(server):
    columns = "'10.0.0.1'::inet ip, '{\"a\": 1}'::jsonb doc, 2.5::numeric n, md5('')::uuid id, interval '90 s' wait"
    (row,) = read_all(Database(server.url(), query=f"SELECT {columns}")).rows.to_pylist()
    assert list(row.values()) == ["10.0.0.1/32", '{"a": 1}', 2.5, "d41d8cd9-8f00-b204-e980-0998ecf8427e", 90]


@pytest.mark.server
def test_a_query_cannot_write(server):
    server.execute("CREATE SEQUENCE counter")
    with pytest.raises(OddlotError, match="read-only"):
        read_all(Database(server.url(), query="SELECT nextval('counter')"))


@pytest.mark.server
def test_pgpassword_works(server, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert read_all(Database(server.url(password=None), query="SELECT 1 AS n"))["n"] == [1]


@pytest.mark.parametrize("ending", ["", "?nonsense", "?password=hunter2"])
@pytest.mark.parametrize("password", ["hunter2", "hunter2@hunter2/%zz", "${WRONG}"])
@pytest.mark.server
def test_a_password_shows_nowhere(server, monkeypatch, password, ending):
    monkeypatch.setenv("WRONG", "hunter2 /@")
    source = Database(server.url(password) + ending, "t")
    with pytest.raises(OddlotError) as caught:
        read_all(source)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value)) + repr(source)


@pytest.mark.parametrize("key", [(), ("id",)])
def test_wide_ids_are_exact_from_every_database(database, tmp_path, key):
    url, execute = database
    execute("DROP TABLE IF EXISTS w; CREATE TABLE w (id NUMERIC(20, 0)); INSERT INTO w VALUES (1800000000000000001)")
    assert [int(each) for each in read_all(Database(url, "w"), tmp_path, key=key)["id"]] == [1800000000000000001]


@pytest.mark.server
def test_money_and_numerics_of_any_length_keep_their_value(server):
    query = f"SELECT 1.5::money AS price, 'NaN'::numeric AS nothing, 0.{'3' * 40} AS third"
    read = read_all(Database(server.url(), query=query))
    assert (read["price"], read["nothing"], read["third"]) == ([Decimal("1.5")], [None], [1 / 3])
    assert dict(read[MISFITS][0])["third"] == f"0.{'3' * 40}"


@pytest.mark.server
def test_a_latin_1_database_is_read(server):
    server.execute("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    url = server.url().replace("/postgres", "/latin")
    assert read_all(Database(url, query="SELECT 'Z' || chr(252) || 'rich' AS \"né\""))["né"] == ["Zürich"]
