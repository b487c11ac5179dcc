"""An incident's status: what the user last said of it, else whether a rule mutes it, else open."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import datetime

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.config.mute import MuteRule
from oddlot.pipelines.steps.incidents.chaining import is_same_incident
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import DISMISSED, MUTED, OPEN, RESOLVED, Incident, StatusChange

REPAIRED = "its data was repaired"
NO_LONGER_FOUND = "it is no longer found"


def status_change(incident: Incident, status: str, note: str | None, now: datetime, *, by_user: bool) -> StatusChange:
    return StatusChange(
        incident_id=incident.incident_id,
        status=status,
        note=note,
        changed_at=now,
        by_user=by_user,
        kind=incident.kind,
        column_names=incident.column_names,
        segment=incident.segment,
        started_at=incident.started_at,
        ended_at=incident.ended_at,
    )


def with_status(monitor: Monitor, incident: Incident, change: StatusChange | None) -> Incident:
    if change is None:
        is_muted = any(_mutes(monitor, rule, incident) for rule in monitor.mute)
        return replace(incident, status=MUTED if is_muted else OPEN)
    return replace(incident, status=change.status)


def _mutes(monitor: Monitor, rule: MuteRule, incident: Incident) -> bool:
    """Only the leading column counts, so that a rule cannot hide another column's fault."""
    return (
        (not rule.kind or incident.kind in rule.kind)
        and (not rule.column or any(name in rule.column for name in incident.column_names[:1]))
        and (not rule.where or rule.where in incident.within)
        and (not rule.until or incident.ended_at < monitor.calendar.period(rule.until)[1])
    )


def follow_incidents(
    monitor: Monitor,
    before: Mapping[str, Incident],
    found: Iterable[Incident],
    said: Mapping[str, StatusChange],
    repaired: Collection[int],
    now: datetime,
    changes: Changes,
) -> None:
    """Put in `changes` the incidents and statuses that follow from those `found` now, and the `repaired` partitions.

    A status follows its incident to a new id. An incident that is no longer found stays on record if its data was
    repaired or a person had dealt with it. One that only a setting or more history did away with is dropped.
    """
    current = {incident.incident_id: incident for incident in found}
    unplaced = [change for name, change in said.items() if name not in current]
    statuses, moved = {}, set()
    for name, incident in current.items():
        change = said.get(name) or next((each for each in unplaced if is_same_incident(each, incident)), None)
        if change:
            moved.add(change.incident_id)
        # What was resolved is open again if it comes back or goes on.
        if change and change.by_user and not (change.status == RESOLVED and incident.ended_at > change.ended_at):
            statuses[name] = replace(change, incident_id=name)
    statuses |= {change.incident_id: change for change in unplaced if change.incident_id not in moved}
    gone = {}
    for name, incident in before.items():
        if name in current or name in moved or any(is_same_incident(incident, each) for each in current.values()):
            continue
        change, is_repaired = statuses.get(name), any(ordinal in repaired for ordinal in incident.ordinals)
        if change or (is_repaired and incident.status != MUTED):
            gone[name] = replace(incident, is_gone=True)
            if not (change and change.status in (DISMISSED, RESOLVED)):
                note = REPAIRED if is_repaired else NO_LONGER_FOUND
                statuses[name] = status_change(incident, RESOLVED, note, now, by_user=False)
    after = {name: with_status(monitor, each, statuses.get(name)) for name, each in (current | gone).items()}
    changes.remove(Incident, before.keys() - after.keys()).remove(StatusChange, said.keys() - statuses.keys())
    changes.put(*(incident for name, incident in after.items() if before.get(name) != incident))
    changes.put(*(change for name, change in statuses.items() if said.get(name) != change))
