"""Projects with something to report, and the sections that the report makes of them."""

import json
from contextlib import contextmanager

import numpy as np

from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.report.section import Allowance, section
from oddlot.pipelines.report.snapshot import open_snapshot
from oddlot.pipelines.report.writing import write_report
from support.projects import Site, day_rows, with_values

SPIKE, LESSER_SPIKE = "7000100", "8000050"
HOSTILE = "</script><img src=x onerror=alert(1)>$$\\x$$ {{7*7}} `id` '\"<!--"


def spiked_site(folder, **settings):
    """Nine days, of which three are scored. `x` is 40 in one row, and `y` is -12 in another."""
    site = Site(folder, **{"threshold": {"score": 20}} | settings).land_days(7)
    site.land("007.parquet", with_values(day_rows(7), "x", 100, 40.0))
    site.land("008.parquet", with_values(day_rows(8), "y", 50, -12.0))
    site.build()
    return site


def incident_site(folder, **settings):
    """The same, but ten rows that are nearly as odd follow the first spike, which makes it an incident's peak."""
    site = spiked_site(folder, **settings)
    site.land("007.parquet", with_values(day_rows(7), "x", slice(100, 111), [40.0] + [30.0] * 10))
    site.build()
    return site


def page_of(site):
    return write_report(open_project(site.config))


@contextmanager
def context_of(site):
    with open_snapshot(open_project(site.config)) as snapshot:
        yield snapshot.context("m")
        snapshot.context("m").cache.save()


def section_of(site):
    with context_of(site) as context:
        return section(context, Allowance.among(1))


def detail(section, row_key):
    return json.loads(next(anomaly.detail for anomaly in section.anomalies if anomaly.key == row_key))


def layer(chart, style):
    return next(layer.data for layer in chart.layers if layer.style == style)


def hostile_site(folder):
    """Its names, keys and values are all HOSTILE. On the last day, rows 9 to 19 are far out."""
    site = Site(folder, threshold={"score": 20}, features=[HOSTILE, "kind"], segment=["shop"])
    for day in range(9):
        values = np.random.default_rng(day).normal(size=200)
        values[9:20] += np.linspace(60, 50, 11) * (day == 8)
        text = {"id": [f"-{HOSTILE} {day} {row}" for row in range(200)], "kind": [HOSTILE, "b"] * 100}
        site.land(f"{day}<b>.parquet", day_rows(day, shop=[HOSTILE] * 200, **text, **{HOSTILE: values}))
    site.build()
    return site
