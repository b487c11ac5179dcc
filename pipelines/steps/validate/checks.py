"""From a partition's judged metrics and other checks to its findings and its outcome."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from oddlot.detectors.metrics import Finding, Profile, diagnose
from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.steps.spoiled import Spoiled, dump_conditions
from oddlot.pipelines.steps.validate.profile import ProfileTask, metric_batches
from oddlot.pipelines.steps.validate.row_suite import check_rows
from oddlot.warehouse.storage.records import BLOCKED, PASSED, WARNED, Check, Validation
from oddlot.warehouse.storage.store import Store

SHOWN_FAILURES = 3
# With more of its rows spoiled than this, the rest of a partition is no fair sample either.
MOST_SPOILED_SHARE = 0.5
# The fields that a finding hands on to its assessment as they are.
REPORTED = (
    "kind",
    "column_names",
    "segment",
    "severity",
    "reason",
    "row_count",
    "metric",
    "examples",
    "value",
    "expected",
)


@dataclass(frozen=True)
class ValidateTask:
    """`failed` are positions in `ranges`. `profiles` are needed only if there are any."""

    profiled: ProfileTask
    inputs: str
    ranges: pa.Table
    failed: Sequence[int]
    profiles: Mapping[int, Profile]
    schema_checks: Sequence[Check]
    features: Sequence[str]


@dataclass(frozen=True)
class Validated:
    """`checks` are all but those of the metrics. `reasons` says why each failed metric did, by its position."""

    validation: Validation
    checks: list[Check]
    reasons: dict[int, str]


def validate_partition(store: Store, monitor: Monitor, task: ValidateTask) -> Validated:
    partition, checks = task.profiled.partition, list(task.schema_checks)
    if monitor.expectations and partition and partition.rows:
        checks += check_rows(store, monitor.expectations, monitor.calendar.zone, partition)
    batches, period = partial(metric_batches, store, monitor, task.profiled), monitor.period(task.profiled.ordinal)
    findings = diagnose(monitor.metric_settings, period, task.profiles, task.ranges, task.failed, batches)
    reasons = {position: finding.reason for finding in findings for position in finding.failed}
    failures, rows = [check for check in checks if not check.success], partition.rows if partition else 0
    for check in failures:
        findings = _with_failure(findings, check, rows)
    blockers = [check.detail or "" for check in failures if check.blocking]
    details = blockers or [finding.reason for finding in findings]
    more = [f"and {len(details) - SHOWN_FAILURES} more"] if len(details) > SHOWN_FAILURES else []
    spoiled = _spoiled(findings, task.features, rows)
    validation = Validation(
        ordinal=task.profiled.ordinal,
        inputs=task.inputs,
        outcome=BLOCKED if blockers else WARNED if findings else PASSED,
        detail="; ".join(details[:SHOWN_FAILURES] + more),
        findings=json.dumps([_reported(finding) for finding in findings]),
        spoiled=spoiled.dump() if spoiled else None,
    )
    return Validated(validation, checks, reasons)


def _with_failure(findings: list[Finding], check: Check, rows: int) -> list[Finding]:
    """A failed check joins the finding about the same column, if there is one, as they have one cause."""
    kind = "schema" if check.expectation == "schema" else "expectation"
    severity, detail = "high" if check.blocking else "medium", check.detail or ""
    for at, finding in enumerate(findings):
        if check.column_name in finding.column_names and (kind == "expectation" or finding.kind == kind):
            reason = finding.reason if kind == "schema" else f"{detail}; {finding.reason}"
            severity = "high" if finding.severity == "high" else severity
            joined = replace(finding, kind=kind, severity=severity, reason=reason, spoiled="everything")
            return [*findings[:at], joined, *findings[at + 1 :]]
    columns = (check.column_name,) if check.column_name else ()
    alone = Finding(
        kind=kind,
        column_names=columns,
        segment=None,
        severity=severity,
        reason=detail,
        metric=check.expectation,
        value=0.0,
        expected=1.0,
        failed=(),
        row_count=rows,
        conditions=(),
        spoiled="everything",
    )
    return [*findings, alone]


def _spoiled(findings: Sequence[Finding], features: Sequence[str], rows: int) -> Spoiled:
    """As little as will do. A fault in a column that is no feature spoils nothing."""
    if any(finding.spoiled == "everything" for finding in findings):
        return Spoiled(everything=True)
    selected, columns = [], set()
    for finding in findings:
        own = set(finding.column_names).intersection(features)
        if finding.spoiled == "rows" and own and finding.row_count <= MOST_SPOILED_SHARE * rows:
            selected.append(finding.conditions)
        elif finding.spoiled != "nothing":
            columns |= own
    if columns and columns >= set(features):
        return Spoiled(everything=True)
    return Spoiled(tuple(selected), tuple(sorted(columns)))


def _reported(finding: Finding) -> dict[str, object]:
    return {name: getattr(finding, name) for name in REPORTED} | {"conditions": dump_conditions(finding.conditions)}
