"""Every row once, whatever happens to the files."""

import os

import numpy as np
import pyarrow as pa
import pytest

from oddlot.warehouse.errors import OddlotError
from support.projects import Site, day_rows, key, with_values

pytestmark = pytest.mark.slow


@pytest.fixture(params=["id", None], ids=["keyed", "keyless"])
def site(request, tmp_path):
    return Site(tmp_path / "site", key=request.param)


def counts(site):
    return site.column("SELECT row_count FROM partitions")


def test_a_file_may_span_partitions_and_a_partition_files(site):
    rows = pa.concat_tables(day_rows(day) for day in range(3))
    site.land("a.parquet", rows.take(np.arange(0, 600, 2)[::-1]))
    site.land("b.csv", rows.take(np.arange(1, 600, 2)))
    site.build()
    assert counts(site) == [200, 200, 200]
    assert site.column("SELECT id FROM raw ORDER BY id") == rows["id"].to_pylist()


def test_unchanged_input_is_not_read_again(site):
    site.land_days(8).build()
    again = site.build()
    assert (again.ingested.files, again.validated, again.fits.made, again.scores.scored) == (0, [], 0, [])


def test_a_touched_or_resorted_file_redoes_nothing(site):
    site.land_days(8).build()
    os.utime(site.folder / "landing/002.parquet", (1, 1))
    site.land("003.parquet", day_rows(3).sort_by("x"))
    again = site.build()
    assert (again.ingested.files, again.validated, again.fits.made, again.scores.scored) == (2, [], 0, [])


def test_only_the_second_load_of_a_day_counts(site, tmp_path):
    site.land_days(8).land("002.parquet", day_rows(2, count=10, seed=9))
    site.build()
    clean = Site(tmp_path / "clean", key=site.settings.get("key")).land_days(8)
    for each in (site, clean):
        each.land("002.parquet", day_rows(2, count=1000))
        each.build()
    assert site.results() == clean.results()
    assert site.value("SELECT count(*) FROM replaced") == 10


def test_a_vanished_file_keeps_its_rows(site):
    site.land_days(8).build()
    before = site.results()
    for file in (site.folder / "landing").iterdir():
        file.unlink()
    site.build()
    assert site.results() == before


def test_a_renamed_file_doubles_neither_rows_nor_rejects(site):
    path = site.land("a.csv", day_rows(0))
    path.write_text(path.read_text() + "7,never,1,1\n")
    site.build()
    path.rename(path.with_name("b.csv"))
    site.build()
    assert counts(site) == [200]
    assert site.column("SELECT file FROM rejects") == ["landing/b.csv"]


@pytest.mark.parametrize("remove_originals", [True, False])
def test_a_compacted_copy_in_another_format_doubles_nothing(site, remove_originals):
    for day in range(8):
        site.land(f"{day}-a.csv", day_rows(day)[:90])
        site.land(f"{day}-b.csv", day_rows(day)[90:])
    site.build()
    before = site.results()
    for file in (site.folder / "landing").iterdir() if remove_originals else ():
        file.unlink()
    site.land("all.parquet", pa.concat_tables(day_rows(day) for day in range(8)))
    assert site.build().scores.scored == []
    assert site.results() == before


def test_a_file_overwritten_each_day_builds_up_history(site):
    for day in range(3):
        site.land("latest.csv", day_rows(day))
        site.build()
    assert counts(site) == [200, 200, 200]


@pytest.mark.parametrize("step", [200, 50])
def test_a_rolling_window_that_cuts_through_a_day_loses_nothing(site, step):
    rows = pa.concat_tables(day_rows(day) for day in range(4))
    for start in range(70, 471, step):
        path = site.land("latest.parquet", rows[start : start + 200])
        site.build()
    os.utime(path, (1, 1))
    site.build()
    assert site.column("SELECT id FROM raw ORDER BY id") == rows["id"].to_pylist()[70:670]


def test_a_file_of_one_partition_rewritten_empty_clears_it(site):
    site.land_days(8).build()
    site.land("006.parquet", day_rows(6)[:0])
    site.build()
    assert site.statuses()[key(6)] == "empty"
    assert site.column("SELECT DISTINCT partition_key FROM scores") == [key(7)]


