"""Files that are overwritten, fixed and deleted, and what a run says of them."""

import numpy as np
import pyarrow as pa
import pytest

from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.planning.view import view_monitor
from support.projects import Site, day_rows, key, with_values

pytestmark = pytest.mark.slow


@pytest.fixture(params=["id", None], ids=["keyed", "keyless"])
def either(request, tmp_path):
    return Site(tmp_path / "site", key=request.param)


def counts(site):
    return site.column("SELECT row_count FROM partitions")


def partitions(site):
    return [each for _, each in sorted(view_monitor(open_project(site.config), "m").state.partitions.items())]


def days(*numbers, **columns):
    return pa.concat_tables(day_rows(day, **columns) for day in numbers)


def overwrite(site, name, *versions):
    for rows in versions:
        site.land(name, rows)
        result = site.ingest()
    return result


def test_a_late_row_in_a_daily_latest_file_joins_its_day(either):
    late = day_rows(0, count=1, seed=5, id=[999])
    result = overwrite(either, "latest.csv", day_rows(0), pa.concat_tables([late, day_rows(1)]))
    assert counts(either) == [201, 200]
    assert (result.added, result.replaced) == (201, 0)
    assert result.kept_in_doubt == ("landing/latest.csv no longer has 200 of its rows, and they are kept",)
    assert overwrite(either, "latest.csv", day_rows(2)).kept_in_doubt == ()


def test_a_latest_file_with_only_its_header_erases_nothing(site):
    overwrite(site, "latest.csv", day_rows(0), day_rows(1)[:0], day_rows(2), day_rows(3)[:0])
    assert counts(site) == [200, 0, 200]


def test_a_latest_file_may_be_overwritten_within_a_partition(either):
    overwrite(either, "latest.csv", day_rows(0)[:50], day_rows(0)[50:120], day_rows(0)[120:])
    assert counts(either) == [200]


def test_a_rolling_file_that_corrects_a_value_or_gains_a_column_keeps_what_rolled_off(either):
    rows = days(0, 1, 2, 3, 4)
    fixed = with_values(rows, "x", [190], [7.0])
    result = overwrite(either, "window.csv", rows[:600], fixed[180:780])
    assert (result.replaced, either.column("SELECT id FROM replaced")) == (1, [190])
    result = overwrite(either, "window.csv", fixed.append_column("z", pa.array(range(1000)))[380:])
    assert (result.added, result.edited, result.replaced) == (220, 400, 0)
    assert either.rows("SELECT id, x FROM raw ORDER BY id") == list(
        zip(*fixed.select(["id", "x"]).to_pydict().values(), strict=True)
    )


def test_the_equal_rows_of_three_tills_are_separate_sales(tmp_path):
    site = Site(tmp_path, key=None)
    for till in range(3):
        item = np.random.default_rng(till).integers(20, size=1500)
        site.land(f"till-{till}.csv", pa.table({"ts": [key(0)] * 1500, "item": item, "price": item * 2.5}))
    assert site.ingest().equal_across_files > 2000
    assert site.rows("SELECT count(*), count(DISTINCT row_key) FROM raw") == [(4500, 4500)]


@pytest.mark.parametrize("name", ["002.csv", "sales.csv"])
@pytest.mark.parametrize("wrong_day", [1, 5])
def test_a_keyed_file_with_the_wrong_date_is_fixed_in_place(site, name, wrong_day):
    site.land_days(2)
    overwrite(site, name, day_rows(2, ts=day_rows(wrong_day)["ts"]), day_rows(2))
    assert site.rows("SELECT partition_key, count(*) FROM raw GROUP BY 1 ORDER BY 1") == [
        (key(d), 200) for d in range(3)
    ]


def test_a_key_that_comes_again_each_day_does_not_move(site):
    overwrite(site, "latest.csv", *(day_rows(day, id=np.arange(200)) for day in range(3)))
    assert counts(site) == [200, 200, 200]


def test_a_renamed_file_that_is_then_corrected_brings_nothing_back(either):
    overwrite(either, "a.csv", day_rows(0))
    (either.folder / "landing/a.csv").rename(either.folder / "landing/b.csv")
    result = either.ingest()
    assert (result.added, result.copies, result.gone_and_overlapped) == (0, 200, frozenset())
    overwrite(either, "b.csv", with_values(day_rows(0), "x", [3], [7.0])[:150])
    assert (counts(either), either.value("SELECT count(*) FROM replaced")) == ([150], 51)


def test_the_only_file_is_replaced_when_it_is_cleaned_up_or_its_first_day_is_loaded_anew(either):
    overwrite(either, "all.csv", days(0, 1), days(0, 1).filter(np.arange(400) % 10 > 0))
    assert counts(either) == [180, 180]
    overwrite(either, "all.csv", pa.concat_tables([day_rows(0, 300, seed=1, id=-np.arange(300))[20:], days(1, 2)]))
    assert counts(either) == [280, 200, 200]


