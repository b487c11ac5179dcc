"""Incidents through the whole pipeline, with only `source` and `time` set unless a case says otherwise."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from support.projects import SETTINGS, Site, day_rows, key, with_values
from support.shared import shared_path

pytestmark = pytest.mark.slow
NO_SETTINGS = dict.fromkeys(SETTINGS.keys() - {"source", "time"})


def incidents(site, where="true"):
    query = f"SELECT first_partition, kind, column_names, segment FROM incidents WHERE {where} ORDER BY started_at"
    return site.rows(query)


def built(folder, days, **settings):
    site = Site(folder, **(NO_SETTINGS | settings))
    site.land("all.parquet", pa.concat_tables(days, promote_options="permissive"))
    site.build()
    return site


def amounts(day, count, level, spread):
    amount = np.random.default_rng([day, 1]).normal(level, spread, count)
    return day_rows(day, count=count, x=None, y=None, id=None, amount=amount)


def test_flights_has_its_blizzard_and_a_change_of_units_and_little_else(tmp_path):
    flights = pq.read_table(shared_path("data/tables/flights.parquet"), filters=pc.field("month") <= 4)
    spoiled = pc.and_(pc.equal(flights["carrier"], "DL"), pc.equal(pc.day_of_year(flights["time_hour"]), 92))
    distance = flights["distance"].to_numpy()
    site = built(
        tmp_path, [with_values(flights, "distance", spoiled.to_numpy(), distance[spoiled] * 1.609)], time="time_hour"
    )
    assert incidents(site, "first_partition = '2013-02-08'")
    assert incidents(site, "list_has_any(column_names, ['month', 'day', 'year'])") == []
    ((_, _, columns, segment),) = incidents(site, "first_partition = '2013-04-02'")
    assert (columns[0], segment) == ("distance", "carrier=DL")
    assert site.value("SELECT count(DISTINCT first_partition) FROM incidents") <= 6
    assert site.value("SELECT count(*) FROM parameters WHERE feature IN ('month', 'day', 'year')") == 0


def test_retail_has_its_three_bad_days_and_none_for_closed_days_or_known_countries(tmp_path):
    site = built(tmp_path, [pq.read_table(shared_path("data/tables/retail.parquet"))], time="InvoiceDate")
    days = {day for day, *_ in incidents(site, "first_partition > '2011-01-11'")}
    assert {"2011-01-18", "2011-08-12", "2011-12-09"} <= days
    assert not [day for day in days if date.fromisoformat(day).weekday() == 5]
    for day, reason in site.rows("SELECT first_partition, reason FROM incidents WHERE column_names[1] = 'Country'"):
        recent = f"InvoiceDate::DATE BETWEEN DATE '{day}' - 90 AND DATE '{day}' - 1"
        assert not [name for name in site.column(f"SELECT DISTINCT Country FROM raw WHERE {recent}") if name in reason]


def test_a_weekend_sized_wednesday_is_a_volume_incident_on_that_day_alone(tmp_path):
    counts = {day: 100 if day % 7 >= 5 else 1000 for day in range(56)} | {44: 111}
    site = built(tmp_path, [day_rows(day, count=count) for day, count in counts.items()])
    assert site.rows("SELECT first_partition, last_partition, kind FROM incidents") == [(key(44), key(44), "volume")]
    low, high = site.rows(f"SELECT low, high FROM metrics WHERE metric = 'row_count' AND partition_key = '{key(44)}'")[
        0
    ]
    assert 500 < low < 1000 < high < 2000


@pytest.mark.parametrize("settings", [{}, {"context": ["day"], "train": 93}])
def test_the_first_of_the_month_is_learned_by_the_fourth(tmp_path, settings):
    firsts = {day for day in range(160) if key(day).endswith("-01")}
    days = [amounts(day, 300, 245, 30) if day in firsts else amounts(day, 60, 33, 5) for day in range(160)]
    site = built(tmp_path, days, **settings)
    assert incidents(site, "last_partition >= '2024-04-01'") == []
    if settings:
        assert site.value("SELECT anomalies FROM partitions WHERE partition_key = '2024-06-01'") < 15


def test_earlier_incidents_do_not_hide_a_later_one(tmp_path):
    high, spikes, bursts = (40, 45, 52, 66), (42, 55, 61), (48, 58, 63)
    days = [amounts(day, 400 if day in spikes else 100, 125 if day in high else 100, 5) for day in range(70)]
    for day in bursts:
        days[day] = with_values(days[day], "amount", slice(40, 48), 900)
    opened = {day for day, *_ in incidents(built(tmp_path, days))}
    assert opened == {key(day) for day in (*high, *spikes, *bursts)}


def test_a_few_lasting_nulls_are_at_most_one_incident(tmp_path):
    days = [day_rows(day, count=600) for day in range(70)]
    days[40:] = [with_values(rows, "x", [7, 200, 411], np.nan) for rows in days[40:]]
    assert len(incidents(built(tmp_path, days))) <= 1


def test_a_lasting_shift_is_one_incident_and_then_normal(tmp_path):
    site = built(tmp_path, [amounts(day, 300, 160 if day >= 45 else 100, 5) for day in range(130)])
    assert incidents(site) == [(key(45), "distribution", ["amount"], None)]
    assert site.value("SELECT last_partition FROM incidents") < key(95)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda rows: rows.rename_columns({"y": "z"}), {"y", "z"}),
        (lambda rows: rows.rename_columns({"ref": "reference"}), {"ref", "reference"}),
        (lambda rows: rows.append_column("extra", rows["x"]), {"extra"}),
        (lambda rows: rows.drop_columns("y"), {"y"}),
        (lambda rows: rows.drop_columns("ref"), {"ref"}),
    ],
)
def test_a_change_of_columns_is_one_schema_incident(tmp_path, change, named):
    site = Site(tmp_path, **NO_SETTINGS)
    for day in range(75):
        rows = day_rows(day, count=100, ref=[f"R{day}-{row}" for row in range(100)])
        site.land(f"{day:03}.parquet", change(rows) if day >= 40 else rows)
    site.build()
    ((day, kind, columns, _),) = incidents(site)
    assert (day, kind, set(columns)) == (key(40), "schema", named)
    assert site.statuses()[key(74)] == "scored"


def test_a_keyed_day_delivered_twice_and_mass_rejects_are_one_incident_each(tmp_path):
    site = Site(tmp_path, **(NO_SETTINGS | {"key": "id"}))
    for day in range(42):
        rows = day_rows(day)
        if day == 39:
            times = rows["ts"].cast(pa.string()).to_pylist()
            rows = rows.set_column(1, "ts", pa.array([time if at % 2 else "soon" for at, time in enumerate(times)]))
        site.land(f"{day:03}.csv", pa.concat_tables([rows, rows]) if day == 36 else rows)
    site.build()
    assert [each[:2] for each in incidents(site)] == [(key(36), "duplicates"), (key(39), "rejects")]


def test_a_missing_day_and_a_feed_that_stopped_are_incidents(tmp_path):
    first = date(2025, 6, 12) - timedelta(days=45)
    site = built(tmp_path, [day_rows(day, first=first) for day in range(44) if day != 39])
    assert [each[:2] for each in incidents(site)] == [(key(39, first), "volume"), (key(44, first), "freshness")]


def test_a_dead_feed_stays_one_incident_and_fails_every_run_until_rows_come(tmp_path, monkeypatch):
    site = Site(tmp_path, **NO_SETTINGS).land_days(20)
    for today in (22, 32, 33):
        monkeypatch.setenv("ODDLOT_NOW", key(today))
        (incident,) = site.build().incidents
        assert (incident.kind, incident.first_partition, incident.last_partition) == (
            "freshness",
            key(20),
            key(today - 1),
        )
    monkeypatch.setenv("ODDLOT_NOW", key(45))
    site.land_days(range(33, 45)).build()
    assert site.rows("SELECT incident_id, kind FROM incidents") == [(incident.incident_id, "volume")]


def test_incidents_are_the_same_day_by_day_as_all_at_once(tmp_path):
    days = [day_rows(day, shop=np.array(["a", "b", "c", "d"] * 50)) for day in range(22)]
    days[12], days[15] = days[12].slice(0, 60), with_values(days[15], "x", slice(0, None, 4), np.nan)
    days[18:20] = [with_values(rows, "y", slice(20, 26), 40) for rows in days[18:20]]
    daily, at_once = Site(tmp_path / "daily"), Site(tmp_path / "at_once")
    for day, rows in enumerate(days):
        daily.land(f"{day:03}.parquet", rows)
        at_once.land(f"{day:03}.parquet", rows.take(np.random.default_rng(day).permutation(len(rows))))
        if day >= 10:
            daily.build()
    at_once.build()
    assert [day for day, *_ in incidents(daily)] == [key(12), key(15), key(18)]
    for query in ("FROM incidents", "FROM findings", "FROM metrics"):
        assert daily.rows(f"{query} ORDER BY ALL") == at_once.rows(f"{query} ORDER BY ALL")
