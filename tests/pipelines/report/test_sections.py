"""What the report says, against the warehouse and against values known by construction."""

from datetime import UTC, datetime

import numpy as np
import pytest

from oddlot.pipelines.cli.commands.incidents import incidents
from oddlot.pipelines.cli.commands.label import label
from oddlot.pipelines.report import anomaly_details
from oddlot.pipelines.report.grid import partition_grid
from oddlot.pipelines.report.health import health
from support.commands import invoke
from support.projects import Site, day_rows, key, with_values
from support.reports import (
    LESSER_SPIKE,
    SPIKE,
    context_of,
    detail,
    incident_site,
    layer,
    page_of,
    section_of,
    spiked_site,
)

pytestmark = pytest.mark.slow


def titles(site):
    with context_of(site) as context:
        return [line.title for line in health(context)]


def cells(site):
    with context_of(site) as context:
        return {cell.key: cell.kind.name for block in partition_grid(context).blocks for cell in block.cells}


def peak_of(site):
    return site.value("SELECT arg_max(peak_row_key, ended_at) FROM incidents")


def test_a_quiet_monitor_is_all_clear_once_it_has_warmed_up(tmp_path):
    site = Site(tmp_path, threshold={"score": 20}).land_days(3)
    site.build()
    assert titles(site) == ["Warming up"]
    site.land_days(range(3, 8)).build()
    assert titles(site) == ["All clear"]
    assert "No row has crossed the threshold." in page_of(site).read_text()


def test_the_calendar_and_the_state_name_each_kind_of_trouble(tmp_path):
    site = incident_site(tmp_path, features=["x", "y"])
    site.land_days([8])
    site.land("010.parquet", day_rows(10, y=None))
    site.land("011.parquet", day_rows(11, count=5))
    site.build()
    shown = [name for day, name in cells(site).items() if day >= key(5)]
    assert shown == ["warming up", "scored", "medium severity", "scored", *["high severity"] * 3]
    assert titles(site) == ["Recent incidents", "Blocked", "Missing data"]


def test_a_label_shows_at_once_and_makes_later_partitions_stale(tmp_path):
    site = spiked_site(tmp_path)
    assert detail(section_of(site), SPIKE)["label"] is None
    invoke(label, "normal", "--row", SPIKE, "--row", "5000000", "--config", site.config)
    section = section_of(site)
    assert detail(section, SPIKE)["label"] is False
    assert len(layer(section.timeline, "dismissed")["x"]) == 2
    assert cells(site)[key(6)] == "stale or pending"


def test_slices_hold_each_hours_peak_median_and_labels(tmp_path):
    site = Site(tmp_path, label="bad").land_days(7, bad=np.arange(200) % 50 == 0)
    site.build()
    expected = site.rows(
        "SELECT date_trunc('hour', event_time), max(score), quantile_disc(score, 0.5), count(*) FILTER (bad) "
        "FROM scores JOIN raw USING (row_key) GROUP BY 1 ORDER BY 1"
    )
    assert len(expected) == 24
    assert site.rows("SELECT starts_at, peak_score, median_score, labelled FROM score_slices") == expected


def test_the_timeline_marks_retrains_and_crossings_on_the_monitors_clock(tmp_path):
    timeline = section_of(spiked_site(tmp_path, timezone="Asia/Tokyo")).timeline

    def shown(times):
        return [datetime.fromtimestamp(time / 1000, UTC).strftime("%d %H:%M") for time in times]

    assert shown(layer(timeline, "retrain")["x"]) == ["08 00:00", "09 00:00"]
    assert shown(layer(timeline, "over")["left"]) == ["08 12:00", "09 06:00"]


def test_a_detail_gives_the_usual_range_and_the_rows_around(tmp_path):
    site = spiked_site(tmp_path)
    explained = detail(section_of(site), SPIKE)
    (feature, value, usual, share, position), _ = explained["features"]
    training = np.array(site.column(f"SELECT x FROM raw WHERE partition_key BETWEEN '{key(1)}' AND '{key(4)}'"))
    low, high = map(float, usual.split(" to "))
    assert (feature, value) == ("x", "40") and share > 0.99
    assert [np.abs(training - end).min() for end in (low, high)] == pytest.approx([0, 0], abs=1e-3)
    assert [np.mean(training < low), np.mean(training > high)] == pytest.approx([0.025, 0.025], abs=0.005)
    assert position == pytest.approx((40 - low) / (high - low), abs=0.05)
    around = site.column("SELECT x FROM raw WHERE id BETWEEN 7000076 AND 7000124 ORDER BY id")
    assert explained["around"]["values"] == pytest.approx(around, abs=1e-3)


