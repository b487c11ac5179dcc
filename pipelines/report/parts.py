"""The parts of the page, as HTML. A file holds them in templates, and a served page asks for each as it is needed."""

from collections.abc import Sequence

import pyarrow as pa

from oddlot.pipelines.report.context import ReportContext
from oddlot.pipelines.report.grid import partition_grid
from oddlot.pipelines.report.incidents.detail import incident_details
from oddlot.pipelines.report.incidents.listing import list_incidents
from oddlot.pipelines.report.metrics import metric_browser
from oddlot.pipelines.report.page import render
from oddlot.pipelines.report.section import Allowance, section
from oddlot.pipelines.report.summary import Summary

METRIC_PARTITIONS = 90


def overview_part(summaries: Sequence[Summary], unbuilt: Sequence[str]) -> str:
    return render("overview", summaries=summaries, unbuilt=unbuilt)


def state_part(context: ReportContext, summary: Summary, allowance: Allowance) -> str:
    return render(
        "state",
        monitor=context.monitor,
        summary=summary,
        grid=partition_grid(context),
        failed_checks=context.failed_checks,
        incidents=list_incidents(context, context.queries.incidents(allowance.incidents)),
    )


def metrics_part(context: ReportContext, allowance: Allowance) -> str:
    browser = metric_browser(context, METRIC_PARTITIONS, allowance.metric_values)
    return render("metrics", monitor=context.monitor, browser=browser)


def scores_part(context: ReportContext, allowance: Allowance) -> str:
    return render("scores", section=section(context, allowance))


def incident_parts(context: ReportContext, incidents: pa.Table, first_row: int = 0) -> dict[str, str]:
    return {
        detail.listed.id: render("incident", detail=detail, monitor=context.monitor, is_served=context.is_served)
        for detail in incident_details(context, incidents, first_row)
    }
