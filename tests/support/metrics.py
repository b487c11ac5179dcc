"""The four stages of the metrics over data frames, one for each partition, with no storage between them."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from oddlot.detectors.metrics import Period, Profiler, diagnose, expect, measure

LENGTHS = {"hour": timedelta(hours=1), "day": timedelta(days=1), "week": timedelta(weeks=1)}
MONDAY = datetime(2001, 1, 1, tzinfo=UTC)


def period_of(settings, ordinal):
    if settings.partition == "month":
        start, end = (MONDAY.replace(MONDAY.year + at // 12, at % 12 + 1) for at in (ordinal, ordinal + 1))
        return Period(ordinal, start, end)
    length = LENGTHS[settings.partition]
    return Period(ordinal, MONDAY + ordinal * length, MONDAY + (ordinal + 1) * length)


def ordinal_of(settings, moment):
    return (pd.Timestamp(moment, tz=UTC) - MONDAY) // LENGTHS[settings.partition]


def split(settings, rows):
    times = rows[settings.time]
    if settings.partition == "month":
        ordinals = 12 * (times.dt.year - MONDAY.year) + times.dt.month - 1
    else:
        ordinals = (times - MONDAY.replace(tzinfo=None)) // LENGTHS[settings.partition]
    return {int(ordinal): part.reset_index(drop=True) for ordinal, part in rows.groupby(ordinals)}


def batch_of(settings, rows):
    """A partition as a Profiler takes it, and the number of its rows that repeat another."""
    hashes = pd.util.hash_pandas_object(rows, index=False)
    repeats = hashes.groupby(hashes).cumcount().to_numpy(np.uint64)
    ranks = pd.util.hash_array(hashes.to_numpy() + repeats)
    times = rows[settings.time].to_numpy("datetime64[us]").view(np.int64)
    return (pa.Table.from_pandas(rows, preserve_index=False), times, ranks), int(np.count_nonzero(repeats))


def profile_of(settings, ordinal, rows, **counts):
    profiler, duplicates = Profiler(settings, period_of(settings, ordinal)), 0
    if rows is not None:
        batch, duplicates = batch_of(settings, rows)
        profiler.add(*batch)
    return profiler.finish(duplicates, **counts)


def profiles_of(settings, partitions):
    return {at: profile_of(settings, at, partitions.get(at)) for at in range(min(partitions), max(partitions) + 1)}


def failed_positions(ranges):
    value, low, high = (ranges[name].to_numpy() for name in ("value", "low", "high"))
    return np.flatnonzero(~((low <= value) & (value <= high))).tolist()


def findings_of(settings, partitions, profiles=None):
    """The findings of each partition that has any."""
    profiles = profiles or profiles_of(settings, partitions)
    findings = {}
    for at, ranges in expect(settings, measure(settings, profiles, profiles), profiles).items():
        if failed := failed_positions(ranges):
            batches = [batch_of(settings, partitions[at])[0]] if at in partitions else []
            findings[at] = diagnose(settings, period_of(settings, at), profiles, ranges, failed, batches.__iter__)
    return findings


def orders(ordinal, rows=300, seed=0, length=LENGTHS["day"]):
    """A healthy partition. The shop decides the country, and the weight largely decides the postage."""
    rng = np.random.default_rng([seed, ordinal])
    seconds = np.sort(rng.integers(int(length.total_seconds()), size=rows))
    shop, weight = rng.integers(12, size=rows), rng.uniform(1, 30, rows)
    return pd.DataFrame({
        "at": pd.Timestamp(MONDAY.replace(tzinfo=None) + ordinal * length) + pd.to_timedelta(seconds, "s"),
        "id": ordinal * 100_000 + np.arange(rows),
        "code": [f"AB-{number}" for number in rng.integers(10**7, 10**8, rows)],
        "shop": np.array(list("abcdefghijkl"))[shop],
        "country": np.array(["DE", "FR", "NL", "SE"])[shop % 4],
        "channel": rng.choice(["web", "app", "phone"], rows, p=[0.6, 0.25, 0.15]),
        "amount": rng.normal(100, 5, rows),
        "weight": weight,
        "postage": 2 * weight + rng.normal(10, 1, rows),
    })  # fmt: skip
