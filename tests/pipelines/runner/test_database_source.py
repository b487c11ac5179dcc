"""A database through the whole pipeline."""

import pytest

from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.planning.view import view_monitor
from oddlot.pipelines.runner.ingest import database as stage
from oddlot.pipelines.runner.ingest.news import source_news
from support.postgres import PASSWORD, postgres_server
from support.projects import key

pytestmark = pytest.mark.server
ROWS = """
INSERT INTO readings SELECT n, TIMESTAMP '2024-01-01' + n * INTERVAL '1 hour', sin(n) FROM generate_series({}, {}) n
"""


@pytest.fixture(scope="module")
def server():
    with postgres_server() as running:
        yield running


@pytest.fixture
def database(server, site, monkeypatch):
    monkeypatch.setenv("ODDLOT_TEST_PASSWORD", PASSWORD)
    server.execute("DROP TABLE IF EXISTS readings; CREATE TABLE readings (id bigint, ts timestamp, x float8)")
    server.execute(ROWS.format(0, 12 * 24 - 1))
    site.configure(source={"database": server.url(), "table": "readings"}, lookback="3d")
    return server


def test_late_rows_are_noticed_within_the_lookback_and_by_a_backfill_beyond_it(site, database):
    site.build()
    database.execute("INSERT INTO readings VALUES (-1, '2024-01-10 10:30', 0), (-2, '2024-01-02 10:30', 0)")
    result = site.build()
    assert (result.ingested.rows, result.ingested.added) == (24 + 1, 1)
    assert site.column("SELECT id FROM raw WHERE id < 0") == [-1]
    site.build(key(1), key(1))
    assert site.value("SELECT count(*) FROM raw") == 12 * 24 + 2


def test_retention_erases_no_history(site, database):
    site.build()
    database.execute("DELETE FROM readings WHERE ts < '2024-01-11 06:00';" + ROWS.format(12 * 24, 13 * 24 - 1))
    site.build()
    assert site.column("SELECT id FROM raw ORDER BY id") == list(range(13 * 24))


def test_a_run_after_a_first_backfill_reads_all_the_history(site, database):
    site.configure(train=1, validate=1)
    site.build(key(11), key(11))
    site.build()
    assert site.value("SELECT count(*) FROM raw") == 12 * 24


def test_the_password_is_stored_nowhere(site, database):
    site.run()
    assert site.statuses()[key(11)] == "scored"
    assert [path for path in site.home.rglob("*") if path.is_file() and b"s3cr" in path.read_bytes()] == []


def test_a_day_deleted_from_the_middle_is_a_volume_incident(site, database):
    site.build()
    database.execute(f"DELETE FROM readings WHERE ts::date = '{key(9)}'")
    site.build()
    assert site.rows("SELECT partition_key, count(*) FROM replaced GROUP BY 1") == [(key(9), 24)]
    assert site.rows("SELECT partition_key, status FROM incidents WHERE kind = 'volume'") == [(key(9), "open")]


def test_the_sensor_does_not_wait_for_a_slow_server(site, database, monkeypatch):
    database.execute("CREATE TABLE pause AS SELECT 0 AS seconds")
    query = "SELECT readings.* FROM readings, (SELECT pg_sleep(seconds) FROM pause OFFSET 0) AS waited"
    site.configure(source={"database": database.url(), "query": query})
    site.ingest()
    database.execute("UPDATE pause SET seconds = 30; UPDATE readings SET x = 0")
    monkeypatch.setattr(stage, "SENSOR_SECONDS", 0.3)
    assert source_news(view_monitor(open_project(site.config), "m"))[0] == ""
