"""What a person can do with an incident."""

from collections.abc import Sequence
from datetime import timedelta

from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.runner.stages.finish import publish
from oddlot.pipelines.steps.incidents.life_cycle import status_change
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import (
    ACCEPT_SHIFT,
    ACKNOWLEDGED,
    DISMISSED,
    EXCLUDE,
    OPEN,
    RESOLVED,
    Incident,
    TrainingRule,
)

STATUSES = {
    "ack": ACKNOWLEDGED,
    "resolve": RESOLVED,
    "dismiss": DISMISSED,
    "reopen": OPEN,
    "accept": DISMISSED,
    "exclude": ACKNOWLEDGED,
}
# The actions that also change what is learned, and the note that each leaves unless the user gives one.
RULES = {"accept": (ACCEPT_SHIFT, "this is the new normal"), "exclude": (EXCLUDE, "do not learn from this period")}


def act_on(session: Session, action: str, ids: Sequence[str], note: str | None = None) -> None:
    """On all of the incidents or none. What rests on a change to training is redone by the next run."""
    session.commit(action_changes(session.view, action, ids, note))
    publish(session)


def action_changes(view: MonitorView, action: str, ids: Sequence[str], note: str | None) -> Changes:
    if action not in STATUSES:
        raise OddlotError(f"{action!r} is not an action. Choose from: {', '.join(STATUSES)}.")
    changes = Changes()
    for incident in [find_incident(view, name) for name in dict.fromkeys(ids)]:
        status, said = STATUSES[action], note
        if action in RULES:
            rule, said = RULES[action][0], note or RULES[action][1]
            calendar, last = view.monitor.calendar, incident.ended_at + timedelta(microseconds=1)
            partitions = calendar.covering(incident.started_at, last)
            starts, ends = calendar.start(partitions.start), calendar.start(partitions.stop)
            changes.put(TrainingRule(incident.incident_id, rule, starts, ends, said, view.now))
        elif action == "reopen" and incident.incident_id in view.state.training_rules:
            changes.remove(TrainingRule, [incident.incident_id])
        # Keeping a period out of training does not bring back an incident that was dealt with.
        if action != "exclude" or incident.status == OPEN:
            changes.put(status_change(incident, status, said, view.now, by_user=True))
    return changes


def find_incident(view: MonitorView, incident_id: str) -> Incident:
    if incident_id not in view.state.incidents:
        raise OddlotError(f"There is no incident {incident_id!r}; `oddlot incidents --all` lists them.")
    return view.state.incidents[incident_id]