def test_the_rows_around_are_of_the_same_segment_and_follow_late_data(tmp_path):
    site = Site(tmp_path, threshold={"score": 20}, segment=["shop"], features=["x"])

    def land(day):
        values = np.random.default_rng(day).normal(size=200) + np.tile([0, 1000], 100)
        values[198] += 50 * (day == 6)
        site.land(f"{day}.parquet", day_rows(day, x=values, shop=["a", "b"] * 100))

    for day in range(7):
        land(day)
    site.build()
    assert len(detail(section_of(site), "6000198")["around"]["values"]) == 25
    land(7)
    site.build()
    values = detail(section_of(site), "6000198")["around"]["values"]
    assert len(values) == 49 and max(values) == values[24] < 60


def test_a_window_shades_the_stretch_that_was_odd(tmp_path):
    site = Site(tmp_path, detector={"kind": "window", "size": 6}, features=["x"]).land_days(6)
    site.land("006.parquet", with_values(day_rows(6), "x", slice(100, 110), 30.0))
    site.build()
    section = section_of(site)
    around = detail(section, site.value("SELECT peak_row_key FROM incidents"))["around"]
    first, last = around["span"]
    inside = [value for time, value in zip(around["times"], around["values"], strict=True) if first <= time <= last]
    assert inside.count(30) == 10 and len(inside) <= 20


def test_a_flood_neither_hides_other_days_nor_goes_unmentioned(tmp_path):
    site = spiked_site(tmp_path)
    site.land("009.parquet", day_rows(9, 3000, x=np.linspace(100, 200, 3000)))
    site.build()
    section = section_of(site)
    assert {SPIKE, LESSER_SPIKE, "9002999"} <= {anomaly.key for anomaly in section.anomalies}
    assert f"Showing only the top {len(section.anomalies)} of 3,002" in page_of(site).read_text()
    assert len(section.anomalies) <= 600
    assert len(detail(section, peak_of(site))["around"]["values"]) <= 300


def test_what_one_refresh_cannot_afford_the_next_makes(tmp_path, monkeypatch):
    site = spiked_site(tmp_path)
    monkeypatch.setattr(anomaly_details, "ROW_BUDGET", 1)
    made = [sum(bool(anomaly.detail) for anomaly in section_of(site).anomalies) for _ in range(2)]
    assert made == [1, 2]


def test_the_newest_model_is_shown_with_its_transforms_and_categories(tmp_path):
    site = Site(tmp_path, transform={"x": "log"})
    for day in range(8):
        skewed = np.exp(np.random.default_rng(day).normal(size=(2, 200)))
        site.land(f"{day}.parquet", day_rows(day, x=skewed[0], y=skewed[1], kind=["a", "a", "a", "b"] * 50))
    site.build()
    model_section = section_of(site).model_section
    y, x = model_section.diagnostics["numeric"]
    assert (y["feature"], y["after"], y["hint"][:19]) == ("y", None, "Skewed to the right")
    assert (x["transform"], x["hint"]) == ("log(x)", None)
    assert model_section.diagnostics["categories"][0]["shares"] == [["a", 0.75], ["b", 0.25]]
    assert layer(model_section.drift["x"], "centre")["y"] == pytest.approx([1, 1], abs=0.15)
    assert model_section.lineage["partition_key"].to_pylist() == [key(day) for day in range(1, 7)]


def test_a_dismissed_incident_leaves_the_state_and_the_calendar(tmp_path):
    site = incident_site(tmp_path)
    invoke(incidents, "dismiss", *site.column("SELECT incident_id FROM incidents"), "--config", site.config)
    assert titles(site) == ["All clear"]
    assert cells(site)[key(7)] == "dealt with"


def test_a_model_that_finds_no_labelled_anomaly_is_not_all_clear(tmp_path):
    site = Site(tmp_path, label="bad", threshold={"score": 20}).land_days(8, bad=np.arange(200) % 20 == 0)
    site.build()
    assert site.value("SELECT max(recall) FROM models") == 0
    assert titles(site) == ["Model misses labels"]


def test_what_was_left_out_of_training_is_listed(tmp_path):
    site = Site(tmp_path, threshold={"score": 20}, exclude=[{"from": key(3), "to": key(3)}]).land_days(8)
    site.build()
    invoke(label, "anomalous", "--row", "2000000", "--config", site.config)
    site.build()
    excluded, labelled = section_of(site).model_section.left_out_rows
    assert excluded.startswith(f"{key(3)}, all of it") and "1 label" in labelled
