from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from oddlot.pipelines.config import clock
from oddlot.pipelines.config.calendar import Calendar
from support.projects import day_rows, key


@pytest.mark.parametrize("size", ["hour", "day", "week", "month"])
@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Asia/Kolkata", "America/Santiago"])
def test_every_moment_lies_in_its_partition_and_keys_lead_back(size, zone):
    calendar = Calendar(size, zone)
    for minutes in np.random.default_rng(0).integers(0, 3 * 525_600, 300).tolist():
        moment = datetime(2023, 1, 1, tzinfo=UTC) + timedelta(minutes=minutes)
        ordinal = calendar.ordinal(moment)
        assert calendar.start(ordinal) <= moment < calendar.start(ordinal + 1)
        assert list(calendar.between(calendar.key(ordinal), calendar.key(ordinal))) == [ordinal]


def test_the_hour_that_repeats_in_autumn_has_two_keys():
    calendar = Calendar("hour", "America/New_York")
    keys = [calendar.key(ordinal) for ordinal in calendar.between("2024-11-03", "2024-11-03")]
    assert keys[1:3] == ["2024-11-03-01:00", "2024-11-03-01:00-0500"]
    assert len(set(keys)) == 25
    assert calendar.key(calendar.between(keys[2], keys[2])[0]) == keys[2]


@pytest.mark.parametrize(("zone", "expected"), [("UTC", "2026-01-01"), ("Asia/Tokyo", "2026-01-02")])
def test_the_hosts_time_zone_plays_no_part(site, zone, expected):
    site.configure(timezone=zone)
    (site.folder / "landing/a.csv").write_text("id,ts,x\n1,2026-01-01T23:30Z,1\n")
    status = site.command("status", "--format", "csv", env={"TZ": "Pacific/Kiritimati"})
    assert expected in status.stdout, status.stderr


def test_times_without_a_zone_are_the_monitors(site):
    site.configure(timezone="America/Los_Angeles")
    site.land_days(1).build()
    assert site.rows("SELECT partition_key, hour(min(event_time)) FROM row_keys GROUP BY ALL") == [(key(0), 8)]


@pytest.mark.parametrize(("delay", "expected"), [("0h", ["late", "late", "open"]), ("1d", ["late", "open"])])
def test_a_live_source_that_goes_quiet_is_late_and_today_is_open(site, delay, expected):
    first = clock.now().date() - timedelta(days=10)
    site.configure(delay=delay)
    site.land_days(8, first=first).land("today.parquet", day_rows(10, first=first))
    site.build()
    assert list(site.statuses().values())[7:] == ["scored", *expected]


def test_a_source_that_ended_years_ago_has_no_trail(site):
    site.land_days(3).build()
    assert list(site.statuses()) == [key(0), key(1), key(2)]
