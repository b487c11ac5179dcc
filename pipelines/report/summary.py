"""A monitor's line in the overview. It is remembered, so that a page of many monitors asks only those that changed."""

import json
from dataclasses import dataclass
from typing import Any

from oddlot.pipelines.inspection.chronic import RECENT_PARTITIONS, chronic_cause
from oddlot.pipelines.report.cache import as_json
from oddlot.pipelines.report.context import ReportContext
from oddlot.pipelines.report.grid import newest_cells
from oddlot.pipelines.report.health import LEVELS, HealthLine, health
from oddlot.pipelines.report.incidents.listing import ListedIncident, list_incidents
from oddlot.warehouse.storage.records import SEVERITIES

HISTORY = 28
# A MonitorSummary as read back from JSON.
Summary = dict[str, Any]


@dataclass(frozen=True)
class MonitorSummary:
    """`newest` is the newest partition with rows, and `newest_ends` its end in seconds since 1970."""

    name: str
    health: list[HealthLine]
    severities: dict[str, int]
    totals: dict[str, int]
    newest: str | None
    newest_ends: float | None
    history: list[str]
    chronic: dict[str, str] | None
    incidents: list[ListedIncident]


def summarise(context: ReportContext, most_incidents: int) -> Summary:
    newest = next((key for key in reversed(context.keys) if context.rows_by_key[key]), None)
    summary = MonitorSummary(
        name=context.monitor.name,
        health=health(context),
        severities=context.queries.active_severities(),
        totals=context.totals,
        newest=newest,
        newest_ends=context.period(newest, newest)[1].timestamp() if newest else None,
        history=[cell.kind.style for cell in newest_cells(context, HISTORY)],
        chronic=_chronic(context),
        incidents=list_incidents(context, context.queries.incidents(most_incidents)),
    )
    return dict(json.loads(as_json(summary)))


def worst_first(summary: Summary) -> tuple[object, ...]:
    counts = [-summary["severities"].get(severity, 0) for severity in reversed(SEVERITIES)]
    return LEVELS.index(summary["health"][0]["level"]), *counts, summary["name"]


def _chronic(context: ReportContext) -> dict[str, str] | None:
    recent, found = (
        [key for key in context.keys if context.rows_by_key[key]][-RECENT_PARTITIONS:],
        context.partition_incidents,
    )
    # The ledger is slow to load, and few monitors come near.
    is_near = 3 * sum(key in found and bool(found[key]["severity"]) for key in recent) > len(recent)
    cause = chronic_cause(context.view) if is_near else None
    return {"sentence": cause.sentence, "rule": cause.rule} if cause else None
