"""A database through the whole pipeline."""

import pytest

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
