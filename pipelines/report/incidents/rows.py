"""An incident's own rows, a page at a time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from oddlot.pipelines.inspection.explain import shorten
from oddlot.pipelines.report.context import ReportContext
from oddlot.warehouse.queries.incident_rows import FindingRows, IncidentRows, raw_name

Finding = dict[str, Any]
PLACE = ("partition_key", "row_key")


@dataclass(frozen=True)
class Row:
    partition: str
    key: str
    cells: list[str | None]
    label: bool | None


@dataclass(frozen=True)
class RowsPage:
    """`columns` begin with the incident's own, of which there are `named`."""

    columns: list[str]
    named: int
    rows: list[Row]
    start: int
    size: int
    total: int


def rows_of(context: ReportContext, finding: Finding) -> FindingRows:
    """Where no condition tells them, flagged rows stand for a finding unless it covers most of its partition."""
    key = finding["partition_key"]
    is_partial = finding["flagged"] > 0 and 2 * finding["row_count"] < context.rows_by_key.get(key, 0)
    return FindingRows(key, finding["conditions"], finding["kind"] == "rows" or is_partial)


def rows_page(
    context: ReportContext,
    query: IncidentRows,
    findings: Sequence[Finding],
    shown: Collection[str],
    start: int,
    size: int,
) -> RowsPage:
    """Only the `shown` columns. A start beyond the end gives the last page."""
    selected = [rows_of(context, finding) for finding in findings]
    total = query.count(selected)
    start = min(start, max(total - 1, 0) // size * size)
    rows = query.page(selected, context.monitor.time, start, size).to_pylist()
    named = [name for name in map(raw_name, findings[0]["column_names"]) if name in shown]
    # A key of one column is the row's key, which is shown anyway.
    repeated = set(context.monitor.key) - set(named) if len(context.monitor.key) == 1 else set()
    columns = [name for name in dict.fromkeys([*named, *shown]) if name not in repeated]
    calendar = context.monitor.calendar
    labels = {
        (calendar.key(calendar.ordinal(label["starts_at"])), label["row_key"]): label["is_anomaly"]
        for label in context.queries.row_labels(
            [row["row_key"] for row in rows] if context.is_served else []
        ).to_pylist()
    }
    listed = [
        Row(
            row["partition_key"],
            row["row_key"],
            [row[name] and shorten(row[name]) for name in columns],
            labels.get((row["partition_key"], row["row_key"])),
        )
        for row in rows
    ]
    return RowsPage([shorten(name) for name in columns], len(named), listed, start, size, total)
