"""Failed metrics to findings."""

from collections.abc import Callable, Iterable, Mapping

import pyarrow as pa

from oddlot.detectors.core.arrays import Ranks
from oddlot.detectors.explanations.conditions import select
from oddlot.detectors.metrics.calendar import Times
from oddlot.detectors.metrics.catalog import readings
from oddlot.detectors.metrics.diagnosis.cause import Cause
from oddlot.detectors.metrics.diagnosis.column_causes import column_causes
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.diagnosis.finding import Finding
from oddlot.detectors.metrics.diagnosis.merging import merged
from oddlot.detectors.metrics.diagnosis.table_causes import table_causes
from oddlot.detectors.metrics.measuring.context import contexts
from oddlot.detectors.metrics.profiling.profile import Profile
from oddlot.detectors.metrics.profiling.sample import Sample, watched_columns
from oddlot.detectors.metrics.settings import MetricSettings, Period

Batches = Callable[[], Iterable[tuple[pa.Table, Times, Ranks]]]

SEVERITIES = ("low", "medium", "high")
# The shares of the rows from which a finding is medium and high. One that is barely out of range is a step lower,
# and one that is far out is at least medium.
MEDIUM_SHARE, HIGH_SHARE = 0.02, 0.25
BARELY, FAR = 1.3, 10
EXAMPLES = 10


def diagnose(
    settings: MetricSettings,
    period: Period,
    profiles: Mapping[int, Profile],
    ranges: pa.Table,
    failed: Iterable[int],
    batches: Batches,
) -> list[Finding]:
    """One finding for each cause, the most severe first. Each failed metric is in exactly one.

    `profiles` are those that `measure` was given, `ranges` is the partition's table from `expect`, and `failed` are
    positions in it. `batches` yields what the partition's `Profiler` was given, and is called at most twice.
    """
    if not (positions := sorted(set(failed))):
        return []
    context, sample = next(contexts(settings, profiles, [period.ordinal])), Sample()
    for rows, times, ranks in batches() if context.profile.rows else ():
        if len(times):
            sample.add(watched_columns(settings, rows), times, ranks)
    lines = list(zip(*(column.to_pylist() for column in ranges.columns), strict=True))
    by_label, failures = {reading.label: reading for reading in readings(context)}, []
    for position in positions:
        value, expected, low, high = lines[position][3:]
        failures.append(
            Failure(by_label[lines[position][:3]], value, expected, high if value > high else low, position)
        )
    evidence = Evidence(context, period, sample, {line[:3]: (line[4], line[6]) for line in lines})
    causes = merged(table_causes(failures, evidence), column_causes(failures, evidence), evidence)
    _count_rows(causes, batches)
    findings = [_finding(cause, context.profile, sample.ranks) for cause in causes]
    return sorted(findings, key=lambda each: -SEVERITIES.index(each.severity))


def _count_rows(causes: list[Cause], batches: Batches) -> None:
    selecting = [cause for cause in causes if cause.conditions]
    for cause in selecting:
        cause.rows = 0
    for rows, _, _ in batches() if selecting else ():
        for cause in selecting:
            cause.rows += int(select(cause.conditions, rows).sum())


def _finding(cause: Cause, profile: Profile, ranks: Ranks) -> Finding:
    return Finding(
        kind=cause.kind,
        column_names=tuple(cause.columns),
        segment=cause.segment and str(cause.segment),
        severity=_severity(cause, profile),
        reason=cause.reason,
        metric=cause.lead.reading.label[0],
        value=cause.lead.value,
        expected=cause.lead.expected,
        failed=tuple(sorted(failure.position for failure in cause.failures)),
        row_count=round(cause.rows),
        conditions=cause.conditions,
        spoiled=cause.spoiled,
        examples=() if cause.odd is None or cause.conditions else tuple(ranks[cause.odd][:EXAMPLES].tolist()),
    )


def _severity(cause: Cause, profile: Profile) -> str:
    if cause.kind == "schema":
        return "low" if cause.spoiled == "nothing" else "high"
    share = cause.rows / max(profile.rows, 1)
    level = 2 if share >= HIGH_SHARE else 1 if share >= MEDIUM_SHARE else 0
    if cause.excess < BARELY and profile.rows:
        level = max(level - 1, 0)
    return SEVERITIES[max(level, 1) if cause.excess >= FAR else level]
