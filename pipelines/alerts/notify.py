"""Announces new incidents and failed validations: once each, in one message a run, and never for old history."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from oddlot.pipelines.alerts.webhook import deliver
from oddlot.pipelines.runner.session import Build
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.queries.incidents import incidents_since
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import PASSED, Notice

# News is what the newest few partitions hold, or any that were missed while nothing ran.
RECENT_PARTITIONS = 7


def notify(build: Build) -> None:
    watched, state = build.plan.within(None), build.state
    url = os.environ.get(build.monitor.webhook.url_env)
    if not watched:
        return
    recent = watched[-1] - RECENT_PARTITIONS + 1
    first = min(recent, int(state.fact("announced_through") or recent) + 1)
    known = build.project.ledger.fetch(build.monitor.name, Notice)
    fresh = [each for each in (*_incidents(build, first), *_failures(build, first)) if not _is_known(each, known)]
    changes = Changes().put(*(replace(notice, waiting=bool(url)) for notice in fresh))
    if watched[-1] in state.validations and not build.plan.unscored(range(first, watched[-1] + 1)):
        changes.put(*state.changed_facts(announced_through=str(watched[-1])))
    state.commit(changes)
    if url and (waiting := [*(notice for notice in known if notice.waiting), *fresh]):
        try:
            deliver(url, build.monitor, [json.loads(notice.payload) for notice in waiting])
        except OddlotError as error:
            build.tally.remarks.append(f"{error} The next run will try again.")
        else:
            state.commit(Changes().put(*(replace(notice, waiting=False) for notice in waiting)))


def _is_known(notice: Notice, known: list[Notice]) -> bool:
    """An incident that grows, or is found again after a repair, is the one that was announced."""
    return any(
        (old.kind, old.started_at <= notice.ended_at, notice.started_at <= old.ended_at) == (notice.kind, True, True)
        and (old.segment == notice.segment or not old.segment)
        for old in known
    )


def _incidents(build: Build, first: int) -> Iterator[Notice]:
    with build.project.connect() as connection:
        incidents = incidents_since(connection, build.monitor.name, build.monitor.calendar.start(first))
    for each in incidents:
        payload: dict[str, Any] = {"type": "incident", **vars(each)}
        text = json.dumps(payload, default=lambda time: time.isoformat())
        yield Notice(each.incident_id, "incident", each.segment or "", each.started_at, each.ended_at, text, True)


def _failures(build: Build, first: int) -> Iterator[Notice]:
    for ordinal in build.plan.within(range(first, build.plan.span.stop)):
        validation = build.state.validations.get(ordinal)
        if validation and validation.outcome != PASSED:
            key, start = build.monitor.calendar.key(ordinal), build.monitor.calendar.start(ordinal)
            payload = {
                "type": "validation",
                "partition_key": key,
                "outcome": validation.outcome,
                "reason": validation.detail,
            }
            yield Notice(f"{validation.outcome} {key}", validation.outcome, "", start, start, json.dumps(payload), True)
