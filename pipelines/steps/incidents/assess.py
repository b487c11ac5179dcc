"""One partition's findings: those of its validation with their rows, and any more that its flagged rows make."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.detectors.explanations.conditions import select
from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.steps.incidents.evidence import lies_within, sample_keys, with_peak
from oddlot.pipelines.steps.incidents.routine import PastScores, learn_routine
from oddlot.pipelines.steps.incidents.row_findings import RowContext, row_findings
from oddlot.pipelines.steps.spoiled import as_conditions
from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.records import Partition, Result, StoredFinding, Validation
from oddlot.warehouse.storage.store import Store

FINDING_ROWS = pa.schema({"ordinal": pa.int64(), "number": pa.int64(), "row_key": pa.string()})
NO_OWNER = -1
IN_UNITS_OF_VALUES = (
    "mean",
    "segment_level",
    "quantile_10",
    "quantile_50",
    "quantile_90",
    "minimum",
    "maximum",
    "third_lowest",
    "third_highest",
)
# Fewer rows than this show a shift too faintly to leave it to the metrics.
LEAST_SHIFTED_ROWS = 15
# In these kinds the trouble is with how many rows there are, or with the columns, and not with any row's values.
ABOUT_NO_ROW = ("volume", "freshness", "duplicates", "rejects", "schema")


@dataclass(frozen=True)
class AssessTask:
    """`partition` is None where it has no rows, and `model_file` where it has no scores.

    `has_ranges` says that it had the history for its metrics to be judged.
    """

    ordinal: int
    partition: Partition | None
    validation: Validation
    result: Result | None
    model_file: str | None
    past: Sequence[PastScores]
    has_ranges: bool


def assess(store: Store, monitor: Monitor, task: AssessTask) -> tuple[list[StoredFinding], pa.Table]:
    """The findings, and the rows of the ledger's `finding_rows`."""
    partition, result = task.partition, task.result
    blank = _blank(monitor, task.ordinal)
    findings = list(_known_findings(store, monitor, blank, task))
    owned, members = FINDING_ROWS.empty_table(), {}
    if partition and result and result.anomalies_file and result.flagged and task.model_file:
        # In an order that the source's cannot change.
        flagged = store.read(result.anomalies_file).sort_by([(col.TIME, "ascending"), (col.KEY, "ascending")])
        routine = learn_routine(task.past, monitor.tolerance)
        context = RowContext(store, monitor, partition, result, task.model_file, routine, blank)
        findings, owners = _with_row_findings(context, findings, flagged, has_ranges=task.has_ranges)
        members = {number: flagged.filter(owners == number) for number in range(len(findings))}
        findings = [with_peak(finding, members[number]) for number, finding in enumerate(findings)]
        keys = flagged[col.KEY].filter(owners != NO_OWNER).cast(pa.string())
        owned = pa.table([np.full(len(keys), task.ordinal), owners[owners != NO_OWNER], keys], schema=FINDING_ROWS)
    findings = [
        replace(finding, within=lies_within(store, partition, finding, members.get(number), monitor.muted_places))
        for number, finding in enumerate(findings)
    ]
    return _numbered(findings), owned


def _with_row_findings(
    context: RowContext, known: Sequence[StoredFinding], flagged: pa.Table, *, has_ranges: bool
) -> tuple[list[StoredFinding], np.ndarray]:
    """The known findings and those that the other flagged rows make; and for each flagged row, its finding."""
    findings, owners = list(known), _owners(known, flagged)
    left = np.flatnonzero((owners == NO_OWNER) & (pc.list_value_length(flagged[col.ODD_COLUMNS]).to_numpy() > 0))
    if has_ranges:
        left = left[~_in_expected_shift(flagged[col.FEATURE].take(left), context.partition.rows)]
    for finding, rows in row_findings(context, flagged.take(left)) if len(left) else ():
        owner = next((number for number, each in enumerate(known) if _names_column(each, finding)), len(findings))
        if owner == len(findings):
            findings.append(finding)
        owners[left[rows]] = owner
    return findings, owners


def _blank(monitor: Monitor, ordinal: int) -> StoredFinding:
    """A finding that lasts for the whole partition."""
    calendar = monitor.calendar
    start, end = calendar.start(ordinal), calendar.start(ordinal + 1) - timedelta(microseconds=1)
    return StoredFinding(ordinal, calendar.key(ordinal), 0, "", [], None, "low", "", 0, start, end)


def _known_findings(store: Store, monitor: Monitor, blank: StoredFinding, task: AssessTask) -> Iterator[StoredFinding]:
    """Those of the validation; and that the partition could not be scored, unless one of them already says why."""
    problem, column = (task.result.problem, task.result.blocking_column) if task.result else (None, None)
    for fields in json.loads(task.validation.findings):
        examples, value, expected = (fields.pop(name) for name in ("examples", "value", "expected"))
        finding = replace(blank, **fields)
        if _is_silenced(monitor, finding, value, expected):
            continue
        if task.partition:
            finding = replace(finding, sample_keys=sample_keys(store, task.partition, finding, examples))
        if problem and finding.kind == "schema" and column in finding.column_names:
            finding, problem = replace(finding, severity="high"), None
        yield finding
    if problem and task.partition:
        columns, rows = [column] if column else [], task.partition.rows
        yield replace(blank, kind="schema", column_names=columns, severity="high", reason=problem, row_count=rows)


def _is_silenced(monitor: Monitor, finding: StoredFinding, value: float, expected: float) -> bool:
    """Whether it is only a move of one column's values, of a size or direction that `alert_on` does not admit."""
    if finding.kind == "expectation" or finding.metric not in IN_UNITS_OF_VALUES or len(finding.column_names) != 1:
        return False
    rule = monitor.alert_on.get(finding.column_names[0])
    return rule is not None and not rule.admits(value, expected)


def _owners(findings: Sequence[StoredFinding], flagged: pa.Table) -> np.ndarray:
    """For each flagged row, the first finding that explains it: it is odd in that column, and among those rows."""
    owners = np.full(len(flagged), NO_OWNER)
    for number, finding in enumerate(findings):
        if finding.kind in ABOUT_NO_ROW:
            continue
        explained = pc.is_in(flagged[col.FEATURE], pa.array(finding.column_names, pa.string())).to_numpy()
        if conditions := as_conditions(json.loads(finding.conditions)):
            selected = select(conditions, flagged)
            # A row that a condition on the spoiled column selects is spoiled, whichever column it shows in most.
            tests_column = any(condition.column in finding.column_names[:1] for condition in conditions)
            explained = selected if tests_column else selected & explained
        owners[(owners == NO_OWNER) & explained] = number
    return owners


def _in_expected_shift(features: pa.ChunkedArray, rows: int) -> np.ndarray:
    """Rows that are oddest in a column in which most of the partition is odd, though no metric of it failed.

    The metrics know more of the calendar than a model does, and accept a new level sooner.
    """
    counts = Counter(features.to_pylist())
    shifted = [name for name, count in counts.items() if count >= max(rows / 2, LEAST_SHIFTED_ROWS)]
    return np.asarray(pc.is_in(features, pa.array(shifted, pa.string())))


def _names_column(known: StoredFinding, rows: StoredFinding) -> bool:
    return known.kind not in ABOUT_NO_ROW and rows.column_names[0] in known.column_names


def _numbered(findings: Sequence[StoredFinding]) -> list[StoredFinding]:
    return [replace(finding, number=number) for number, finding in enumerate(findings)]
