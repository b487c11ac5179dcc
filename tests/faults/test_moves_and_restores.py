import shutil

import pytest

from oddlot.pipelines.runner.stages.ingest import ingest_source
from oddlot.warehouse.errors import OddlotError
from support.faults import land, seen_by_a_client, succeed
from support.projects import Site, day_rows, key

pytestmark = pytest.mark.slow
AWKWARD = """it's a "new" [folder] (2) {x}"""


def test_any_command_makes_a_moved_project_readable_again(tmp_path):
    site = land(Site(tmp_path / "first [1]'s"))
    site.build()
    before = seen_by_a_client(site)
    for number, line in enumerate([["status"], ["lineage", "--partition", key(8)], ["evaluate"], ["sql", "SELECT 1"]]):
        site = Site(site.folder.rename(tmp_path / f"{AWKWARD} {number}"))
        succeed(site, *line)
        assert seen_by_a_client(site) == before


def test_a_moved_home_keeps_rows_that_have_left_the_source_and_goes_on(site):
    site.land_days(2).run()
    (site.folder / "landing/000.parquet").unlink()
    site.home, site.top = site.home.rename(site.folder / AWKWARD), {"home": AWKWARD}
    site.land_days([2]).configure()
    assert site.run().ingested.files == 1
    assert len(seen_by_a_client(site)["raw"]) == 600


def test_a_move_does_not_show_half_of_a_killed_run(site, tmp_path):
    site.land_days(1).build()
    before = seen_by_a_client(site)
    with site.land_days([1]).open() as session:
        ingest_source(session)
    moved = Site(site.folder.rename(tmp_path / "moved"))
    assert moved.value("SELECT count(*) FROM raw") == 200
    assert seen_by_a_client(moved) == before


def test_a_restored_home_shows_its_old_result_and_catches_up(site, tmp_path):
    site.land_days(1).build()
    old, backup = seen_by_a_client(site), shutil.copytree(site.home, tmp_path / "backup")
    site.land_days(2, seed=1).build()
    new = seen_by_a_client(site)
    shutil.rmtree(site.home)
    shutil.copytree(backup, site.home)
    assert seen_by_a_client(site) == old
    site.build()
    assert seen_by_a_client(site) == new != old


def test_a_ledger_restored_alone_is_published_even_after_as_many_commits(site, tmp_path):
    site.land_days(1).build()
    backup = shutil.copy(site.home / "ledger.duckdb", tmp_path)
    site.land("001.parquet", day_rows(1, count=150))
    site.build()
    shutil.copy(backup, site.home)
    site.land_days([1]).build()
    assert site.value("SELECT count(*) FROM raw") == 400


def test_storage_that_points_away_from_the_files_is_refused_and_readers_go_on(site):
    site.land_days(1).build()
    site.top = {"storage": "elsewhere"}
    site.configure()
    with pytest.raises(OddlotError, match="Move them there"):
        site.build()
    assert len(seen_by_a_client(site)["raw"]) == 200
    (site.home / "files").rename(site.folder / "elsewhere")
    assert site.value("SELECT count(x) FROM raw") == 200


@pytest.mark.parametrize("name", ["why?", "feature%2Fbranch"])
def test_a_path_that_would_be_read_as_a_url_is_refused(tmp_path, name):
    with pytest.raises(OddlotError, match="set `home` to another"):
        Site(tmp_path / name).build()
