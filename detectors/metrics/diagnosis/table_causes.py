"""Causes that concern whole rows or the table's shape, and the failed metrics that follow from them."""

import math
from collections.abc import Iterator

from oddlot.detectors.metrics.catalog import repeats, value_shares
from oddlot.detectors.metrics.catalog.table import arrival, duplicates, rejects, schema, staleness, volume
from oddlot.detectors.metrics.diagnosis.cause import Cause
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.metric import Metric, Scale
from oddlot.detectors.metrics.wording import listed, row_count

# A segment is missing if it has less than this share of its usual rows.
MISSING = 0.35


def table_causes(failures: list[Failure], evidence: Evidence) -> list[Cause]:
    """Takes the failures that it explains out of the list."""
    causes = [*_schema(failures, evidence), *_rows(failures, evidence)]
    for metric in (staleness.UNCHANGED_SHARE, arrival.ARRIVAL_SHIFT):
        for lead in _take(failures, metric):
            causes.append(_cause(lead, [], evidence, evidence.profile.rows))
    return causes


def _take(failures: list[Failure], *metrics: Metric) -> list[Failure]:
    return _remove(failures, [failure for metric in metrics for failure in failures if failure.metric is metric])


def _remove(failures: list[Failure], taken: list[Failure]) -> list[Failure]:
    positions = {failure.position for failure in taken}
    failures[:] = [failure for failure in failures if failure.position not in positions]
    return taken


def _cause(lead: Failure, others: list[Failure], evidence: Evidence, rows: float) -> Cause:
    explained = [lead, *(other for other in others if other is not lead)]
    return Cause(lead, explained, lead.metric.kind, evidence.symptom(lead).sentence, rows)


def _schema(failures: list[Failure], evidence: Evidence) -> Iterator[Cause]:
    if not (changed := _take(failures, schema.SCHEMA)):
        return
    changes = {each.column: change for each in changed if (change := schema.change(evidence.context, each.column))}
    sentences = {each.column: evidence.symptom(each).sentence for each in changed}
    added = [name for name, (before, _) in changes.items() if before == schema.ABSENT]
    # The old name of a renamed column comes first.
    names = [name for name in changes if name not in added] + added
    lost = len(names) > len(added)
    for old, (kind, now) in changes.items():
        alike = [name for name in added if changes[name][1] == kind]
        if now == schema.ABSENT and alike:
            sentences[old] = f"column {old} was renamed to {alike[0]}"
            del sentences[alike[0]]
            added.remove(alike[0])
    touched = [each for each in failures if each.column in changes or each.reading.partner in changes]
    cause = _cause(changed[0], changed + _remove(failures, touched), evidence, evidence.profile.rows)
    cause.reason, cause.columns = listed(list(sentences.values())), names
    cause.spoiled = "columns" if lost else "nothing"
    yield cause


def _rows(failures: list[Failure], evidence: Evidence) -> Iterator[Cause]:
    """Rows that are rejected, doubled, lost or too many."""
    profile, causes = evidence.profile, []
    counted = _take(failures, volume.ROW_COUNT)
    more, fewer = [each for each in counted if each.rose], [each for each in counted if not each.rose]
    if doubled := _take(failures, duplicates.DUPLICATE_SHARE, duplicates.DUPLICATE_KEY_SHARE):
        following = doubled + more + _take(failures, repeats.REPEATED_SHARE)
        causes.append(_cause(doubled[0], following, evidence, profile.duplicate_rows + profile.duplicate_keys))
        more = []
    stretches = sorted(_take(failures, *arrival.STRETCHES), key=lambda each: each.expected - each.value)
    missing = _missing_segments(failures, bool(fewer))
    if rejected := _take(failures, rejects.REJECT_SHARE):
        causes.append(_cause(rejected[0], fewer + stretches + missing, evidence, profile.rejected))
    elif more or fewer or stretches or missing:
        causes.append(_volume(more + fewer, stretches, missing, evidence))
    for cause in causes:
        share = min(cause.rows / max(profile.rows, 1), 20)
        cause.failures += _remove(failures, [each for each in failures if _follows(each, share)])
    yield from causes


def _missing_segments(failures: list[Failure], fewer_rows: bool) -> list[Failure]:
    """Largest first. A category whose rows turned null or took another name has not lost them."""
    changed = {each.column for each in failures if not each.metric.follows_mix and each.metric.kind != "relation"}
    missing = [
        each
        for each in failures
        if each.metric is value_shares.ROW_SHARE and each.value < MISSING * each.expected
        if fewer_rows or each.column not in changed
    ]
    return sorted(_remove(failures, missing), key=lambda each: (each.value > 0, -each.expected))


def _volume(counted: list[Failure], stretches: list[Failure], missing: list[Failure], evidence: Evidence) -> Cause:
    rows, everything = evidence.profile.rows, counted + stretches + missing
    expected, most = evidence.ranges.get((volume.ROW_COUNT.name, None, None), (rows, math.inf))
    lost = 1 - rows / expected if counted and expected else 0
    # The lead is what accounts for most of the lost rows.
    accounts = [(each.value - each.expected, each) for each in stretches[:1]]
    accounts += [(each.expected - each.value, each) for each in missing[:1]]
    share, lead = max(accounts, key=lambda pair: pair[0], default=(0, None))
    if lead is None or lost < 0 or share < lost / 3:
        return _cause(counted[0], everything, evidence, abs(rows - expected))
    cause = _cause(lead, everything, evidence, share * expected)
    fewer = rows <= expected * (1 - share / 3)
    if fewer:
        cause.reason += f"; the partition has {row_count(rows)} (usually about {expected:,.0f})"
    else:
        cause.reason += f", though the partition has no fewer rows than usual ({rows:,})"
    if lead.reading.segment:
        cause.segment, cause.columns = lead.reading.segment, [lead.column]
    elif rows > most * (1 - share) and not fewer:
        cause.kind = "freshness"  # the rows are all there, at other times
    return cause


def _follows(failure: Failure, share: float) -> bool:
    """Whether losing or gaining this many rows, for each that is there, could move the metric so far."""
    if failure.metric.scale is Scale.EXTREME:
        return False
    if not failure.metric.follows_mix:
        return share > 0.2 and failure.excess < 1.5
    if failure.metric.scale is Scale.SHARE:
        return abs(failure.value - failure.expected) <= 0.1 + 2 * share or failure.metric is arrival.ARRIVAL_SHIFT
    return failure.excess < 2 + 6 * math.sqrt(share)
