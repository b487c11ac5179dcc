"""Tables that are purged, edited and written to, and the sensor's question about them."""

import sqlite3
from contextlib import closing

import duckdb
import pytest

from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.planning.view import view_monitor
from oddlot.pipelines.runner.ingest import database as stage
from oddlot.pipelines.runner.ingest.news import source_news
from support.projects import Site, key

pytestmark = pytest.mark.slow


class Shop:
    """Twelve days of hourly rows, in a database whose times are timestamps (DuckDB) or text (SQLite)."""

    def __init__(self, folder, kind, **settings):
        self.site, self.kind = Site(folder, **settings), kind
        self.read(table="t")
        self.execute("CREATE TABLE t (id BIGINT, ts TIMESTAMP, x DOUBLE)")
        self.add_hours(range(12 * 24))
        self.site.ingest()

    def read(self, **relation):
        self.site.configure(source={"database": f"{self.kind}:///shop.db", **relation})

    def execute(self, statement):
        with closing((duckdb if self.kind == "duckdb" else sqlite3).connect(self.site.folder / "shop.db")) as shop:
            shop.execute(statement)
            shop.commit()

    def add_hours(self, hours):
        self.execute(
            "INSERT INTO t VALUES " + ",".join(f"({n}, '{key(n // 24)} {n % 24:02}:00:00', {n})" for n in hours)
        )

    def ids(self, relation="raw"):
        return self.site.column(f"SELECT id FROM {relation} ORDER BY id")

    def news(self, last_answer=""):
        return source_news(view_monitor(open_project(self.site.config), "m"), last_answer)


@pytest.fixture(autouse=True)
def thirteenth_day(monkeypatch):
    monkeypatch.setenv("ODDLOT_NOW", f"{key(12)}T12:00Z")


@pytest.fixture(params=[("duckdb", "id"), ("sqlite", None)], ids=["duckdb-keyed", "sqlite-keyless"])
def shop(request, tmp_path):
    return Shop(tmp_path, request.param[0], key=request.param[1])


@pytest.fixture
def keyed(tmp_path):
    return Shop(tmp_path, "duckdb")


@pytest.mark.parametrize("day", [1, 8])
def test_a_purge_that_ends_within_a_day_leaves_that_day_whole(shop, day):
    shop.execute(f"DELETE FROM t WHERE ts < '{key(day)} 22:00:00'")
    shop.site.ingest()
    shop.site.ingest(key(day), key(day + 1))
    assert (shop.ids(), shop.ids("replaced")) == (list(range(12 * 24)), [])


@pytest.mark.parametrize("day", [4, 8])
def test_a_day_deleted_from_the_middle_moves_to_replaced(shop, day):
    shop.execute(f"DELETE FROM t WHERE id >= {day * 24} AND id < {day * 24 + 24}")
    assert shop.site.ingest().replaced == 24
    assert shop.ids("replaced") == list(range(day * 24, day * 24 + 24))
    assert shop.site.statuses()[key(day)] == "empty"


def test_the_newest_rows_count_as_deleted_only_once_newer_ones_come(keyed, monkeypatch):
    keyed.execute("DELETE FROM t WHERE id >= 264")
    result = keyed.site.ingest()
    assert (result.replaced, len(result.kept_in_doubt)) == (0, 1)
    keyed.add_hours(range(288, 312))
    monkeypatch.setenv("ODDLOT_NOW", key(13))
    assert keyed.site.ingest().replaced == 24


def test_an_edited_query_or_table_name_is_the_same_source(shop):
    shop.execute("DELETE FROM t WHERE id < 30")
    shop.read(query="SELECT *, x + 1 AS y FROM t")
    assert shop.site.ingest().replaced == 0
    shop.read(query="SELECT *, x + 1 AS y FROM t WHERE id % 2 = 1")
    shop.site.ingest()
    kept = [*range(30), *range(31, 288, 2)]
    assert (shop.ids(), shop.ids("replaced")) == (kept, list(range(30, 288, 2)))
    shop.execute("CREATE TABLE u AS SELECT * FROM t WHERE id >= 101 AND id % 2 = 1")
    shop.read(table="u")
    shop.site.ingest()
    assert (shop.ids(), shop.site.value("SELECT count(*) FROM sources")) == (kept, 1)


