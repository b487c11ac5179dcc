"""What the page shows of one incident when it is opened. What takes the bulk files is made once, and remembered."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from oddlot.pipelines.inspection.explain import EVIDENCE, incident_arguments
from oddlot.pipelines.report.context import ReportContext
from oddlot.pipelines.report.incidents.comparison import Comparison, compare
from oddlot.pipelines.report.incidents.listing import ListedIncident, listed_incident
from oddlot.pipelines.report.incidents.rows import PLACE, Finding, RowsPage, rows_of, rows_page
from oddlot.pipelines.report.metrics import MetricSeries, metric_series
from oddlot.pipelines.report.page import design_digest
from oddlot.warehouse.digest import digest
from oddlot.warehouse.queries.incident_rows import FindingRows, IncidentRows, raw_name

ROWS_SERVED, ROWS_IN_FILE = 20, 10
COLUMNS_IN_FILE = 16
# The partitions that the chart shows before an incident, after it, and at most.
BEFORE, AFTER, MOST_CHARTED = 28, 7, 120
COMPARED_ROWS = 2_000
# With fewer rows left in its own partition, an earlier one stands for the normal rows.
LEAST_NORMAL_ROWS = 30
SHOWN_FINDINGS = 10


@dataclass(frozen=True)
class Evidence:
    """`is_whole` says that no rows can be singled out, and `hides_columns` that `rows` lacks some columns."""

    comparison: Comparison | None
    rows: RowsPage
    sql: str
    is_whole: bool
    hides_columns: bool


@dataclass(frozen=True)
class IncidentDetail:
    """`series` and `evidence` may be as read back from JSON. An incident that is no longer found has neither."""

    listed: ListedIncident
    record: dict[str, Any]
    status_at: str | None
    because: str | None
    label_arguments: str
    findings: list[Finding]
    series: Any
    evidence: Any


def incident_details(context: ReportContext, incidents: pa.Table, first_row: int = 0) -> list[IncidentDetail]:
    findings = context.queries.findings(incidents["incident_id"].to_pylist()).to_pylist()
    details = []
    for row in incidents.to_pylist():
        own = [finding for finding in findings if finding["incident_id"] == row["incident_id"]]
        details.append(
            IncidentDetail(
                listed=listed_incident(context, row),
                record=row,
                status_at=row["status_at"] and context.clock(row["status_at"]),
                because=EVIDENCE.get(row["evidence"]),
                label_arguments=incident_arguments(context.monitor.name, row["incident_id"]),
                findings=own[-SHOWN_FINDINGS:],
                series=_own_series(context, own) if own else None,
                evidence=_own_evidence(context, own, first_row) if own else None,
            )
        )
    return details


def _leading(findings: list[Finding]) -> Finding:
    return next((finding for finding in findings if finding["kind"] != "rows"), findings[0])


def _remembered(context: ReportContext, inputs: object, make: Callable[[], object]) -> Any:
    key = digest(inputs, design_digest())
    return json.loads(context.cache.get(key) or context.cache.put(key, make()))


def _own_series(context: ReportContext, findings: list[Finding]) -> Any:
    first, last = (context.keys.index(findings[end]["partition_key"]) for end in (0, -1))
    start = max(first - BEFORE, 0)
    window = context.partitions.slice(start, min(last + AFTER + 1 - start, MOST_CHARTED))
    keys, leading = window["partition_key"].to_pylist(), _leading(findings)
    inputs = (leading, keys, window["fingerprint"].to_pylist(), context.monitor.tolerance)
    return _remembered(context, inputs, lambda: _series(context, leading, keys))


def _own_evidence(context: ReportContext, findings: list[Finding], first_row: int) -> Any:
    key = _leading(findings)["partition_key"]
    earlier = _earlier_clean_partition(context, key)
    if context.is_served:
        return _evidence(context, findings, earlier, None, first_row)
    used, read = _columns_in_use(context), [each for each in (key, earlier) if each]
    fingerprints = [context.partitions["fingerprint"][context.keys.index(each)].as_py() for each in read]
    return _remembered(context, (findings, fingerprints, used), lambda: _evidence(context, findings, earlier, used, 0))


def _columns_in_use(context: ReportContext) -> list[str]:
    features = [name for model in context.models.slice(0, 1).to_pylist() for name in json.loads(model["columns"])]
    return [raw_name(name) for name in (context.monitor.time, *context.monitor.group_columns, *features)]


def _evidence(
    context: ReportContext, findings: list[Finding], earlier: str | None, allowed: list[str] | None, first_row: int
) -> Evidence:
    """`allowed` limits the columns, for a file. That lists rows of the leading finding alone, at a bounded cost."""
    keys = [key for key in (earlier, *(each["partition_key"] for each in findings)) if key and context.rows_by_key[key]]
    ordinals = frozenset(context.monitor.calendar.between(key, key).start for key in keys)
    query = IncidentRows(context.queries.connection, context.monitor.name, findings[0]["incident_id"], ordinals)
    leading = _leading(findings)
    every = [name for name in query.types if name not in PLACE]
    if allowed is None:
        shown, rows = every, rows_page(context, query, findings, every, first_row, ROWS_SERVED)
    else:
        named = set(map(raw_name, leading["column_names"]))
        shown = sorted((name for name in every if name in allowed), key=lambda name: name not in named)
        rows = rows_page(context, query, [leading], shown[:COLUMNS_IN_FILE], 0, ROWS_IN_FILE)
    selected = [rows_of(context, finding) for finding in findings]
    return Evidence(
        comparison=_comparison(context, query, leading, earlier, shown),
        rows=rows,
        sql=query.sql(selected),
        is_whole=all(each.is_whole_partition for each in selected),
        hides_columns=not set(every) <= {*shown[:COLUMNS_IN_FILE], *context.monitor.key},
    )


def _series(context: ReportContext, finding: Finding, keys: list[str]) -> MetricSeries | None:
    """The metric that failed. For flagged rows, which no metric explains, the extreme or the mean of their column."""
    columns, segment = [*finding["column_names"], None], finding["segment"]
    wanted = [finding["metric"]] if finding["metric"] else ["maximum", "minimum", "mean", "distance"]
    candidates = [
        series
        for series in metric_series(context, keys, segment)
        if series.metric in wanted or series.metric.partition(":")[0] in wanted
        if series.column in (columns if finding["metric"] else columns[:1])
    ]
    at = keys.index(finding["partition_key"]) if finding["partition_key"] in keys else 0
    return max(candidates, key=lambda series: (series.surprise(at), -columns.index(series.column)), default=None)


def _comparison(
    context: ReportContext, query: IncidentRows, finding: Finding, earlier: str | None, shown: Sequence[str]
) -> Comparison | None:
    own = rows_of(context, finding)
    theirs, against = query.sample(own, COMPARED_ROWS), f"the other rows of {own.partition_key}"
    normal = theirs.slice(0, 0) if own.is_whole_partition else query.sample(own, COMPARED_ROWS, of_others=True)
    if len(normal) < LEAST_NORMAL_ROWS and earlier:
        normal, against = query.sample(FindingRows(earlier, "[]", False), COMPARED_ROWS), f"the rows of {earlier}"
    if not (len(theirs) and len(normal)):
        return None
    named = [raw_name(name) for name in finding["column_names"]]
    bookkeeping = set(map(raw_name, context.monitor.bookkeeping_columns)) - set(named)
    names = [name for name in shown if name not in bookkeeping]
    # Between partitions, dates and serial numbers differ anyway.
    if own.is_whole_partition:
        names = [name for name in names if name in named]
    return compare(theirs.select(names), normal.select(names), named, against) if names else None


def _earlier_clean_partition(context: ReportContext, key: str) -> str | None:
    at = context.keys.index(key)
    earlier = context.partitions.slice(max(at - BEFORE, 0), min(at, BEFORE)).to_pylist()
    clean = (row["partition_key"] for row in reversed(earlier) if row["row_count"] and row["validation"] == "passed")
    return next(clean, None)
