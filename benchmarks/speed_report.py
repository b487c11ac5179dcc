"""Times the report on a generated project: the first page, and the refresh after one more day has been scored.

    python benchmarks/speed_report.py [--days 75] [--rows 250000] [--detector gaussian] [--folder FOLDER]

Rows have 10 features, and one in a thousand is odd and labelled. The first 35 days only train and tune.
Every 25th day, a quarter of one column is missing.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.planning.view import view_monitor
from oddlot.pipelines.report.page import _environment
from oddlot.pipelines.report.writing import write_report
from support.projects import FIRST_DAY, Site, day_rows

FEATURES = 10
TICKS = 3
FAULT_EVERY = 25


def land(site, day, rows):
    rng = np.random.default_rng(day)
    values, odd = rng.normal(size=(FEATURES, rows)), rng.random(rows) < 0.001
    values[rng.integers(FEATURES, size=odd.sum()), np.flatnonzero(odd)] += 8
    if day % FAULT_EVERY == FAULT_EVERY - 1:
        values[day % FEATURES, ::4] = np.nan
    features = {f"f{number}": column for number, column in enumerate(values)}
    first = FIRST_DAY.replace(year=2010)
    site.land(f"{day:05}.parquet", day_rows(day, rows, first=first, x=None, y=None, label=odd, **features))


def timed_refresh(site):
    """As at the end of a run, which has its ledger loaded already."""
    project = open_project(site.config)
    view = view_monitor(project, "m")
    # Each run is a new process, which compiles the templates.
    _environment.cache_clear()
    wall, cpu = time.perf_counter(), time.process_time()
    page = write_report(project, at_hand=view)
    seconds = f"{time.perf_counter() - wall:.2f} s ({time.process_time() - cpu:.2f} s of CPU)"
    return f"{seconds}, {page.stat().st_size / 1e6:.1f} MB"


def build(folder, days, rows, detector):
    """A folder that is built already is used as it is."""
    site = Site(folder, label="label", detector=detector, train=28, validate=7, retrain_every=7)
    for day in () if site.home.exists() else range(days):
        land(site, day, rows)
    site.build()
    return site


def measure(folder, days, rows, detector):
    site = build(folder, days, rows, detector)
    print(f"{site.value('SELECT count(*) FROM scores'):,} rows scored in {days:,} partitions")
    print("first page:", timed_refresh(site))
    for day in range(days, days + TICKS):
        land(site, day, rows)
        site.build()
        print("refresh after a day:", timed_refresh(site))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=75)
    parser.add_argument("--rows", type=int, default=250_000)
    parser.add_argument("--detector", default="gaussian")
    parser.add_argument("--folder", type=Path, help="keep the project here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.folder or Path(scratch), options.days, options.rows, options.detector)
