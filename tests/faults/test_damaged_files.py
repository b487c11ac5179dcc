import shutil

import pytest

from oddlot.pipelines.runner.run import run_monitor
from oddlot.warehouse.engine import connect
from support.projects import Site, day_rows, key, with_values

pytestmark = pytest.mark.slow
KINDS = ["raw", "sample", "model", "summary", "scores", "anomalies"]


def run(site, **options):
    with site.open() as session:
        return run_monitor(session, **options)


def stored(site, pattern):
    return sorted((site.home / "files" / "m").glob(pattern))


def flip_a_bit(path, place=0.5):
    content = bytearray(path.read_bytes())
    content[int(place * len(content))] ^= 0x40
    path.write_bytes(content)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A project of eight days, and the results that it has once a ninth arrives."""
    eight, nine = (Site(tmp_path_factory.mktemp("whole")).land_days(days) for days in (8, 9))
    for site in (eight, nine):
        site.land("007.parquet", with_values(day_rows(7), "x", [3], [40.0]))
        site.build()
    return eight, nine.results()


@pytest.fixture
def site(whole, tmp_path):
    return Site(shutil.copytree(whole[0].folder, tmp_path / "site"))


@pytest.mark.parametrize("kind", KINDS)
def test_any_run_notices_and_rebuilds_missing_files(site, kind, caplog):
    site.build()
    before = site.results()
    for path in stored(site, f"{kind}-*"):
        path.unlink()
    site.build()
    assert "missing or damaged" in caplog.text
    assert "lost" not in caplog.text
    assert site.results() == before
    caplog.clear()
    site.build()
    assert not caplog.text


@pytest.mark.parametrize("kind", ["raw", "sample", "summary", "anomalies"])
def test_the_run_that_needs_a_file_with_a_flipped_bit_rebuilds_it(site, whole, kind):
    site.build()
    for path in stored(site, f"{kind}-*"):
        flip_a_bit(path)
    run(site.land_days([8]))
    assert site.results() == whole[1]


def test_a_forced_run_checks_every_file(site):
    site.build()
    before = site.results()
    flip_a_bit(stored(site, "scores-*")[0], 0.99)
    flip_a_bit(stored(site, "raw-*")[0], 0.2)
    run(site, force=True)
    assert site.results() == before


def test_with_no_source_the_run_says_what_is_lost_and_takes_a_restored_file_back(site, caplog):
    site.build()
    before, file = site.results(), stored(site, "raw-*")[2]
    backup = file.read_bytes()
    file.unlink()
    (site.folder / "landing" / "002.parquet").unlink()
    site.build()
    assert f"200 of {key(2)} from landing/002.parquet" in caplog.text
    assert site.value("SELECT count(*) FROM raw") == 1400
    file.write_bytes(backup)
    site.build()
    assert site.results() == before


def test_mending_the_newest_day_of_a_file_that_moves_on_keeps_the_earlier_one(tmp_path):
    site = Site(tmp_path)
    for day in range(2):
        site.land("latest.csv", day_rows(day))
        site.build()
    stored(site, "raw-*")[-1].unlink()
    site.build()
    assert site.value("SELECT count(*) FROM raw") == 400


def test_an_old_day_is_read_again_from_its_database(tmp_path):
    site = Site(tmp_path, source={"database": "duckdb:///shop.db", "table": "t"}, lookback="1d", train=20)
    with connect(tmp_path / "shop.db") as shop:
        shop.execute("CREATE TABLE t AS SELECT range id, TIMESTAMP '2024-01-01' + to_hours(id) AS ts FROM range(120)")
    site.build()
    stored(site, "raw-*")[0].unlink()
    site.build()
    assert site.value("SELECT count(DISTINCT id) FROM raw") == 120
