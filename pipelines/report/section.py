"""All that the page says about one monitor."""

from dataclasses import dataclass

import pyarrow as pa

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.report.charts import Chart
from oddlot.pipelines.report.context import Subject
from oddlot.pipelines.report.diagnostics import Trust, trust
from oddlot.pipelines.report.grid import Grid, partition_grid
from oddlot.pipelines.report.health import Finding, findings
from oddlot.pipelines.report.listing import ListedAnomaly, ListedIncident, list_anomalies, list_incidents
from oddlot.pipelines.report.timeline import timeline_chart

SHOWN_FAILURES = 40


@dataclass(frozen=True)
class Allowance:
    """A monitor's share of the page, which keeps its size bounded."""

    newest: int
    strongest: int
    incidents: int
    close_up_bytes: int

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
    findings: list[Finding]
    grid: Grid
    incidents: list[ListedIncident]
    timeline: Chart | None
    anomalies: list[ListedAnomaly]
    trust: Trust | None
    expectations: pa.Table
    failures: pa.Table


def section(subject: Subject, allowance: Allowance) -> Section:
    queries = subject.queries
    incidents = queries.incidents(allowance.incidents)
    anomalies = queries.anomalies(allowance.newest, allowance.strongest, allowance.incidents)
    listed = list_anomalies(subject, anomalies, incidents, allowance.close_up_bytes)
    return Section(
        monitor=subject.monitor,
        allowance=allowance,
        totals=queries.totals(),
        findings=findings(subject, incidents),
        grid=partition_grid(subject.partitions, subject.monitor.partition),
        incidents=list_incidents(subject, incidents, listed),
        timeline=timeline_chart(subject, anomalies),
        anomalies=listed,
        trust=trust(subject),
        expectations=queries.expectations(),
        failures=queries.failed_partitions(SHOWN_FAILURES),
    )
