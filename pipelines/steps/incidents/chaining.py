"""One incident for each cause: findings of consecutive partitions that show the same thing are joined."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Protocol

from oddlot.pipelines.config.calendar import Calendar
from oddlot.warehouse.digest import digest
from oddlot.warehouse.storage.records import SEVERITIES, Incident, StoredFinding

# Kinds that one cause shows in turn. Flagged rows go with every kind that names their column.
FAMILIES = {"freshness": "volume", "relation": "distribution"}
# An incident that has lasted outlives up to this many clean partitions, as a slight shift fails only on some.
LONGEST_PAUSE = 3
ID_DIGITS = 10


class Cause(Protocol):
    @property
    def kind(self) -> str: ...
    @property
    def column_names(self) -> Sequence[str]: ...
    @property
    def segment(self) -> str | None: ...


class Occurrence(Cause, Protocol):
    @property
    def started_at(self) -> datetime: ...
    @property
    def ended_at(self) -> datetime: ...


def is_same_incident(one: Occurrence, other: Occurrence) -> bool:
    """A repair can move an incident's start, and so give it another id. Its time and its cause still tell it.

    An empty kind stands for any cause.
    """
    overlaps = one.started_at <= other.ended_at and other.started_at <= one.ended_at
    return overlaps and (not (one.kind and other.kind) or is_same_cause(one, other))


def is_same_cause(one: Cause, other: Cause) -> bool:
    """The same family of kinds, a leading column in common, and not in two different segments of one column."""
    if _are_apart(one.segment, other.segment):
        return False
    if _family(one) != _family(other) and "rows" not in (one.kind, other.kind):
        return False
    if _family(one) == _family(other) and (_family(one) == "volume" or not (one.column_names or other.column_names)):
        return True
    return any(a.column_names[:1] and a.column_names[0] in b.column_names for a, b in ((one, other), (other, one)))


def _family(cause: Cause) -> str:
    return FAMILIES.get(cause.kind, cause.kind)


def _are_apart(one: str | None, other: str | None) -> bool:
    return bool(one and other and one != other and one.partition("=")[0] == other.partition("=")[0])


def chain(
    monitor: str, findings: Iterable[StoredFinding], filled: Iterable[int]
) -> list[tuple[Incident, list[StoredFinding]]]:
    """Each incident, with its findings under its id. `filled` are the partitions that have rows.

    A partition with neither rows nor findings, such as a closed day, does not part those on either side.
    """
    findings = sorted(findings, key=lambda finding: (finding.ordinal, finding.number))
    with_rows = set(filled)
    places = {o: place for place, o in enumerate(sorted(with_rows | {finding.ordinal for finding in findings}))}
    chains: list[list[StoredFinding]] = []
    running: list[list[StoredFinding]] = []
    for finding in findings:
        running = [each for each in running if _pause(each, finding, places) <= _allowed_pause(each)]
        if joined := next((each for each in running if _continues(each, finding)), None):
            joined.append(finding)
        else:
            chains.append([finding])
            running.append(chains[-1])
    seen: Counter[str] = Counter()
    newest, incidents = max(with_rows, default=0), []
    for members in chains:
        name = _name(members[0])
        incident_id = digest(monitor, name, seen[name])[:ID_DIGITS]
        seen[name] += 1
        named = [replace(finding, incident_id=incident_id) for finding in members]
        incidents.append((_incident(named, is_late=members[-1].ordinal > newest), named))
    return incidents


def through_silence(incident: Incident, filled: Container[int], judged: range, calendar: Calendar) -> Incident:
    """An outage lasts until rows come again, though the metrics soon take its empty partitions for normal.

    One empty partition and a closed day after it are no outage, unless nothing has come since.
    """
    stop = incident.ordinals[-1] + 1
    while stop in judged and stop not in filled:
        stop += 1
    empty = [ordinal not in filled for ordinal in incident.ordinals]
    if not empty[-1] or (sum(empty) < 2 and stop in judged):
        return incident
    return replace(
        incident,
        ordinals=[*incident.ordinals, *range(incident.ordinals[-1] + 1, stop)],
        last_partition=calendar.key(stop - 1),
        ended_at=calendar.start(stop) - timedelta(microseconds=1),
    )


def _pause(members: list[StoredFinding], finding: StoredFinding, places: dict[int, int]) -> int:
    return places[finding.ordinal] - places[members[-1].ordinal] - 1


def _allowed_pause(members: list[StoredFinding]) -> int:
    return min(len({finding.ordinal for finding in members[-LONGEST_PAUSE - 1 :]}) - 1, LONGEST_PAUSE)


def _continues(members: list[StoredFinding], finding: StoredFinding) -> bool:
    """The findings of one partition were already told apart, by looking at its rows."""
    return members[0].ordinal < finding.ordinal and is_same_cause(_leading(members), finding)


def _leading(members: list[StoredFinding]) -> StoredFinding:
    """The first that says more than which rows are odd."""
    return next((finding for finding in members if finding.kind != "rows"), members[0])


def _name(first: StoredFinding) -> str:
    """What an id follows from: nothing that a rerun, or a repair that leaves the cause, would change."""
    subject = first.column_names[0] if first.column_names and _family(first) != "volume" else _family(first)
    return digest(first.partition_key, subject)


def _incident(members: list[StoredFinding], *, is_late: bool) -> Incident:
    leading = _leading(members)
    scored = [finding for finding in members if finding.peak_score is not None]
    peak = max(scored, key=lambda finding: finding.peak_score or 0.0, default=leading)
    return Incident(
        incident_id=leading.incident_id,
        started_at=min(finding.started_at for finding in members),
        ended_at=max(finding.ended_at for finding in members),
        segment=leading.segment,
        row_count=sum(finding.row_count for finding in members),
        peak_score=peak.peak_score,
        evidence=peak.evidence if leading.kind == "rows" else None,
        reason=peak.reason if leading.kind == "rows" else leading.reason,
        peak_row_key=peak.peak_row_key,
        partition_key=peak.partition_key,
        first_partition=members[0].partition_key,
        last_partition=members[-1].partition_key,
        kind="freshness" if is_late and leading.kind == "volume" else leading.kind,
        column_names=leading.column_names,
        severity=max((finding.severity for finding in members), key=SEVERITIES.index),
        ordinals=sorted({finding.ordinal for finding in members}),
        within=[where for where in leading.within if all(where in finding.within for finding in members)],
    )
