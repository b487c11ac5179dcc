"""Keeps a notice for each incident, and in it which destinations are owed the incident."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from oddlot.pipelines.alerts.destinations import Destination
from oddlot.pipelines.steps.incidents.chaining import is_same_incident
from oddlot.warehouse.storage.records import ACTIVE, RESOLVED, SEVERITIES, Incident, Notice

VALIDATION = "validation"
INCIDENT_FIELDS = (
    *("incident_id", "kind", "severity", "reason", "column_names", "segment", "row_count", "peak_score", "evidence"),
    *("partition_key", "started_at", "ended_at"),
)
# A notice has no severity while its incident is not active.
LEVELS = ("", *SEVERITIES)


@dataclass(frozen=True)
class Followed:
    """A notice, and the incident that it now stands for. There is none if nothing of it is on record."""

    notice: Notice
    incident: Incident | None

    @property
    def status(self) -> str:
        return self.incident.status if self.incident else RESOLVED


def payload_of(incident: Incident) -> str:
    return json.dumps({name: getattr(incident, name) for name in INCIDENT_FIELDS}, default=datetime.isoformat)


def follow(
    known: Iterable[Notice], incidents: Mapping[str, Incident], news: set[int], destinations: Sequence[Destination]
) -> list[Followed]:
    """Every notice as it now stands, with a new one for each incident that has none. `news` are partitions."""
    earlier = [notice for notice in known if notice.kind != VALIDATION]
    found = [incident for incident in incidents.values() if not incident.is_gone]
    pairs = [(notice, _incident_of(notice, incidents, found)) for notice in earlier]
    taken = {incident.incident_id for _, incident in pairs if incident}
    for incident in found:
        if incident.incident_id not in taken:
            is_news = not news.isdisjoint(incident.ordinals) and not any(
                is_same_incident(each, incident) for each in earlier
            )
            pairs.append((_first_notice(incident, is_news=is_news), incident))
    # Where a repair has joined two incidents, two notices stand for one.
    reached = {(each.incident_id, name) for notice, each in pairs if each for name in (*notice.owed, *notice.told)}
    followed = []
    for notice, each in pairs:
        owed = [to.name for to in destinations if to.name in notice.owed]
        if each is None or each.status not in ACTIVE:
            is_silenced = each is not None and each.status != RESOLVED
            followed.append(Followed(replace(notice, severity="", owed=[] if is_silenced else owed), each))
            continue
        is_news = not news.isdisjoint(each.ordinals)
        for to in destinations:
            has_risen = is_news and not to.admits(notice.severity)
            is_due = has_risen or to.name in notice.told_resolved
            if is_due and to.admits(each.severity) and (each.incident_id, to.name) not in reached:
                owed.append(to.name)
                reached.add((each.incident_id, to.name))
        # Without news, a rise waits to be announced until there is some.
        severity = each.severity if is_news else min(notice.severity, each.severity, key=LEVELS.index)
        ended_at = max(notice.ended_at, each.ended_at)
        followed.append(Followed(replace(notice, severity=severity, owed=owed, ended_at=ended_at), each))
    return followed


def _first_notice(incident: Incident, *, is_news: bool) -> Notice:
    return Notice(
        notice_id=incident.incident_id,
        kind=incident.kind,
        segment=incident.segment or "",
        started_at=incident.started_at,
        ended_at=incident.ended_at,
        payload=payload_of(incident),
        column_names=incident.column_names,
        severity="" if is_news else incident.severity,
    )


def _incident_of(notice: Notice, incidents: Mapping[str, Incident], found: Sequence[Incident]) -> Incident | None:
    """Its own, or the one that this became when a repair gave it another id."""
    own = incidents.get(notice.notice_id)
    if own and not own.is_gone:
        return own
    heirs = (incident for incident in found if is_same_incident(notice, incident))
    return max(heirs, key=lambda heir: (heir.status in ACTIVE, LEVELS.index(heir.severity)), default=own)
