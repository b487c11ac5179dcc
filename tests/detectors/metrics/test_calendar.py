"""Columns that only echo the calendar are told from those that say something."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from oddlot.detectors.metrics import MetricSettings, calendar_echo
from support.metrics import findings_of, orders

ECHOES = {
    "year": lambda at: at.dt.year,
    "month": lambda at: at.dt.month,
    "month_text": lambda at: at.dt.strftime("%Y-%m"),
    "day_elsewhere": lambda at: (at - pd.Timedelta(hours=6)).dt.day,
    "weekday": lambda at: at.dt.day_name(),
    "date": lambda at: at.dt.date,
    "date_text": lambda at: at.dt.strftime("%d/%m/%Y"),
    "loaded": lambda at: at.dt.normalize() + pd.Timedelta(hours=27),
}
TIMES = pd.Series(pd.date_range("2024-02-10", periods=400, freq="2h", unit="us"))


def is_echo(values):
    return calendar_echo(pa.array(values), TIMES.to_numpy().view(np.int64), "UTC")


@pytest.mark.parametrize("name", ECHOES)
def test_an_echo_is_known(name):
    assert is_echo(ECHOES[name](TIMES))


def test_constants_and_measures_are_no_echoes():
    rng, size = np.random.default_rng(0), len(TIMES)
    others = np.full(size, 7), ["EUR"] * size, rng.integers(1, 4, size), rng.normal(size=size), np.arange(size) > 203
    assert not any(map(is_echo, others))


def test_echoes_are_quiet_at_the_turn_of_the_year_and_a_constant_that_changes_is_not():
    days = {day: orders(day, 60)[["at"]] for day in range(335, 400)}
    for day, rows in days.items():
        days[day] = rows.assign(**{name: echo(rows["at"]) for name, echo in ECHOES.items()}, rate=19 + (day == 380))
    found = findings_of(MetricSettings(time="at"), days)
    assert {day: [each.column_names for each in found[day]] for day in found} == {380: [("rate",)]}
