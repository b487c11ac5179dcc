"""`oddlot forget`: its preview, its range, and its undoing."""

import pyarrow as pa
import pytest

from oddlot.pipelines.cli.commands.forget import forget
from oddlot.warehouse.errors import OddlotError
from support.commands import invoke
from support.projects import Site, day_rows, key

pytestmark = pytest.mark.slow


def command(site, *arguments, **options):
    return invoke(forget, "--config", site.config, *arguments, **options)


def sizes(site):
    return site.value("SELECT count(*) FROM raw"), site.value("SELECT count(*) FROM replaced")


def test_a_run_suggests_forgetting_a_deleted_bad_file_and_that_mends_it(tmp_path, caplog):
    site, clean = (Site(tmp_path / name, key=None).land_days(7) for name in ("site", "clean"))
    bad = site.land("bad.csv", day_rows(7, seed=1))
    bad.write_text(bad.read_text() + "7,never,1,1\n")
    site.build()
    bad.unlink()
    site.land_days([7]).ingest()
    assert "oddlot forget --monitor m landing/bad.csv" in caplog.text
    assert site.ingest().gone_and_overlapped == frozenset()
    command(site, "landing/bad.csv")
    site.build()
    clean.land_days([7]).build()
    assert site.results() == clean.results()


def test_a_preview_shows_the_rows_and_changes_nothing(site):
    site.land_days(3).ingest()
    shown = command(site, "landing/001.parquet", "--dry-run", "--format", "csv")
    assert shown.stdout.split() == ["file,from,to,rows", f"landing/001.parquet,{key(1)},{key(1)},200"]
    assert "200 rows would be moved" in shown.stderr
    assert sizes(site) == (600, 0)


def test_a_range_stays_out_while_its_file_grows_and_can_be_brought_back(site):
    site.land("all.csv", pa.concat_tables(map(day_rows, range(3))))
    site.ingest()
    command(site, "--from", key(1), "--to", key(1))
    site.land("all.csv", pa.concat_tables(map(day_rows, range(4))))
    site.ingest()
    assert sizes(site) == (600, 200)
    site.configure(partition="week")
    site.ingest()
    assert sizes(site) == (600, 200)
    command(site, "--undo")
    assert sizes(site) == (800, 0)


def test_a_purge_asks_first_and_cannot_be_undone(site):
    site.land_days(3).ingest()
    command(site, "landing/001.parquet")
    with pytest.raises(OddlotError, match="Nothing was purged"):
        command(site, "--purge", input="n\n")
    assert sizes(site) == (400, 200)
    command(site, "--purge", "--from", key(0), "--to", key(2), "--yes")
    site.land_days([1]).ingest()
    assert sizes(site) == (400, 0)
    with pytest.raises(OddlotError, match="purged"):
        command(site, "--undo")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name a source file"),
        (["000.parquet"], "landing/000.parquet"),
        (["--from", f"{key(0)} 09:00", "--to", key(0)], "whole partitions"),
        (["--from", key(5), "--to", key(6)], "No rows"),
    ],
)
def test_what_cannot_be_meant_is_refused(site, arguments, message):
    site.land_days(1).ingest()
    with pytest.raises(OddlotError, match=message):
        command(site, *arguments)
    assert sizes(site) == (200, 0)
