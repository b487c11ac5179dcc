from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
import yaml

from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.runner.session import open_session
from oddlot.pipelines.runner.stages.finish import publish
from oddlot.pipelines.runner.stages.ingest import ingest_source
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.publishing import snapshot
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Partition
from support.projects import day_rows


@pytest.fixture
def path(site):
    site.land_days(1).build()
    return site.home / "warehouse.duckdb"


def test_before_the_first_run_it_says_how_to_start(site):
    with pytest.raises(OddlotError, match="start with `oddlot run`"):
        site.rows("SELECT 1")
    assert not site.home.exists()


def test_it_has_no_write_permission_and_the_format_of_duckdb_1(path):
    assert path.stat().st_mode & 0o222 == 0
    # The file's header holds its storage version; DuckDB 1.0 reads 64.
    assert int.from_bytes(path.read_bytes()[12:20], "little") == 64


def test_a_run_with_nothing_new_leaves_the_file_alone(site, path):
    before = path.stat().st_mtime_ns
    site.build()
    assert path.stat().st_mtime_ns == before


@pytest.mark.parametrize("harm", ["deleted", "truncated", "replaced by an empty database"])
def test_the_next_run_publishes_it_again(site, path, harm):
    start = path.read_bytes()[:5000]
    path.unlink()
    if harm == "truncated":
        path.write_bytes(start)
    elif harm != "deleted":
        duckdb.connect(path).close()
    assert site.build().ingested.files == 0
    assert site.value("SELECT count(x) FROM raw") == 200


def test_an_open_connection_keeps_its_snapshot_while_a_new_one_sees_the_next(site, path):
    with open_project(site.config).connect() as earlier:
        site.land_days([1]).build()
        assert earlier.execute("SELECT count(x) FROM raw").fetchone() == (200,)
        assert site.value("SELECT count(x) FROM raw") == 400


def test_reading_does_not_wait_for_the_ledger(site, path):
    with ThreadPoolExecutor(1) as pool, open_project(site.config).ledger.locked():
        assert pool.submit(site.value, "SELECT count(x) FROM raw").result(60) == 200


def test_publishing_one_monitor_does_not_show_half_of_another_s_run(site, path):
    site.land_days([1]).config.write_text(yaml.safe_dump({"monitors": {"m": site.settings, "n": dict(site.settings)}}))
    project = open_project(site.config)
    with (
        open_session(project, project.monitor("m")) as unfinished,
        open_session(project, project.monitor("n")) as other,
    ):
        ingest_source(unfinished)
        ingest_source(other)
        publish(other)
    assert site.rows("SELECT (SELECT count(x) FROM m.raw), (SELECT count(x) FROM n.raw)") == [(200, 400)]


@pytest.fixture
def older(site, monkeypatch):
    """A snapshot of an earlier layout, in which `incidents` has no `reason`."""
    with monkeypatch.context() as patch:
        patch.setattr(snapshot, "LAYOUT_VERSION", snapshot.LAYOUT_VERSION - 1)
        site.land_days(1).build()
        project = open_project(site.config)
    project.warehouse.path.chmod(0o644)
    with duckdb.connect(project.warehouse.path) as connection:
        connection.execute("ALTER TABLE m.incidents DROP reason")
    return project


def test_an_older_layout_is_published_again_on_opening_and_only_once(site, older):
    assert site.value("SELECT count(reason) FROM incidents") == 0
    before = older.warehouse.path.stat().st_mtime_ns
    assert site.value("SELECT count(x) FROM raw") == 200
    assert older.warehouse.path.stat().st_mtime_ns == before


def test_an_older_layout_waits_for_the_next_run_if_the_ledger_holds_half_of_one(site, older):
    older.ledger.commit("m", Changes().remove(Partition, [each.ordinal for each in older.ledger.fetch("m", Partition)]))
    assert site.value("SELECT count(x) FROM raw") == 200
    with pytest.raises(OddlotError, match=r"older oddlot.*`oddlot run`"):
        site.value("SELECT count(reason) FROM incidents")
    site.build()
    assert site.value("SELECT count(reason) FROM incidents") == 0


def test_an_older_layout_stays_readable_without_its_ledger(site, older):
    older.ledger.path.unlink()
    assert site.value("SELECT count(x) FROM raw") == 200


def test_scores_are_read_across_keys_of_different_types(site):
    site.land_days(7).land("007.parquet", day_rows(7, id=[f"a{number}" for number in range(200)]))
    site.build()
    assert site.rows("SELECT min(row_key) FROM scores GROUP BY partition_key ORDER BY 1") == [("6000000",), ("a0",)]
