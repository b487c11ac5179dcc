"""Announces incidents: once each, in one message a run, and never for old history.

An incident is news if it lies in rows that came or changed since alerts were last settled, or in a partition that
has since become complete. It is then owed until a run delivers it.
"""

import json
import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime

from oddlot.pipelines.alerts.webhook import deliver
from oddlot.pipelines.planning.assessments import assessed
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.steps.incidents.chaining import is_same_incident
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import ACTIVE, PASSED, Announced, Incident, Notice

# Of the history that a monitor starts with, only this many of the newest partitions are news.
RECENT_PARTITIONS = 7
VALIDATION = "validation"
INCIDENT_FIELDS = (
    *("incident_id", "kind", "severity", "reason", "column_names", "segment", "row_count", "peak_score", "evidence"),
    *("partition_key", "started_at", "ended_at"),
)
log = logging.getLogger(__name__)


def notify(view: MonitorView, commit: Callable[[Changes], None]) -> None:
    if not view.plan.within(None):
        return
    known = {notice.notice_id: notice for notice in view.project.ledger.fetch(view.monitor.name, Notice)}
    changes = Changes()
    news = _settle_partitions(view, changes)
    noticed = {notice.notice_id: notice for notice in _notices(view, news, known)}
    commit(changes.put(*noticed.values()))
    waiting = [notice for notice in (known | noticed).values() if notice.waiting]
    if waiting and (url := os.environ.get(view.monitor.webhook.url_env)):
        waiting.sort(key=lambda notice: (notice.kind == VALIDATION, notice.started_at))
        try:
            deliver(url, view.monitor, [json.loads(notice.payload) for notice in waiting])
        except OddlotError as error:
            log.warning("%s: %s The next run will try again.", view.monitor.name, error)
        else:
            commit(Changes().put(*(replace(notice, waiting=False) for notice in waiting)))


def _settle_partitions(view: MonitorView, changes: Changes) -> set[int]:
    """Record the rows that each assessed partition now has. Returns the partitions in which they are news."""
    calendar, plan = view.monitor.calendar, view.plan
    before = {each.ordinal: each.fingerprint for each in view.project.ledger.fetch(view.monitor.name, Announced)}
    now = {o: plan.filled[o].fingerprint if o in plan.filled else "" for o in assessed(plan)}
    changed = {ordinal for ordinal in now if now[ordinal] != before.get(ordinal)}
    changes.put(*(Announced(ordinal, now[ordinal]) for ordinal in changed))
    # A time, and not an ordinal, so that it still holds when `partition` changes.
    if settled_until := view.state.fact("alerts_settled_until"):
        first = calendar.ordinal(datetime.fromisoformat(settled_until))
    else:
        first = plan.within(None)[-1] - RECENT_PARTITIONS + 1
        first = min(first, max(before, default=first) + 1)
    unsettled = max(first, plan.within(None)[0])
    while unsettled in now:
        unsettled += 1
    changes.put(*view.state.changed_facts(alerts_settled_until=calendar.start(unsettled).isoformat()))
    return {ordinal for ordinal in changed if ordinal in before or ordinal >= first}


def _notices(view: MonitorView, news: set[int], known: dict[str, Notice]) -> Iterator[Notice]:
    """A notice for each incident that has none, waiting if it is news; and the longer span of one that grew."""
    earlier = [notice for notice in known.values() if notice.kind != VALIDATION]
    for incident in view.state.incidents.values():
        if incident.status not in ACTIVE and (notice := known.get(incident.incident_id)) and notice.waiting:
            yield replace(notice, waiting=False)
            continue
        if notice := known.get(incident.incident_id):
            if incident.ended_at > notice.ended_at:
                yield replace(notice, ended_at=incident.ended_at)
            continue
        is_news = not news.isdisjoint(incident.ordinals) and not any(
            is_same_incident(each, incident) for each in earlier
        )
        is_news = is_news and incident.status in ACTIVE
        payload = {"type": "incident"} | {name: getattr(incident, name) for name in INCIDENT_FIELDS}
        yield Notice(
            notice_id=incident.incident_id,
            kind=incident.kind,
            segment=incident.segment or "",
            started_at=incident.started_at,
            ended_at=incident.ended_at,
            payload=json.dumps(payload, default=datetime.isoformat),
            waiting=is_news,
            column_names=incident.column_names,
        )
        if is_news:
            yield from (each for each in _failed_validations(view, incident) if each.notice_id not in known)


def _failed_validations(view: MonitorView, incident: Incident) -> Iterator[Notice]:
    for ordinal in incident.ordinals:
        validation = view.state.validations.get(ordinal)
        if validation and validation.outcome != PASSED:
            key, start = view.monitor.calendar.key(ordinal), view.monitor.calendar.start(ordinal)
            payload = {
                "type": VALIDATION,
                "partition_key": key,
                "outcome": validation.outcome,
                "reason": validation.detail,
            }
            yield Notice(f"{validation.outcome} {key}", VALIDATION, "", start, start, json.dumps(payload), True)
