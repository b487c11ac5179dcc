"""Traits of healthy warehouse tables make no findings, and do not hide the faults that look like them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from oddlot.detectors.metrics import MetricSettings, expect, measure
from support.metrics import findings_of, orders, profiles_of, split

SETTINGS, DAYS = MetricSettings(time="at"), 60
LAST = DAYS - 1


def table(rows=200, **columns):
    """Each column is made from a generator, the day and the number of rows."""
    days = {}
    for day in range(DAYS):
        rng = np.random.default_rng([1, day])
        days[day] = orders(day, rows)[["at"]].assign(**{name: make(rng, day, rows) for name, make in columns.items()})
    return days


def reasons(days, since=0):
    found = findings_of(SETTINGS, days)
    return [(day, finding.reason) for day in found for finding in found[day] if day >= since]


def by_customer(rng, day, rows):
    levels = np.random.default_rng(0).lognormal(3, 1, 300)
    return levels[rng.choice(300, rows, p=rng.dirichlet(np.full(300, 0.3)))] * rng.lognormal(0, 0.5, rows)


def test_a_column_that_is_nearly_always_zero_is_quiet():
    assert reasons(table(35, babies=lambda rng, day, rows: rng.binomial(1, 0.03, rows)), since=14) == []


def test_large_customers_do_not_move_a_skewed_column_but_other_units_do():
    days = table(600, amount=by_customer)
    days[LAST]["amount"] *= 3
    ((day, reason),) = reasons(days)
    assert day == LAST
    assert "times its usual level" in reason


def test_a_small_factor_is_found_under_a_long_tail():
    days = table(2000, amount=lambda rng, day, rows: rng.lognormal(3, 1.5, rows))
    days[LAST]["amount"] *= 1.8
    assert [day for day, _ in reasons(days)] == [LAST]


def test_campaigns_that_come_and_go_become_normal_but_a_lost_channel_does_not():
    days = table(
        campaign=lambda rng, day, rows: [f"c{day // 8 + each}" for each in rng.integers(4, size=rows)],
        channel=lambda rng, day, rows: rng.choice(["web", "app", "phone"], rows),
    )
    days[LAST] = days[LAST][days[LAST].channel != "phone"]
    ((day, reason),) = reasons(days, since=28)
    assert day == LAST
    assert reason.startswith("there are no rows where channel is phone")


def test_the_large_order_of_an_occasional_country_is_quiet():
    def countries(rng, day, rows):
        guests = int(rng.integers(10, 110))
        return [rng.choice(["NO", "ES", "PT", "FI", "CY", "AT"])] * guests + list(
            rng.choice(["DE", "FR"], rows - guests)
        )

    assert reasons(table(country=countries), since=28) == []


def test_a_week_of_holidays_does_not_lower_the_rows_expected_after_it():
    days = {day: orders(day, 200)[["at"]] for day in range(DAYS) if not LAST - 5 <= day < LAST}
    ranges = expect(SETTINGS, measure(SETTINGS, profiles_of(SETTINGS, days), range(DAYS)), [LAST])[LAST].to_pandas()
    assert ranges.set_index("metric").expected["row_count"] == pytest.approx(200)


def test_slow_rows_are_called_high_and_not_new():
    days = table(1400, latency=lambda rng, day, rows: rng.lognormal(5, 0.3, rows).astype(int))
    days[LAST].loc[:59, "latency"] *= 12
    (finding,) = findings_of(SETTINGS, days)[LAST]
    assert finding.reason.startswith("latency is above ")
    selected = finding.mask(pa.table(days[LAST]))
    assert selected[:60].all()
    assert selected.sum() < 66


def test_an_extreme_row_in_a_day_cut_short_is_a_cause_of_its_own():
    days = table(600, quantity=lambda rng, day, rows: rng.pareto(1, rows))
    days[LAST] = days[LAST][:300].copy()
    days[LAST].loc[0, "quantity"] = 1e6
    assert sorted(finding.kind for finding in findings_of(SETTINGS, days)[LAST]) == ["values", "volume"]


def test_months_of_any_length_are_quiet_until_one_is_half_loaded():
    settings = MetricSettings("month", time="at")
    months = split(settings, pd.concat([orders(day, 20)[["at", "channel", "amount"]] for day in range(546)]))
    months[17] = months[17][:300]
    found = findings_of(settings, months)
    assert {at: [finding.kind for finding in each] for at, each in found.items()} == {17: ["volume"]}