def test_a_new_partition_size_keeps_rows_whose_files_are_gone(site):
    site.land_days(14).build()
    (site.folder / "landing/003.parquet").unlink()
    site.configure(partition="week")
    site.build()
    assert site.rows("SELECT partition_key, row_count FROM partitions") == [(key(0), 1400), (key(7), 1400)]
    assert site.value("SELECT count(*) FROM scores") == 0


def test_a_time_column_that_the_stored_rows_lack_changes_nothing(site):
    site.land_days(2).build()
    site.configure(time="created_at")
    with pytest.raises(OddlotError, match="Nothing was changed"):
        site.build()
    site.configure(time="ts")
    site.build()
    assert counts(site) == [200, 200]


def test_one_unreadable_file_does_not_stop_the_others(site):
    site.land_days(2).land("bad.csv", day_rows(2, ts=None))
    site.build()
    assert counts(site) == [200, 200]
    assert "bad.csv" in site.value("SELECT error FROM sources WHERE error NOT NULL")


def test_headers_that_differ_in_case_are_one_column(site):
    site.land_days(7).land("007.csv", day_rows(7).rename_columns(["ID", "TS", "X", " y "]))
    site.build()
    assert site.statuses()[key(7)] == "scored"
    assert site.value("SELECT count(x) + count(y) FROM raw") == 3200


def test_stray_times_make_no_trail_of_partitions(site):
    strays = np.array(["1970-01-01", "2099-01-01", "9999-12-31"], "datetime64[us]")
    site.land_days(8).land("003.parquet", with_values(day_rows(3), "ts", [0, 1, 2], strays))
    site.build()
    statuses = site.statuses()
    assert (len(statuses), statuses["1970-01-01"], statuses["2099-01-01"]) == (10, "out_of_range", "open")
    assert statuses[key(7)] == "scored"
    assert site.rows("SELECT (SELECT count(*) FROM raw), line FROM rejects") == [(1599, 3)]


def test_equal_rows_are_separate_events_without_a_key(tmp_path):
    site = Site(tmp_path, key=None)
    rows = day_rows(0, id=None)
    site.land("a.parquet", pa.concat_tables([rows[:100], rows[:1], rows[:1]]))
    site.land("b.parquet", pa.concat_tables([rows[100:], rows[50:51]]).sort_by("x"))
    site.land("c.parquet", pa.concat_tables([rows[:1], day_rows(0, id=None, seed=1)]))
    site.build()
    assert site.rows("SELECT count(*), count(DISTINCT row_key) FROM raw") == [(404, 404)]


def test_the_last_line_with_a_key_wins_and_the_others_are_rejects(tmp_path):
    site = Site(tmp_path)
    site.land("a.csv", day_rows(0, count=4, id=[1, 2, 2, 3], x=[10, 20, 21, 30]))
    site.land("b.csv", day_rows(0, count=1, id=[3], x=[31]))
    site.build()
    assert site.column("SELECT x FROM raw ORDER BY id") == [10, 21, 31]
    assert site.rows("SELECT file, line FROM rejects ORDER BY line") == [("landing/a.csv", 3), ("landing/a.csv", 5)]


def test_a_bad_number_after_thousands_of_good_ones_keeps_its_row_and_its_text(site):
    path = site.land("a.csv", day_rows(0, count=5000))
    path.write_text(path.read_text() + "5000,2024-01-01 23:59:00,11.0.1,1\n")
    site.build()
    assert counts(site) == [5001]
    assert site.rows("SELECT id, x, misfits->>'x' FROM raw WHERE misfits NOT NULL") == [(5000, None, "11.0.1")]


def test_compaction_doubles_nothing_when_it_turns_digits_into_text(site):
    days = [day_rows(0, code=["100"] * 200), day_rows(1, code=["A10"] * 200)]
    for name, rows in [("a.csv", days[0]), ("b.csv", days[1]), ("c.csv", pa.concat_tables(days))]:
        path = site.land(name, rows)
        path.write_text(path.read_text().replace('"', ""))
        site.build()
    assert counts(site) == [200, 200]
    assert site.value("SELECT count(*) FROM rejects") == 0
