"""Real events in public tables are found, and little else."""

import pandas as pd
import pytest

from oddlot.detectors.metrics import MetricSettings
from support.metrics import findings_of, ordinal_of, period_of, split
from support.shared import shared_path

pytestmark = pytest.mark.slow


def days_of(name, settings):
    return split(settings, pd.read_parquet(shared_path(f"data/tables/{name}.parquet")))


def by_date(settings, findings):
    return {str(period_of(settings, at).start.date()): found for at, found in findings.items()}


def test_flights_has_its_blizzard_and_a_carrier_in_kilometres_but_no_calendar_column():
    settings = MetricSettings(time="time_hour")
    last = ordinal_of(settings, "2013-03-05")
    days = {at: rows for at, rows in days_of("flights", settings).items() if at <= last}
    days[last].loc[days[last].carrier == "DL", "distance"] = (days[last].distance * 1.609).astype(int)
    found = by_date(settings, findings_of(settings, days))
    assert [each.kind for each in found["2013-02-08"]] == ["nulls"]
    assert not {"year", "month", "day"} & {name for day in found.values() for each in day for name in each.column_names}
    (finding,) = found["2013-03-05"]
    assert (finding.column_names[0], finding.segment) == ("distance", "carrier=DL")
    assert finding.reason.startswith("distance is 1.6 times its usual level where carrier is DL")


def test_retail_has_its_three_bad_days_and_no_closed_saturday():
    settings = MetricSettings(time="InvoiceDate")
    days = days_of("retail", settings)
    findings = findings_of(settings, days)
    assert {"2011-01-18", "2011-08-12", "2011-12-09"} <= set(by_date(settings, findings))
    assert not [at for at in findings if period_of(settings, at).start.weekday() == 5]
    for at, found in findings.items():
        recent = {country for day in range(at - 90, at) if day in days for country in days[day].Country.unique()}
        assert not [country for each in found for country in recent if f"'{country}'" in each.reason]
