"""A change makes exactly what rests on it stale."""

import numpy as np
import pyarrow as pa
import pytest

from oddlot.pipelines.triage.labels import Verdict, record_verdicts
from support.projects import Site, day_rows, key, with_values

pytestmark = pytest.mark.slow


def days(site, ordinals):
    with site.open() as session:
        return [session.view.monitor.calendar.key(ordinal) for ordinal in ordinals]


def test_a_correction_redoes_what_used_it_and_nothing_else(site):
    site.configure(train=28, validate=7)
    site.land_days(41, count=40).build()
    site.land("003.parquet", day_rows(3, count=40, seed=1))
    result = site.build()
    assert days(site, result.validated) == [key(day) for day in range(3, 41)]
    assert days(site, result.scores.scored) == [key(day) for day in range(35, 39)]
    assert (result.ingested.files, result.fits.made) == (1, 4)
    assert site.value("SELECT count(*) FROM models WHERE NOT is_current") == 4


def test_a_new_threshold_does_not_refit(site):
    site.land_days(9).build()
    site.configure(threshold={"alert_rate": 0.1})
    result = site.build()
    assert (result.ingested.files, result.validated, result.fits.made, result.models.made) == (0, [], 0, 3)
    assert site.value("SELECT avg(is_anomaly::INT) FROM scores") == pytest.approx(0.1, abs=0.04)


def test_models_are_refitted_on_the_calendars_cadence(site):
    site.configure(retrain_every=7)
    site.land_days(22).build()
    assert site.column("SELECT first_partition FROM models") == [key(6), key(7), key(14), key(21)]


def test_a_flipped_verdict_stays_on_record(site):
    site.land_days(6).land("006.parquet", with_values(day_rows(6), "x", [1, 2], 20))
    site.build()
    site.land("006.parquet", with_values(day_rows(6), "x", [1, 3], [0, 20]).filter(np.arange(200) != 2))
    site.build()
    changes = site.rows("SELECT row_key, was_anomaly, is_anomaly, old_reason NOT NULL FROM verdict_changes ORDER BY 1")
    assert changes == [("6000001", True, False, True), ("6000002", True, None, True), ("6000003", False, True, False)]


def test_a_missing_day_stalls_nothing_and_is_scored_when_it_comes(site):
    site.land_days([*range(7), 8]).build()
    assert [site.statuses()[key(day)] for day in (6, 7, 8)] == ["scored", "missing", "scored"]
    site.land_days([7])
    assert days(site, site.build().scores.scored) == [key(7), key(8)]


@pytest.mark.parametrize("features", [None, ["x", "y"]])
def test_a_lost_column_blocks_its_partition_alone(site, features):
    site.configure(features=features)
    site.land_days(10).land("007.parquet", day_rows(7, y=None))
    site.build()
    ((blocked, detail),) = site.rows("SELECT partition_key, detail FROM partitions WHERE status = 'blocked'")
    assert blocked == key(7)
    assert "'y' is missing" in detail
    assert site.column("SELECT DISTINCT partition_key FROM scores ORDER BY 1") == [key(6), key(8), key(9)]


def test_a_new_column_becomes_a_feature_without_a_flood(site):
    site.configure(detector="auto")
    site.land_days(7)
    for day in range(7, 15):
        site.land(f"{day}.parquet", day_rows(day, z=np.random.default_rng(day).normal(size=200)))
    site.build()
    assert set(site.column("SELECT status FROM partitions OFFSET 6")) == {"scored"}
    assert site.value("SELECT max(anomalies) FROM partitions") < 8
    assert "z" in site.value("SELECT columns FROM models ORDER BY first_partition DESC LIMIT 1")


def test_whole_numbers_that_gain_decimals_are_the_same_column(site):
    site.land_days(6, x=np.arange(200) % 7).land("006.parquet", day_rows(6, x=np.arange(200) % 7 + 0.01))
    site.build()
    assert site.statuses()[key(6)] == "scored"


def test_rows_dated_the_first_of_each_month(site):
    site.configure(partition="month", train=24, validate=3, context=["month"], features=["x"])
    months = np.repeat(np.arange("2020-01", "2023-01", dtype="datetime64[M]"), 20)
    is_december = months.astype(int) % 12 == 11
    x = np.random.default_rng(0).normal(size=len(months)) + 30 * is_december
    x[-40] = 30
    site.land("a.csv", pa.table({"id": np.arange(len(x)), "ts": months.astype("datetime64[D]"), "x": x}))
    site.build()
    assert site.statuses()["2022-12-01"] == "scored"
    assert site.value(f"SELECT count(*) FROM anomalies WHERE id = {len(x) - 40}") == 1
    assert site.value("SELECT anomalies FROM partitions WHERE partition_key = '2022-12-01'") <= 1


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_events_ends_equal_to_one_clean_build(tmp_path, seed):
    rng = np.random.default_rng(seed)
    settings = {
        "retrain_every": 1 + seed % 3,
        "key": ["id", None][seed % 2],
        "detector": ["gaussian", "auto"][seed // 3],
    }
    site, clean, files, labels = Site(tmp_path / "a", **settings), Site(tmp_path / "b", **settings), {}, []
    for day in [*rng.permutation(12).tolist(), *rng.integers(12, size=5).tolist()]:
        rows = with_values(day_rows(day, seed=int(rng.integers(99))), "x", slice(0, rng.choice([0, 3, 200])), 25)
        files[day] = rows[: rng.choice([200, 120, 200 * (day not in files or day in (0, 11))])]
        site.land(f"{day}.parquet", files[day])
        first, last = sorted(rng.integers(12, size=2).tolist())
        site.build(*([key(first), key(last)] if rng.random() < 0.6 else []))
        if rng.random() < 0.3:
            labels.append(Verdict(bool(rng.integers(2)), first=f"{key(first)} 00:00", last=f"{key(first)} 00:30"))
            with site.open() as session:
                record_verdicts(session, labels[-1:])
    site.build()
    for day, rows in files.items():
        clean.land(f"{day}.parquet", rows)
    clean.build()
    with clean.open() as session:
        record_verdicts(session, labels)
    clean.build()
    ours, theirs = site.results(), clean.results()
    # Only a history knows that a partition once had rows.
    ours["partitions"], theirs["partitions"] = (
        [row for row in each["partitions"] if row[3]] for each in (ours, theirs)
    )
    assert ours == theirs
    assert len(ours["scores"]) > 0
