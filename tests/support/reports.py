"""Projects with something to report, and the sections that the report makes of them."""

import json

from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.report.writing import sections, write_report
from support.projects import Site, day_rows, with_values

SPIKE, LESSER_SPIKE = "7000100", "8000050"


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


def section_of(site):
    return sections(open_project(site.config))[0]


def detail(section, row_key):
    return json.loads(next(anomaly.detail for anomaly in section.anomalies if anomaly.key == row_key))


def layer(chart, style):
    return next(layer.data for layer in chart.layers if layer.style == style)