def test_a_file_of_late_rows_beside_the_daily_ones_keeps_its_earlier_rows(site):
    site.land_days(4)
    overwrite(site, "late.csv", day_rows(2, count=1, id=[-1]), day_rows(1, count=1, seed=1, id=[-2]))
    assert counts(site) == [200, 201, 201, 200]


def test_rows_that_come_back_are_no_longer_replaced(site):
    assert overwrite(site, f"{key(0)}.csv", day_rows(0), day_rows(0)[:0]).replaced == 200
    overwrite(site, f"{key(0)}.csv", day_rows(0)[:199])
    assert site.column("SELECT id FROM replaced") == [199]


@pytest.mark.parametrize(("keep_days", "left"), [(None, 100), (30, 0)])
def test_replaced_rows_expire_only_if_keep_days_is_set(tmp_path, monkeypatch, keep_days, left):
    site = Site(tmp_path, top={"keep_days": keep_days})
    overwrite(site, f"{key(0)}.csv", day_rows(0), day_rows(0)[:100])
    monkeypatch.setenv("ODDLOT_NOW", "2035-01-01")
    site.ingest()
    assert site.value("SELECT count(*) FROM replaced") == left


@pytest.mark.parametrize(
    ("changes", "expected"), [("replace", [0, 99, 200]), ("window", [200, 199, 200]), ("append", [200, 200, 200])]
)
def test_the_setting_says_what_a_missing_row_means(tmp_path, changes, expected):
    site, rows = Site(tmp_path, changes=changes), days(0, 1, 2)
    result = overwrite(site, "a.csv", rows[:400], pa.concat_tables([rows[300:350], rows[351:]]))
    assert [each.rows for each in partitions(site)] == expected
    assert result.kept_in_doubt == ()


def test_files_said_to_be_windows_share_the_rows_in_which_they_overlap(tmp_path):
    site = Site(tmp_path, key=None, changes="window")
    site.land("a.csv", day_rows(0)[:120])
    assert overwrite(site, "b.csv", day_rows(0)[80:]).copies == 40
    assert counts(site) == [200]


def test_a_day_delivered_twice_is_a_fault_and_a_later_correction_is_not(site):
    site.land("a.csv", days(0, 0, 1))
    overwrite(site, "b.csv", day_rows(1, count=3, seed=4))
    assert [(each.rows, each.rejected, each.superseded) for each in partitions(site)] == [(200, 200, 0), (200, 0, 3)]


def test_rejected_lines_count_once_in_the_partition_of_their_own_time_or_their_neighbour(site):
    lines = ["id,ts,x", "1,never,1", f"2,{key(0)},1", f",{key(1)},1", f"3,{key(1)},1", "4,never,1", f",{key(2)},1"]
    (site.folder / "landing/a.csv").write_text("\n".join(lines) + "\n")
    assert site.ingest().rejected == 4
    (site.folder / "landing/b.csv").write_text("\n".join(lines) + "\n")
    assert site.ingest().rejected == 0
    assert [(each.rows, each.unreadable) for each in partitions(site)] == [(1, 1), (1, 2), (0, 1)]
    (site.folder / "landing/b.csv").unlink()
    (site.folder / "landing/a.csv").unlink()
    (site.folder / "landing/c.csv").write_text(f"id,ts,x\n2,{key(0)},1\n1,{key(0)},1\n")
    site.ingest()
    assert partitions(site)[0].unreadable == 0


def test_a_fixed_file_clears_its_rejected_lines(site):
    path = site.land(f"{key(0)}.csv", day_rows(0))
    path.write_text(path.read_text() + "7,never,1,1\n")
    site.ingest()
    assert partitions(site)[0].unreadable == 1
    overwrite(site, path.name, day_rows(0))
    assert (partitions(site)[0].unreadable, site.rows("FROM rejects")) == (0, [])


@pytest.mark.parametrize("sizes", [(40, 25), (40, 40, 60)])
def test_batches_of_one_date_add_up_in_a_latest_file(either, sizes):
    batches = [day_rows(0, n, seed, ts=[key(0)] * n, id=100 * seed + np.arange(n)) for seed, n in enumerate(sizes)]
    overwrite(either, "latest.csv", *batches)
    assert counts(either) == [sum(sizes)]


def test_one_equal_sale_does_not_make_a_batch_a_correction_of_the_last(tmp_path):
    site = Site(tmp_path, key=None)
    overwrite(site, "latest.csv", *(pa.table({"ts": [key(0)] * 40, "item": np.arange(40) + at}) for at in (0, 39)))
    assert set(site.column("SELECT item FROM raw")) == set(range(79))


@pytest.mark.parametrize(("name", "other_day"), [("north_latest.csv", 2), ("last_24h.csv", 0)])
def test_a_latest_file_beside_others_is_not_cleared_by_its_header(site, name, other_day):
    overwrite(site.land_days([other_day]), name, day_rows(1), day_rows(1)[:0])
    assert counts(site) == [200, 200]


def test_a_latest_file_of_nothing_but_late_rows_adds_them(either):
    overwrite(either, "latest.csv", day_rows(0), day_rows(0, 150, seed=1, id=1000 + np.arange(150)))
    assert counts(either) == [350]
