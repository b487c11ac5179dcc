"""`auto` in a monitor with no settings."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.demo.faults import FAULTS
from oddlot.pipelines.demo.payments import first_day, payments_of
from oddlot.pipelines.demo.project import outcomes, write_demo
from oddlot.pipelines.inspection.explain import explain_rows
from oddlot.pipelines.runner.run import compute
from oddlot.pipelines.runner.session import open_session
from oddlot.pipelines.runner.stages.finish import publish
from oddlot.pipelines.runner.stages.repair import ingest_and_repair
from oddlot.pipelines.scan.scoring import scan_table
from support.projects import Site, day_rows, key, with_values
from support.shared import shared_path

DEFAULTS = dict.fromkeys(("key", "detector", "transform", "train", "validate", "retrain_every"))
LOW_HOURS = np.arange(11) * 37 + 40 * 24
TODAY = date(2024, 6, 3)  # a Monday


def growing(day):
    hours = day * 24 + np.arange(24)
    level = 1000 + hours / 2 + np.random.default_rng(day).normal(0, 2, 24) - 300 * np.isin(hours, LOW_HOURS)
    return day_rows(day, 24, x=level, y=None)


def grown(folder, days):
    site = Site(folder, **DEFAULTS | {"key": "id"})
    for day in days:
        site.land(f"{day:03}.parquet", growing(day))
    site.build()
    return site


def test_a_rising_level_is_normal_and_rows_below_its_line_are_not(tmp_path):
    site = grown(tmp_path, range(60))
    flagged = dict(site.rows("SELECT row_key::INT // 1000000 * 24 + row_key::INT % 1000000, reason FROM anomalies"))
    assert flagged.keys() >= set(LOW_HOURS) and len(flagged) - 11 < 0.02 * 25 * 24
    with site.open() as session:
        (row,) = explain_rows(session.view, session.view.plan.within(None)[40], ["40000000"])
    assert row.explanation.reason == flagged[LOW_HOURS[0]]


def test_a_moving_level_gives_one_answer_after_a_late_repair(tmp_path):
    site = grown(tmp_path / "repaired", [day for day in range(41) if day != 37])
    site.land("037.parquet", with_values(growing(37), "x", slice(None), 0))
    site.build()
    site.land("037.parquet", growing(37).take(np.arange(24)[::-1]))
    site.build()
    results = [each.results() for each in (site, grown(tmp_path / "at_once", range(41)))]
    assert [results[0][name] for name in ("scores", "models")] == [results[1][name] for name in ("scores", "models")]


def test_a_steady_table_reads_no_earlier_partition(tmp_path):
    site = Site(tmp_path, **DEFAULTS).land_days(37)
    site.build()
    with site.open() as session:
        plan = session.view.plan
        assert not plan.with_recent_past(plan.part(plan.within(None)[-1]), session.view.state.fits).past


def test_labelled_rows_with_dates_but_no_times_score_the_same_in_any_order(tmp_path):
    def scores(folder, seed):
        site = Site(folder, **DEFAULTS | {"key": "id", "label": "bad", "train": 6, "validate": 4})
        for day in range(11):
            bad = np.arange(300) < 8
            rows = day_rows(day, 300, ts=[date.fromisoformat(key(day))] * 300, bad=bad)
            rows = with_values(rows, "x", bad, rows["x"].to_numpy()[bad] / 3 + 2.5)
            site.land(f"{day}.parquet", rows.take(np.random.default_rng(seed).permutation(300)))
        site.build()
        return site.results()["scores"]

    assert scores(tmp_path / "a", 0) == scores(tmp_path / "b", 1)


def found_in_demo(folder, today):
    project = open_project(folder / "oddlot.yaml")
    with open_session(project, project.monitor("payments")) as session:
        compute(session, None, ingest_and_repair(session, None))
        publish(session)
        return {each.planted: each for each in outcomes(session.view, today)[:-1]}


@pytest.mark.slow
@pytest.mark.parametrize("weekday", range(7))
def test_the_demo_finds_all_that_was_planted_whichever_day_it_is_made(tmp_path, weekday):
    today = write_demo(tmp_path, TODAY - timedelta(days=weekday))
    found = found_in_demo(tmp_path, today)
    assert [name for name, each in found.items() if not each.kind] == []


@pytest.mark.slow
def test_calling_the_slowdown_normal_does_not_hide_the_day_in_cents(tmp_path):
    slowdown, today = next(fault for fault in FAULTS if "slowdown" in fault.name), write_demo(tmp_path, TODAY)
    rows = payments_of(slowdown.day, today)
    labels = rows["is_fraud"].to_numpy(zero_copy_only=False).astype(object)
    labels[slowdown.rows(rows.to_pydict())] = False
    file = tmp_path / "landing" / f"{first_day(today) + timedelta(days=slowdown.day)}.parquet"
    pq.write_table(rows.drop_columns("is_fraud").append_column("is_fraud", pa.array(labels, pa.bool_())), file)
    cents = found_in_demo(tmp_path, today)["amounts sent in cents for a day"]
    assert cents.kind and cents.flagged > 0.9 * cents.rows


GROSS = "abs(Quantity) > 70000 OR Description = 'Adjust bad debt'"


@pytest.mark.slow
def test_the_gross_rows_of_a_real_shop_are_flagged_and_a_million_outscores_rare_countries(tmp_path):
    rows = pq.read_table(shared_path("data/tables/retail.parquet"))
    site = Site(tmp_path, **DEFAULTS | {"time": "InvoiceDate"})
    site.land("retail.parquet", with_values(rows, "Quantity", 300_000, 1_000_000))
    site.build()
    scored = "FROM scores JOIN raw USING (partition_key, row_key)"
    assert site.column(f"SELECT is_anomaly {scored} WHERE {GROSS}") == [True] * 8
    rare = "Country != 'United Kingdom' AND Quantity BETWEEN 1 AND 24 AND UnitPrice BETWEEN 1 AND 10"
    assert site.value(f"SELECT score {scored} WHERE Quantity = 1e6") > site.value(
        f"SELECT max(score) {scored} WHERE {rare}"
    )
    lowest, highest = site.rows("SELECT min(threshold), max(threshold) FROM models")[0]
    assert highest < 2.5 * lowest


@pytest.mark.slow
def test_scan_flags_the_gross_rows_of_a_real_shop():
    rows = pq.read_table(shared_path("data/tables/retail.parquet"))
    gross = (np.abs(rows["Quantity"].to_numpy()) > 70_000) | (rows["Description"].to_numpy() == "Adjust bad debt")
    odd = scan_table(rows).odd
    assert odd[gross].tolist() == [True] * 7 and odd.mean() < 0.005


@pytest.mark.slow
def test_few_real_flights_are_flagged(tmp_path):
    site = Site(tmp_path, **DEFAULTS | {"source": str(shared_path("data/tables/flights.parquet")), "time": "time_hour"})
    site.build()
    assert site.value("SELECT avg(is_anomaly::INT) FROM scores") < 0.005
