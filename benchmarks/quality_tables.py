"""Incidents on real tables: noisy days, and planted faults caught, by the rules of ../shared/quality/tables.py.

    python benchmarks/quality_tables.py [--judge oddlot|metrics] [--faults standard|other] [--seeds 0,1,2,3]
    python benchmarks/quality_tables.py --quiet

The judge `oddlot` runs the whole product. `metrics` runs the metrics alone and in process, which takes seconds; it
counts a finding as an incident unless the day before had one of the same kind or column. `--faults other` plants
further kinds of fault. `--quiet` prints the share of noisy partitions of other real tables, for the metrics alone.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "tests"), str(ROOT.parent / "shared" / "quality")]

import tables  # noqa: E402

from oddlot.detectors.metrics import MetricSettings  # noqa: E402
from support.metrics import findings_of, ordinal_of, profile_of, split  # noqa: E402


def opening(findings):
    """The findings that do not continue one of the partition before."""
    for at, found in findings.items():
        for finding in found:
            same = (
                set(earlier.column_names) & set(finding.column_names) or earlier.kind == finding.kind == "volume"
                for earlier in findings.get(at - 1, ())
            )
            if not any(same):
                yield at, finding


class MetricsJudge:
    """Keeps the profiles of days that it has seen, as most of them are the same in every trial."""

    def __init__(self, verbose=False):
        self.verbose, self.profiles = verbose, {}

    def __call__(self, days, time):
        settings = MetricSettings(time=time)
        names = {ordinal_of(settings, day): day for day in days}
        partitions, profiles = {at: days[day] for at, day in names.items()}, {}
        for at in range(min(names), max(names) + 1):
            rows = partitions.get(at)
            if (at, id(rows)) not in self.profiles:
                self.profiles[at, id(rows)] = rows, profile_of(settings, at, rows)
            profiles[at] = self.profiles[at, id(rows)][1]
        lines = []
        for at, finding in opening(findings_of(settings, partitions, profiles)):
            of_rows = finding.kind in ("volume", "duplicates")
            lines.append((names.get(at), [tables.ROWS] if of_rows else finding.column_names[:3], finding.segment))
            if self.verbose:
                print(names.get(at), finding.severity, finding.kind, finding.reason)
        return pd.DataFrame(lines, columns=["day", "columns", "segment"])


def changing(kind, share, how):
    """A fault that changes a share of one column's values."""

    def fault(day):
        day.pick(getattr(day.table, kind))
        day.change(day.some(share), how)

    return fault


def first_hours_lost(day):
    day.rows = day.rows.iloc[round(len(day.rows) * (0.12 if day.subtle else 0.4)) :]


def middle_lost(day):
    position = np.arange(len(day.rows)) / len(day.rows)
    day.rows = day.rows[(position < 0.35) | (position > (0.5 if day.subtle else 0.75))]


def random_rows_lost(day):
    day.rows = day.rows.sample(frac=0.6 if day.subtle else 0.2, random_state=day.random)


def offset_added(day):
    amount = day.usual[day.pick(day.table.numbers)].std() * (1 if day.subtle else 5)
    day.change(np.ones(len(day.rows), bool), lambda values: values + amount)


def columns_swapped(day):
    first, second = day.random.choice(day.table.numbers, 2, replace=False)
    day.column, rows = str(first), day.some(1)
    one, other = day.rows[first].astype(float), day.rows[second].astype(float)
    day.rows[first], day.rows[second] = one.mask(rows, other), other.mask(rows, one)


OTHER_FAULTS = [first_hours_lost, middle_lost, random_rows_lost, offset_added, columns_swapped]
for name, arguments in {
    "truncated": ("codes", 0.4, lambda values: values.str[:3]),
    "trailing_space": ("categories", 0.3, lambda values: values + " "),
    "blank": ("categories", 0.15, lambda values: ""),
    "sign_flipped": ("numbers", 0.3, lambda values: -values),
    "sentinel": ("numbers", 0.1, lambda values: -999),
    "stuck": ("numbers", 1, lambda values: values.dropna().iloc[0]),
    "rounded": ("numbers", 1, lambda values: values.round(-1)),
}.items():
    OTHER_FAULTS.append(changing(*arguments))
    OTHER_FAULTS[-1].__name__ = name


def other_tables():
    data = tables.DATA.parent
    water = pd.read_csv(data / "gecco" / "water.csv.gz", parse_dates=["Time"])
    yield "gecco by day", water, MetricSettings(time="Time", ignored=("EVENT",))
    yield "gecco by hour", water, MetricSettings("hour", time="Time", ignored=("EVENT",))
    for name, table in tables.TABLES.items():
        rows = pd.read_parquet(tables.DATA / f"{name}.parquet")
        yield f"{name} by week", rows, MetricSettings("week", time=table.time)
        yield f"{name}, 30 rows a day", rows.sample(30 * 365, random_state=0), MetricSettings(time=table.time)
    for name in ("nyc_taxi", "ambient_temperature_system_failure", "machine_temperature_system_failure"):
        rows = pd.read_csv(data / "nab" / "realKnownCause" / f"{name}.csv", parse_dates=["timestamp"])
        yield name, rows, MetricSettings(time="timestamp")


def report_quiet(verbose):
    for name, rows, settings in other_tables():
        partitions = split(settings, rows)
        found = list(opening(findings_of(settings, partitions)))
        print(f"{name}: {len({at for at, _ in found} & set(partitions)) / len(partitions):.1%} of {len(partitions)}")
        for at, finding in found if verbose else ():
            print("   ", at - min(partitions), finding.kind, finding.reason)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--judge", choices=["oddlot", "metrics"], default="oddlot")
    parser.add_argument("--faults", choices=["standard", "other"], default="standard")
    parser.add_argument("--seeds", default="0,1,2,3")
    parser.add_argument("--tables", default=",".join(tables.TABLES))
    parser.add_argument("--quiet", action="store_true")
    parser.add_argument("--verbose", action="store_true", help="print each finding of the metrics")
    options = parser.parse_args()
    if options.quiet:
        report_quiet(options.verbose)
    else:
        names = options.tables.split(",")
        tables.report(
            {name: (pd.read_parquet(tables.DATA / f"{name}.parquet"), tables.TABLES[name]) for name in names},
            tables.oddlot if options.judge == "oddlot" else MetricsJudge(options.verbose),
            [int(seed) for seed in options.seeds.split(",")],
            tables.FAULTS if options.faults == "standard" else OTHER_FAULTS,
        )
