"""Sends each destination what it is owed, and records each message as soon as it is taken."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from oddlot.pipelines.alerts.delivery import deliver
from oddlot.pipelines.alerts.destinations import WEBHOOK, Destination, destinations
from oddlot.pipelines.alerts.messages import Alert, Message
from oddlot.pipelines.alerts.news import first_recent, settle_partitions
from oddlot.pipelines.alerts.notices import VALIDATION, Followed, follow, payload_of
from oddlot.pipelines.planning.view import MonitorView
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import ACTIVE, PASSED, RESOLVED, Notice

Commit = Callable[[Changes], None]
log = logging.getLogger(__name__)


def notify(view: MonitorView, commit: Commit) -> None:
    if not view.plan.within(None):
        return
    stored = {notice.notice_id: notice for notice in view.project.ledger.fetch(view.monitor.name, Notice)}
    targets, changes = destinations(view.project.config, view.monitor), Changes()
    known = stored.values() if view.state.fact("webhook_is_used") else _without_backlog(view, stored.values())
    if any(to.name == WEBHOOK and to.url for to in targets):
        changes.put(*view.state.changed_facts(webhook_is_used="true"))
    followed = follow(known, view.state.incidents, settle_partitions(view, changes), targets)
    notices = stored | {each.notice.notice_id: each.notice for each in followed}
    commit(changes.put(*(notice for name, notice in notices.items() if stored.get(name) != notice)))
    followed.sort(key=lambda each: each.notice.started_at)
    for destination in targets:
        if destination.url or destination.is_configured:
            try:
                _send_owed(view, destination, followed, notices, commit)
            except OddlotError as error:
                log.warning("%s: %s The next run will try again.", view.monitor.name, error)


def _without_backlog(view: MonitorView, notices: Iterable[Notice]) -> Iterator[Notice]:
    """Every monitor has a webhook, but until a run has had its URL, only recent news is kept for it."""
    oldest = view.monitor.calendar.start(first_recent(view))
    for notice in notices:
        yield replace(notice, owed=_without(notice.owed, WEBHOOK)) if notice.ended_at < oldest else notice


def _send_owed(
    view: MonitorView, to: Destination, followed: Sequence[Followed], notices: dict[str, Notice], commit: Commit
) -> None:
    """Keeps `notices` as they are in the ledger."""
    alerts = [alert for each in followed if (alert := _alert(view, to, each))]
    for batch in _batches(to, alerts):
        validations = _failed_validations(view, to, batch, notices) if to.format == "json" else []
        deliver(to, Message(view.monitor.name, batch, [json.loads(each.payload) for each in validations]))
        taken = [*(_after(notices[alert.notice_id], alert, to.name) for alert in batch), *validations]
        commit(Changes().put(*taken))
        notices.update((notice.notice_id, notice) for notice in taken)


def _alert(view: MonitorView, to: Destination, followed: Followed) -> Alert | None:
    """What the destination has yet to hear. One that never took an incident since resolved hears only of its end."""
    notice, incident = followed.notice, followed.incident
    is_closed = followed.status == RESOLVED or (to.is_pager and followed.status not in ACTIVE)
    is_resolved = is_closed and to.takes_resolved
    if not (to.name in notice.owed or (is_resolved and to.name in notice.told)):
        return None
    # An end is told under the id that was announced.
    fields = json.loads(payload_of(incident) if incident and not is_resolved else notice.payload)
    if "incident_id" not in fields:  # a failed validation of the first release, in which no incident is found
        return None
    report_url, zone = view.project.config.report_url, view.monitor.calendar.zone
    return Alert(view.monitor.name, notice.notice_id, fields, is_resolved, report_url, zone)


def _batches(to: Destination, alerts: list[Alert]) -> list[list[Alert]]:
    if to.is_pager:
        return [[alert] for alert in alerts]
    if to.format != "apprise":
        return [alerts] if alerts else []
    # Services show good news and bad in different ways.
    opened, resolved = [each for each in alerts if not each.is_resolved], [each for each in alerts if each.is_resolved]
    return [batch for batch in (opened, resolved) if batch]


def _after(notice: Notice, alert: Alert, name: str) -> Notice:
    told, told_resolved = _without(notice.told, name), _without(notice.told_resolved, name)
    (told_resolved if alert.is_resolved else told).append(name)
    owed, payload = _without(notice.owed, name), json.dumps(alert.fields)
    return replace(notice, owed=owed, told=told, told_resolved=told_resolved, payload=payload)


def _without(names: list[str], name: str) -> list[str]:
    return [each for each in names if each != name]


def _failed_validations(
    view: MonitorView, to: Destination, alerts: Sequence[Alert], notices: Mapping[str, Notice]
) -> list[Notice]:
    """A notice, as it will be once it is told, for each of the alerts' partitions whose failure is new there."""
    incidents = (view.state.incidents.get(alert.fields["incident_id"]) for alert in alerts if not alert.is_resolved)
    failed = []
    for ordinal in sorted({ordinal for incident in incidents if incident for ordinal in incident.ordinals}):
        validation = view.state.validations.get(ordinal)
        if not validation or validation.outcome == PASSED:
            continue
        key, start = view.monitor.calendar.key(ordinal), view.monitor.calendar.start(ordinal)
        name = f"{VALIDATION} {validation.outcome} {key}"
        told = notices[name].told if name in notices else []
        if to.name not in told:
            event = {
                "type": VALIDATION,
                "partition_key": key,
                "outcome": validation.outcome,
                "reason": validation.detail,
            }
            failed.append(Notice(name, VALIDATION, "", start, start, json.dumps(event), told=[*told, to.name]))
    return failed
