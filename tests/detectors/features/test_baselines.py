from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pytest

from oddlot.detectors import Gaussian
from oddlot.detectors.errors import SettingError
from support.stages import fit_in_parts
from support.streams import timed


def test_large_segments_match_a_fit_of_each_alone():
    rng = np.random.default_rng(0)
    shop = rng.integers(3, size=30_000)
    values = rng.normal(np.array([5, 500, 5e6])[shop], np.array([0.1, 30, 1e5])[shop])
    table = pa.table({"shop": shop, "sales": values})
    model = Gaussian(segment="shop").fit(table)
    z = model.encoder.points(table).z[:, 0]
    for number, stored in enumerate(model.parameters().to_pylist()[1:]):
        own = values[shop == number]
        np.testing.assert_allclose(z[shop == number], (own - own.mean()) / own.std(), atol=0.02)
        assert (stored["segment"], stored["count"]) == (str(number), len(own))
        assert (stored["mean"], stored["variance"]) == pytest.approx((own.mean(), own.var()))


def test_tiny_new_and_missing_segments_lean_on_the_overall_baseline():
    rng = np.random.default_rng(0)
    shops = [*rng.choice(list("abcdefgh"), 4000), "tiny", "tiny"]
    model = Gaussian(segment="shop").fit({"shop": shops, "sales": [*rng.normal(100, 10, 4000), 110, 110.01]})
    rows = {"shop": ["tiny", "new", None] * 2, "sales": [90, 90, 90, 200, 200, 200]}
    assert model.predict(rows).tolist() == [False] * 3 + [True] * 3


def test_ten_thousand_segments_merge_and_hold_the_false_alert_rate():
    rng = np.random.default_rng(0)
    levels = rng.normal(0, 100, 10_000)

    def table(rows, shift=0):
        shop = rng.integers(10_000, size=rows)
        return pa.table({"shop": shop, "sales": rng.normal(levels[shop] + shift, 1)})

    detector, train, rows = Gaussian(segment="shop", trim=True), table(120_000), table(20_000)
    model = fit_in_parts(detector, train, count=5)
    np.testing.assert_allclose(model.score(rows), detector.fit(train).score(rows), rtol=1e-6)
    assert model.predict(rows).mean() < 0.003 and model.predict(table(2000, shift=8)).mean() > 0.99


def test_trimming_spares_a_small_large_valued_segment_but_not_an_outlier_within_one():
    rng = np.random.default_rng(0)
    sales = np.r_[rng.normal(10, 1, 3000), rng.normal(9000, 50, 40), 9000]
    model = Gaussian(segment="shop", trim=True).fit({"shop": ["a"] * 3000 + ["b"] * 40 + ["a"], "sales": sales})
    assert model.parameters()["count"].to_pylist() == [3040, 3000, 40]


def test_context_is_read_in_the_given_time_zone():
    minutes = np.arange(0, 20 * 1440, 10)
    load = np.where(minutes // 60 % 24 == 0, 90, 10) + np.random.default_rng(0).normal(size=len(minutes))
    model = Gaussian(context=["hour", "weekday"], time="at", timezone="Asia/Tokyo").fit(timed(minutes, load=load))
    rows = timed([5, 65], load=[10.0, 10.0])
    assert model.predict(rows).tolist() == [True, False]
    assert model.explain(rows)[0].endswith("for hour 9, Monday")


@pytest.mark.parametrize("stamp", [date, lambda *day: datetime(*day, tzinfo=UTC)])
def test_month_context_works_on_rows_dated_the_first(stamp):
    days = [stamp(year, month, 1) for year in range(2010, 2020) for month in range(1, 13)]
    sales = np.random.default_rng(0).normal([300 if day.month == 12 else 100 for day in days], 5)
    model = Gaussian(context="month", time="day").fit({"day": days, "sales": sales})
    assert model.predict({"day": [stamp(2020, 12, 1), stamp(2020, 6, 1)], "sales": [300, 300]}).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"context": "hours", "time": "at"}, "Did you mean 'hour'"),
        ({"context": "hour"}, "needs `time`"),
        ({"timezone": "Mars"}, "not a time zone"),
    ],
)
def test_bad_context_is_refused(settings, message):
    with pytest.raises(SettingError, match=message):
        Gaussian(**settings)
