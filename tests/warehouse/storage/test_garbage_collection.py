import dataclasses
import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.runner.stages.ingest import ingest_source
from oddlot.warehouse.storage.file_names import OTHER_KINDS, PARTITION_KINDS, WRITTEN_BY_ODDLOT
from oddlot.warehouse.storage.garbage_collection import CLAIM, collect_garbage, expire_replaced, referenced_files
from oddlot.warehouse.storage.records import Record, Retired
from oddlot.warehouse.storage.state import State
from support.logs import remarks
from support.projects import Site, day_rows

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("real_clock")]
GRACE = timedelta(days=7)


def pass_days(site, *days):
    """What a run with nothing to do does on each of these days from now."""
    project = open_project(site.config)
    for day in days:
        now = datetime.now(UTC) + timedelta(days=day)
        project.ledger.commit("m", expire_replaced(State.load(project.ledger, "m"), now - GRACE))
        project.warehouse.publish("m")
        collect_garbage(project.ledger, "m", project.store("m"), now, GRACE)


def stored(site):
    return {name for name in open_project(site.config).store("m").names() if not CLAIM.fullmatch(name)}


def rewrite(site, seed):
    site.land("000.parquet", day_rows(0, seed=seed))
    return site.build()


def raw_sum(site):
    return site.value("SELECT sum(hash(x)) FROM raw")


def test_forced_reruns_add_no_file_and_every_file_is_known_as_ours(site):
    site.land_days(7).land("bad.csv", day_rows(0, count=2, ts=["never", "2024-01-01"]))
    site.build()
    files, size = stored(site), (site.home / "warehouse.duckdb").stat().st_size
    assert site.run("2024-01-01", "2024-01-07", force=True).scores.scored
    assert stored(site) == files
    assert (site.home / "warehouse.duckdb").stat().st_size <= size
    assert all(map(WRITTEN_BY_ODDLOT.fullmatch, files))
    assert len(list(site.home.glob("files/m/claim-*"))) == 1


def test_a_run_writes_every_kind_of_file_and_refers_to_each(site):
    site.land_days(7).land("bad.csv", day_rows(0, count=2, ts=["never", "2024-01-01"]))
    site.build()
    with open_project(site.config).ledger.open() as connection:
        assert referenced_files(connection, "m") == stored(site)
    assert {name.split("-")[0] for name in stored(site)} == {*PARTITION_KINDS, *OTHER_KINDS}


def test_every_field_that_holds_a_file_s_name_is_declared(site):
    site.land_days(7).land("bad.csv", day_rows(0, count=2, ts=["never", "2024-01-01"]))
    site.build()
    rewrite(site, 1)
    files, ledger = stored(site), open_project(site.config).ledger
    for kind in set(Record.__subclasses__()) - {Retired}:
        values = [pair for record in ledger.fetch("m", kind) for pair in dataclasses.asdict(record).items()]
        assert {field for field, value in values if str(value) in files} <= set(kind.file_fields), kind


def test_a_file_of_an_unlisted_kind_is_refused(site):
    site.land_days(1).build()
    before = stored(site)
    with pytest.raises(ValueError, match="no kind"):
        open_project(site.config).store("m").write_text("notes", "{}")
    assert stored(site) == before


def test_replaced_rows_show_for_keep_days_and_their_file_outlasts_its_readers(site, tmp_path):
    rewrite(site, 0)
    first = raw_sum(site)
    rewrite(site, 1)
    pass_days(site, 6.9)
    with open_project(site.config).connect() as reader:
        pass_days(site, 7.1, 14)
        assert reader.execute("SELECT sum(hash(x)) FROM replaced").fetchone() == (first,)
    assert site.value("SELECT count(*) FROM replaced") == 0
    pass_days(site, 14.2)
    rewrite(clean := Site(tmp_path / "clean"), 1)
    assert stored(site) == stored(clean)


def test_a_file_that_is_used_again_gets_a_whole_new_grace_period(site):
    rewrite(site, 0)
    first = stored(site)
    rewrite(site, 1)
    for seed in (0, 1):
        site.land("000.parquet", day_rows(0, seed=seed))
        # As runs that are killed between publishing and collecting.
        with site.open() as session:
            ingest_source(session)
            session.view.project.warehouse.publish("m")
    pass_days(site, 8)
    assert first <= stored(site)


def test_other_things_in_the_storage_folder_are_never_taken(tmp_path):
    site = Site(tmp_path / "site", top={"storage": "../lake"})
    theirs = ["notes.txt", "raw-2024.parquet", "unfinished-business.csv", "claim-form.json", "2024/model-1.json"]
    (tmp_path / "lake/m/2024").mkdir(parents=True)
    for name in theirs:
        (tmp_path / "lake/m" / name).write_text("mine")
    rewrite(site, 0)
    pass_days(site, 8, 16)
    assert all((tmp_path / "lake/m" / name).read_text() == "mine" for name in theirs)


@pytest.mark.parametrize("origin", ["new", "copied"])
def test_projects_that_share_storage_keep_each_other_s_files_until_neither_needs_them(tmp_path, origin):
    top = {"storage": "../lake"}
    rewrite(first := Site(tmp_path / "first", top), 0)
    shared, expected = stored(first), raw_sum(first)
    if origin == "copied":
        shutil.copytree(first.folder, tmp_path / "second")
    rewrite(second := Site(tmp_path / "second", top), 0)
    rewrite(second, 1)
    pass_days(second, 8, 16, 24)
    assert raw_sum(first) == expected
    its_own = raw_sum(second)
    rewrite(first, 2)
    pass_days(first, 8, 16, 24)
    assert raw_sum(second) == its_own
    assert not shared & stored(first)


def test_in_shared_storage_a_file_just_written_is_kept_though_long_unused(tmp_path):
    rewrite(site := Site(tmp_path / "site", {"storage": "../lake"}), 0)
    (sample,) = (tmp_path / "lake/m").glob("sample-*")
    rewrite(site, 1)
    os.utime(sample, ((datetime.now(UTC) + GRACE).timestamp(),) * 2)
    pass_days(site, 8)
    assert sample.exists()


@pytest.mark.parametrize("fate", ["lost", "restored from an older backup"])
def test_rows_that_a_ledger_has_forgotten_are_kept_and_reported(site, tmp_path, fate):
    rewrite(site, 0)
    backup = shutil.copy(site.home / "ledger.duckdb", tmp_path)
    site.land_days([1]).build()
    files = stored(site)
    for path in ("landing/001.parquet", "oddlot-data/ledger.duckdb", "oddlot-data/warehouse.duckdb"):
        (site.folder / path).unlink()
    if fate != "lost":
        shutil.copy(backup, site.home)
    with remarks() as said:
        site.build()
    assert "a lost or newer ledger; they are kept" in said[0]
    pass_days(site, 8, 16)
    assert stored(site) == files
