"""All that the page says about one monitor."""

from dataclasses import dataclass

import pyarrow as pa

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.report.charts import Chart
from oddlot.pipelines.report.context import ReportContext
from oddlot.pipelines.report.diagnostics import ModelSection, model_section
from oddlot.pipelines.report.grid import Grid, partition_grid
from oddlot.pipelines.report.health import HealthLine, health
from oddlot.pipelines.report.listing import ListedAnomaly, ListedIncident, list_anomalies, list_incidents
from oddlot.pipelines.report.timeline import timeline_chart

SHOWN_FAILURES = 40


@dataclass(frozen=True)
class Allowance:
    """A monitor's share of the page, which keeps its size bounded."""

    newest: int
    strongest: int
    incidents: int
    detail_bytes: int

    @staticmethod
    def among(monitors: int) -> "Allowance":
        shares = max(monitors / 2, 1)
        newest, strongest, incidents = (max(int(whole / shares), 10) for whole in (400, 100, 100))
        return Allowance(newest, strongest, incidents, 1_600_000 // monitors)


@dataclass(frozen=True)
class Section:
    monitor: Monitor
    allowance: Allowance
    totals: pa.Table
    health: list[HealthLine]
    grid: Grid
    incidents: list[ListedIncident]
    timeline: Chart | None
    anomalies: list[ListedAnomaly]
    model_section: ModelSection | None
    expectations: pa.Table
    failures: pa.Table


def section(context: ReportContext, allowance: Allowance) -> Section:
    queries = context.queries
    incidents = queries.incidents(allowance.incidents)
    anomalies = queries.anomalies(allowance.newest, allowance.strongest, allowance.incidents)
    listed = list_anomalies(context, anomalies, incidents, allowance.detail_bytes)
    return Section(
        monitor=context.monitor,
        allowance=allowance,
        totals=queries.totals(),
        health=health(context, incidents),
        grid=partition_grid(context.partitions, context.monitor.partition),
        incidents=list_incidents(context, incidents, listed),
        timeline=timeline_chart(context, anomalies),
        anomalies=listed,
        model_section=model_section(context),
        expectations=queries.expectations(),
        failures=queries.failed_partitions(SHOWN_FAILURES),
    )
