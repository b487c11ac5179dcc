import numpy as np
import pytest

from support.projects import day_rows, key, with_values

COUNT = 5000


def incidents(site, *last_days, **columns):
    site.land_days(6, count=COUNT, **columns)
    for day, (rows, value) in enumerate(last_days, 6):
        site.land(f"{day:03}.parquet", with_values(day_rows(day, count=COUNT, **columns), "x", rows, value))
    site.build()
    return site.rows("SELECT evidence, row_count, segment FROM incidents")


def test_one_extreme_row_is_an_incident_and_a_marginal_one_is_not(site):
    assert incidents(site, ([100, 3000], [9, 4.3])) == [("extreme", 1, None)]
    assert site.value("SELECT incident_id FROM anomalies WHERE id = 6003000") is None


def test_a_run_of_marginal_rows_is_one_incident(site):
    ((evidence, rows, _),) = incidents(site, (slice(100, 112), 4.3))
    assert (evidence, rows) == ("run", pytest.approx(12, abs=1))


def test_an_excess_of_scattered_marginal_rows_is_one_incident(site):
    ((evidence, rows, _),) = incidents(site, (slice(0, None, 110), 4.1))
    assert evidence == "excess"
    assert rows >= 46


def test_an_incident_crosses_midnight(site):
    incidents(site, (slice(-10, None), 20), (slice(0, 10), 20))
    assert site.rows("SELECT first_partition, last_partition FROM incidents") == [(key(6), key(7))]
    assert site.value("SELECT count(incident_id) FROM anomalies WHERE x = 20") == 20


def test_segments_have_their_own_incidents(site):
    site.configure(segment=["shop"])
    found = incidents(site, (slice(100, 120), 20), shop=np.array(["a", "b"] * (COUNT // 2)))
    assert sorted(found) == [("run", 10, "shop=a"), ("run", 10, "shop=b")]


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ({"direction": "up"}, [110, 150]),
        ({"min_change": 20}, [50, 150]),
        ({"direction": "down", "min_change": "20%"}, [50]),
    ],
)
def test_direction_and_minimum_change_silence_trivial_rows(site, rule, kept):
    site.configure(alert_on={"x": rule})
    incidents(site, ([1, 2, 3, 4], [50, 90, 110, 150]), x=100 + np.random.default_rng(0).normal(size=COUNT))
    assert site.column("SELECT x FROM anomalies WHERE id BETWEEN 6000001 AND 6000004 ORDER BY x") == kept
    assert "silenced" in site.value("SELECT note FROM scores WHERE row_key = '6000002' AND NOT is_anomaly")


def test_rows_that_no_condition_selects_are_still_the_ones_sampled(site):
    def references(day, cut):
        numbers = np.random.default_rng(day).integers(10**11, 10**12, 200)
        return [f"R{number}"[: 6 if cut and row % 5 == 0 else None] for row, number in enumerate(numbers)]

    for day in range(16):
        site.land(f"{day:03}.parquet", day_rows(day, ref=references(day, cut=day == 15)))
    site.build()
    (keys,) = site.column("SELECT sample_keys FROM findings WHERE kind = 'format'")
    assert [int(each) % 5 for each in keys] == [0] * 10


def test_rows_that_are_odd_in_other_ways_do_not_join_an_incident_for_being_near_it(site):
    rows = with_values(with_values(day_rows(6, count=COUNT), "x", slice(100, 160, 2), 9), "y", [111], 4.6)
    site.land_days(6, count=COUNT).land("006.parquet", with_values(rows, "x", [121], -4.6))
    site.build()
    members = dict(site.rows("SELECT id % 1000000, incident_id NOT NULL FROM anomalies WHERE id % 1000000 < 160"))
    assert (members[110], members[111], members[121]) == (True, False, False)


def test_a_silenced_direction_opens_no_incident_through_the_metrics_either(site):
    site.configure(alert_on={"x": {"direction": "up"}})
    shifts = {9: -8, 12: 8}
    for day in range(13):
        site.land(f"{day:03}.parquet", day_rows(day, x=day_rows(day)["x"].to_numpy() + 100 + shifts.get(day, 0)))
    site.build()
    assert site.column("SELECT first_partition FROM incidents") == [key(12)]


def test_the_lines_of_one_order_are_no_run(site):
    def orders(day):
        return day_rows(day, count=COUNT)["ts"].take(np.arange(COUNT) // 20 * 20)

    for day in range(7):
        rows = day_rows(day, count=COUNT, ts=orders(day))
        site.land(f"{day:03}.parquet", with_values(rows, "x", slice(100, 114), 4.3) if day == 6 else rows)
    site.build()
    assert site.value("SELECT count(*) FROM anomalies WHERE x = 4.3") == 14
    assert site.rows("SELECT reason FROM incidents") == []
