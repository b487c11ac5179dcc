"""What the page says about one monitor's scores and model."""

from dataclasses import dataclass

import pyarrow as pa

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.report.charts import Chart
from oddlot.pipelines.report.context import ReportContext
from oddlot.pipelines.report.listing import ListedAnomaly, list_anomalies
from oddlot.pipelines.report.model.diagnostics import ModelSection, model_section
from oddlot.pipelines.report.timeline import timeline_chart

SHOWN_FAILURES = 40


@dataclass(frozen=True)
class Allowance:
    """A monitor's share of the page, which keeps its size bounded. `explained` incidents come with their evidence."""

    newest: int
    strongest: int
    incidents: int
    explained: int
    metric_values: int
    detail_bytes: int

    @staticmethod
    def among(monitors: int) -> "Allowance":
        shares = max(monitors / 2, 1)
        newest, strongest, incidents, explained = (max(int(whole / shares), 10) for whole in (400, 100, 100, 30))
        metric_values = max(int(12_000 / shares), 2_500)
        return Allowance(newest, strongest, incidents, explained, metric_values, max(1_600_000 // monitors, 40_000))


@dataclass(frozen=True)
class Section:
    monitor: Monitor
    allowance: Allowance
    totals: dict[str, int]
    timeline: Chart | None
    anomalies: list[ListedAnomaly]
    model_section: ModelSection | None
    expectations: pa.Table
    failures: pa.Table
    failed_checks: dict[str, list[str]]


def section(context: ReportContext, allowance: Allowance) -> Section:
    queries = context.queries
    incidents = queries.incidents(allowance.incidents)
    anomalies = queries.anomalies(allowance.newest, allowance.strongest, allowance.incidents)
    return Section(
        monitor=context.monitor,
        allowance=allowance,
        totals=context.totals,
        timeline=timeline_chart(context, anomalies),
        anomalies=list_anomalies(context, anomalies, incidents, allowance.detail_bytes),
        model_section=model_section(context),
        expectations=queries.expectations(),
        failures=queries.failed_partitions(SHOWN_FAILURES),
        failed_checks=context.failed_checks,
    )