def test_versions_that_format_1_stored_side_by_side_become_one(tmp_path, monkeypatch):
    shop = Shop(tmp_path, "sqlite", key=None)
    with monkeypatch.context() as patch:
        patch.setattr(stage, "_other_versions", lambda view, name: [])
        shop.read(query="SELECT id, ts, x + 1 AS x FROM t")
        shop.site.ingest()
    assert len(shop.ids()) == 2 * 288
    shop.site.ingest()
    assert shop.site.rows("SELECT id, x FROM raw ORDER BY id") == [(n, n + 1) for n in range(288)]


def test_a_stray_time_does_not_turn_a_purge_into_a_deletion(keyed):
    keyed.execute("INSERT INTO t VALUES (-1, '1970-01-01', 0)")
    keyed.read(query="FROM t")
    keyed.site.ingest()
    keyed.execute("DELETE FROM t WHERE id BETWEEN 0 AND 30")
    keyed.read(query="SELECT *, 1 AS y FROM t")
    keyed.site.ingest()
    assert keyed.ids() == list(range(-1, 288))


def test_a_keyed_row_moves_from_beyond_the_lookback(keyed):
    keyed.execute(f"UPDATE t SET ts = '{key(10)} 05:30', x = -1 WHERE id = 30")
    keyed.site.ingest()
    assert keyed.site.rows("SELECT partition_key, x FROM raw WHERE id = 30") == [(key(10), -1)]


def test_an_oldest_row_that_moves_is_not_said_to_be_missing(keyed):
    keyed.execute(f"UPDATE t SET ts = '{key(3)} 05:30' WHERE id = 0")
    result = keyed.site.ingest(key(0), key(3))
    assert (result.replaced, result.kept_in_doubt) == (1, ())


def test_a_key_that_the_table_has_twice_does_not_move(keyed):
    keyed.execute(f"INSERT INTO t VALUES (30, '{key(10)} 05:30', -1)")
    keyed.site.ingest()
    assert keyed.site.value("SELECT count(*) FROM raw WHERE id = 30") == 2


def test_the_open_partition_is_neither_news_nor_stored_until_it_is_complete(shop, monkeypatch):
    assert shop.news()[0] == ""
    shop.add_hours(range(288, 300))
    assert (shop.news()[0], shop.site.ingest().files) == ("", 0)
    monkeypatch.setenv("ODDLOT_NOW", key(13))
    assert shop.news()[0]
    assert shop.site.ingest().rows == 12
    assert shop.news()[0] == ""
    shop.execute("UPDATE t SET x = -1 WHERE id = 250")
    assert shop.news()[0]
    assert shop.site.ingest().rows == 24


def test_the_sensor_leaves_an_unchanged_file_unopened(keyed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(stage, "checksums")
        assert keyed.news() == ("", "")
    keyed.add_hours([288])
    _, answer = keyed.news()
    monkeypatch.delattr(stage, "checksums")
    assert keyed.news(answer) == ("", answer)


def test_of_a_large_table_the_sensor_only_counts_the_rows(keyed, monkeypatch):
    monkeypatch.setattr(stage, "MOST_ROWS_HASHED_BY_SENSOR", 10)
    keyed.execute("UPDATE t SET x = -1 WHERE id = 250")
    assert keyed.news()[0] == ""
    keyed.add_hours([251])
    assert keyed.news()[0]


def test_the_sensor_gives_up_a_slow_question_until_the_next_hour(keyed, monkeypatch):
    keyed.execute("ALTER TABLE t RENAME TO quick")
    keyed.execute("CREATE VIEW t AS SELECT quick.* FROM quick, range(1000000000000) WHERE hash(id + range) = 0")
    monkeypatch.setattr(stage, "SENSOR_SECONDS", 0.5)
    news, answer = keyed.news()
    assert news == ""
    keyed.execute("CREATE OR REPLACE VIEW t AS FROM quick WHERE id != 250")
    monkeypatch.setattr(stage, "SENSOR_SECONDS", 20)
    assert keyed.news(answer) == ("", answer)
    monkeypatch.setenv("ODDLOT_NOW", f"{key(12)}T13:00Z")
    assert keyed.news(answer)[0]
