"""Ranges follow the table's own patterns, are not widened by faults, and rest only on a bounded past."""

import numpy as np
import pandas as pd
import pytest

from oddlot.detectors.metrics import Measurements, MetricSettings, expect, measure, measurement_reach, profile_reach
from support.metrics import LENGTHS, findings_of, orders, period_of, profiles_of

SETTINGS = MetricSettings(time="at")


def amounts(day, rows=100, level=100, spread=5):
    table = orders(day, rows)[["at", "amount"]]
    return table.assign(amount=level + (table.amount - 100) * spread / 5)


def kinds(partitions, settings=SETTINGS):
    return {at: [finding.kind for finding in found] for at, found in findings_of(settings, partitions).items()}


def test_a_wednesday_as_quiet_as_a_weekend_is_a_volume_finding():
    days = {day: amounts(day, 1000 if day % 7 < 5 else 100) for day in range(50)}
    assert kinds(days | {37: amounts(37, 111)}) == {37: ["volume"]}


def test_an_empty_day_fails_unless_the_table_is_closed_on_it():
    days = {day: amounts(day, 200) for day in range(50) if day % 7 != 5 and day not in (38, 44)}
    assert kinds(days) == {38: ["volume"], 44: ["volume"]}


def test_the_first_of_the_month_is_normal_by_the_fourth():
    firsts = [day for day in range(155) if period_of(SETTINGS, day).start.day == 1]
    days = {day: amounts(day, 300, 245, 30) if day in firsts else amounts(day, 60, 33, 4) for day in range(10, 155)}
    assert set(kinds(days)) == set(firsts[1:3])


def test_earlier_faults_do_not_hide_a_later_one():
    days = {day: amounts(day) for day in range(70)}
    high, spikes, bursts = (40, 45, 52, 66), (42, 49, 58), (43, 55, 61)
    days |= {day: amounts(day, level=125) for day in high} | {day: amounts(day, 400) for day in spikes}
    for day in bursts:
        days[day].loc[:9, "amount"] += 60
    found = findings_of(SETTINGS, days)
    assert set(found) == {*high, *spikes, *bursts}
    assert all("its usual level" in found[day][0].reason for day in high)


@pytest.mark.parametrize("seed", range(3))
def test_a_few_lasting_nulls_fail_at_most_on_one_run_of_days(seed):
    days, rng = {day: amounts(day, 600) for day in range(60)}, np.random.default_rng(seed)
    for day in range(30, 60):
        days[day].loc[: (rng.poisson(3) if seed else 3) - 1, "amount"] = np.nan
    failed = sorted(kinds(days))
    assert all(np.diff(failed) == 1)


def test_a_lasting_shift_fails_on_one_run_and_the_end_of_a_short_one_does_not_fail():
    days = {day: amounts(day, level=130 if day >= 60 or 30 <= day < 35 else 100) for day in range(100)}
    assert sorted(kinds(days)) == [30, 31, 32, 33, 60, 61, 62, 63]


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.assign(weight=rows.weight * 10),
        lambda rows: rows.assign(amount=rows.amount.mask(rows.channel == "app", rows.amount * 3)),
        lambda rows: rows.assign(country=rows.country.replace("DE", "Germany"), code="v2_" + rows.code),
        lambda rows: rows[rows.channel != "web"],
    ],
)
def test_a_lasting_change_does_not_flicker(change):
    failed = sorted(kinds({day: change(orders(day)) if day >= 24 else orders(day) for day in range(60)}))
    assert failed == list(range(24, 24 + len(failed)))
    assert 1 <= len(failed) <= 7


def test_a_trend_is_followed_and_a_step_back_from_it_fails():
    days = {day: amounts(day, round(200 * 1.02**day), level=100 + 3 * day) for day in range(60)}
    assert kinds(days | {50: amounts(50, 540, level=100 + 3 * 42)}) == {50: ["distribution"]}


def test_what_never_varies_has_a_tight_range():
    days = {day: amounts(day, 1440).assign(version=3) for day in range(40)}
    days[30] = amounts(30, 1300).assign(version=3)
    days[35].loc[:19, "version"] = 4
    assert kinds(days) == {30: ["volume"], 35: ["values"]}


@pytest.mark.parametrize("rows", [5, 30, 300])
def test_a_healthy_table_is_quiet_from_its_first_day(rows):
    rng = np.random.default_rng(rows)
    assert kinds({day: orders(day, 1 + rng.poisson(rows)) for day in range(60)}) == {}


def test_a_week_of_history_is_enough():
    assert kinds({day: amounts(day, level=1000 if day == 7 else 100) for day in range(8)}) == {7: ["distribution"]}


def test_hours_follow_the_day_and_the_week():
    def size(hour):
        return (120 if 8 <= hour % 24 < 20 else 12) // (1 if hour % 168 < 120 else 4)

    sizes = {hour: size(hour) for hour in range(24 * 24)} | {23 * 24 + 12: 12}
    hours = {hour: orders(hour, rows, length=LENGTHS["hour"])[["at"]] for hour, rows in sizes.items()}
    found = kinds(hours, MetricSettings("hour", time="at"))
    assert {hour: kind for hour, kind in found.items() if hour >= 168} == {23 * 24 + 12: ["volume"]}


def test_tolerance_widens_ranges():
    days = {day: amounts(day, level=108 if day == 20 else 100) for day in range(21)}
    assert list(kinds(days)) == [20]
    assert kinds(days, MetricSettings(time="at", tolerance=4)) == {}


def test_a_partition_alone_with_just_its_reach_equals_the_whole_history():
    days = {day: orders(day, 60).assign(stamp=pd.Timestamp(0)) for day in range(190) if day % 7 != 6}
    profiles = {day: each for day, each in profiles_of(SETTINGS, days).items() if not 100 <= day < 110}
    measured = measure(SETTINGS, profiles, profiles)
    ranges = expect(SETTINGS, measured, profiles)
    for day in (0, 9, 20, 110, 181, 185):
        window = {at: each for at, each in profiles.items() if 0 <= day - at <= profile_reach(SETTINGS)}
        assert measure(SETTINGS, window, [day])[day].dump() == measured[day].dump()
        near = [at for at in measured if 0 <= day - at <= measurement_reach(SETTINGS)]
        assert expect(SETTINGS, {at: Measurements.load(measured[at].dump()) for at in near}, [day])[day] == ranges[day]
