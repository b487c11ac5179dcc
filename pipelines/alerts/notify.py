"""Announces new incidents and failed validations: once each, in one message a run, and never for old history."""

import json
import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from oddlot.pipelines.alerts.webhook import deliver
from oddlot.pipelines.planning.view import MonitorView
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.queries.incidents import incidents_since
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import PASSED, Notice

# News is what the newest few partitions hold, or any that were missed while nothing ran.
RECENT_PARTITIONS = 7
log = logging.getLogger(__name__)


def notify(view: MonitorView, commit: Callable[[Changes], None]) -> None:
    watched, state = view.plan.within(None), view.state
    url = os.environ.get(view.monitor.webhook.url_env)
    if not watched:
        return
    recent = watched[-1] - RECENT_PARTITIONS + 1
    first = min(recent, int(state.fact("announced_through") or recent) + 1)
    known = view.project.ledger.fetch(view.monitor.name, Notice)
    fresh = [each for each in (*_incidents(view, first), *_failures(view, first)) if not _is_known(each, known)]
    changes = Changes().put(*(replace(notice, waiting=bool(url)) for notice in fresh))
    if watched[-1] in state.validations and not view.plan.unscored(range(first, watched[-1] + 1)):
        changes.put(*state.changed_facts(announced_through=str(watched[-1])))
    commit(changes)
    if url and (waiting := [*(notice for notice in known if notice.waiting), *fresh]):
        try:
            deliver(url, view.monitor, [json.loads(notice.payload) for notice in waiting])
        except OddlotError as error:
            log.warning("%s: %s The next run will try again.", view.monitor.name, error)
        else:
            commit(Changes().put(*(replace(notice, waiting=False) for notice in waiting)))


def _is_known(notice: Notice, known: list[Notice]) -> bool:
    """An incident that grows, or is found again after a repair, is the one that was announced."""
    return any(
        (old.kind, old.started_at <= notice.ended_at, notice.started_at <= old.ended_at) == (notice.kind, True, True)
        and (old.segment == notice.segment or not old.segment)
        for old in known
    )


def _incidents(view: MonitorView, first: int) -> Iterator[Notice]:
    with view.project.connect() as connection:
        incidents = incidents_since(connection, view.monitor.name, view.monitor.calendar.start(first))
    for each in incidents:
        payload: dict[str, Any] = {"type": "incident", **vars(each)}
        text = json.dumps(payload, default=lambda time: time.isoformat())
        yield Notice(each.incident_id, "incident", each.segment or "", each.started_at, each.ended_at, text, True)


def _failures(view: MonitorView, first: int) -> Iterator[Notice]:
    for ordinal in view.plan.within(range(first, view.plan.span.stop)):
        validation = view.state.validations.get(ordinal)
        if validation and validation.outcome != PASSED:
            key, start = view.monitor.calendar.key(ordinal), view.monitor.calendar.start(ordinal)
            payload = {
                "type": "validation",
                "partition_key": key,
                "outcome": validation.outcome,
                "reason": validation.detail,
            }
            yield Notice(f"{validation.outcome} {key}", validation.outcome, "", start, start, json.dumps(payload), True)
