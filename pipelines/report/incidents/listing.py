"""Incidents as the page lists them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa

from oddlot.pipelines.inspection.explain import shorten
from oddlot.pipelines.report.context import ReportContext
from oddlot.pipelines.report.health import counted

UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))
MOST_COLUMNS = 8


@dataclass(frozen=True)
class ListedIncident:
    """`ended` is in seconds since 1970, by which incidents of monitors in different time zones are ordered."""

    id: str
    monitor: str
    started: str
    ended: float
    rows: int
    extent: str
    segment: str | None
    kind: str
    severity: str
    status: str
    columns: list[str]
    reason: str


def list_incidents(context: ReportContext, incidents: pa.Table) -> list[ListedIncident]:
    return [listed_incident(context, row) for row in incidents.to_pylist()]


def listed_incident(context: ReportContext, row: dict[str, Any]) -> ListedIncident:
    extent = counted(row["row_count"], "row") + _lasting(row["started_at"], row["ended_at"])
    return ListedIncident(
        id=row["incident_id"],
        monitor=context.monitor.name,
        started=context.clock(row["started_at"]).removesuffix(" 00:00"),
        ended=round(row["ended_at"].timestamp()),
        rows=row["row_count"],
        extent=extent if row["row_count"] else "",
        segment=row["segment"],
        kind=row["kind"],
        severity=row["severity"],
        status=row["status"],
        columns=[shorten(name) for name in row["column_names"][:MOST_COLUMNS]],
        reason=row["reason"],
    )


def _lasting(start: datetime, end: datetime) -> str:
    seconds = (end - start).total_seconds()
    return next((f" in {counted(round(seconds / size), unit)}" for unit, size in UNITS if seconds >= 2 * size), "")
