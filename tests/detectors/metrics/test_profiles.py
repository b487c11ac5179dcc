"""A profile is bounded, and the same however its rows are ordered and batched."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from oddlot.detectors.metrics import MetricSettings, Period, Profile, Profiler, diagnose, expect, measure
from support.metrics import failed_positions, period_of

SETTINGS = MetricSettings()


def every_type(ordinal, rows):
    rng = np.random.default_rng(ordinal)
    times = int(period_of(SETTINGS, ordinal).start.timestamp() * 1e6) + rng.integers(86_400_000_000, size=rows)
    picks = rng.integers(5, size=rows)
    table = pa.table({
        "float": pa.array([1.5, np.nan, np.inf, None, -1e308]).take(picks),
        "normal": rng.normal(size=rows).astype(np.float32),
        "big": rng.integers(2**63, 2**64, rows, np.uint64),
        "small": pa.array([0, 1, 2, -3, None], pa.int8()).take(picks),
        "decimal": pa.array([Decimal("1.10"), Decimal("2"), None, Decimal("-7.25"), Decimal(0)]).take(picks),
        "flag": pa.array([True, False, None, True, True]).take(picks),
        'a "b"=c:\n': pa.array(["", "é" * 900, None, "x y", "N1"]).take(picks),
        "view": pa.array(["a", "b", None, "c", "d"]).take(picks).dictionary_encode(),
        "id": [f"id-{number}" for number in rng.integers(10**8, 10**9, rows)],
        "moment": pa.array(times + rng.integers(10**9, size=rows), pa.timestamp("us", "UTC")),
        "day": pa.array([date(1990, 1, 1), None, date(1, 1, 1), date(9999, 1, 1), date(2000, 1, 1)]).take(picks),
        "nothing": pa.nulls(rows),
        "no text": pa.nulls(rows, pa.string()),
        "no numbers": pa.nulls(rows, pa.float64()),
        "list": pa.array([[1], None, [], [2, 3], [4]]).take(picks),
        "bytes": pa.array([b"\xff", None, b"", b"a", b"b"]).take(picks),
    })  # fmt: skip
    return table, times, rng.integers(2**64, size=rows, dtype=np.uint64)


def profile(ordinal, *batches):
    profiler = Profiler(SETTINGS, period_of(SETTINGS, ordinal))
    for batch in batches:
        profiler.add(*batch)
    return profiler.finish()


@pytest.mark.parametrize("rows", [1, 7, 20_000])
def test_any_order_and_batching_gives_the_same_bytes(rows):
    table, times, ranks = every_type(0, rows)
    parts = np.split(np.random.default_rng(1).permutation(rows), [0, rows // 9, rows // 2])
    whole = profile(0, (table, times, ranks)).dump()
    assert profile(0, *((table.take(part), times[part], ranks[part]) for part in parts)).dump() == whole
    assert Profile.load(whole).dump() == whole
    assert len(whole) < 60_000


def test_counts_and_extremes_see_rows_outside_the_sample():
    values = np.ones(50_000)
    values[-6:] = [0, -4, np.nan, 7, 8, 9]
    batch = pa.table({"x": values}), np.zeros(len(values), np.int64), np.arange(len(values), dtype=np.uint64) << 40
    column = profile(0, batch).columns["x"]
    assert (column.nulls, column.zeros, column.negatives) == (1, 1, 1)
    assert (column.minimum, column.third_lowest, column.third_highest, column.maximum) == (-4, 1, 7, 9)
    assert (column.mean, column.spread) == (1, 0)


@pytest.mark.filterwarnings("error")
def test_every_type_passes_through_all_stages():
    batches = {at: every_type(at, 200) for at in range(25)}
    table, times, ranks = batches[24]
    batches[24] = table.set_column(1, "normal", pa.nulls(200)), times, ranks
    profiles = {at: profile(at, batch) for at, batch in batches.items()}
    ranges = expect(SETTINGS, measure(SETTINGS, profiles, profiles), profiles)
    assert [at for at in ranges if failed_positions(ranges[at])] == [24]
    assert not np.isnan(ranges[24].select(["value", "expected", "low", "high"]).to_pandas().to_numpy()).any()
    # Every metric can put itself in words, whatever the column.
    everything = range(len(ranges[24]))
    found = diagnose(SETTINGS, period_of(SETTINGS, 24), profiles, ranges[24], everything, lambda: [batches[24]])
    assert sorted(position for finding in found for position in finding.failed) == list(everything)


def test_a_day_on_which_the_clocks_change_follows_the_wall_clock():
    start, end = datetime(2024, 3, 30, 23, tzinfo=UTC), datetime(2024, 3, 31, 22, tzinfo=UTC)
    profiler = Profiler(MetricSettings(timezone="Europe/Berlin"), Period(0, start, end))
    noon = int(datetime(2024, 3, 31, 10, tzinfo=UTC).timestamp() * 1e6)
    profiler.add(pa.table({"x": [1]}), np.array([noon]), np.zeros(1, np.uint64))
    assert profiler.finish().arrivals.argmax() == 12 * 12
