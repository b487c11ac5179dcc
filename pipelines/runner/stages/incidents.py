"""Assess the partitions whose validation or scores changed, and join all findings into incidents."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial

from oddlot.detectors.metrics.settings import LEAST_HISTORY
from oddlot.pipelines.planning.assessments import assessment_inputs, past_scores
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.steps.incidents.assess import AssessTask, assess
from oddlot.pipelines.steps.incidents.chaining import chain, through_silence
from oddlot.pipelines.steps.incidents.life_cycle import follow_incidents, with_status
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import ACTIVE, PASSED, Assessment, FindingRow, Incident, StoredFinding

Findings = dict[int, list[StoredFinding]]


def update_incidents(session: Session, redone: Collection[int]) -> list[Incident]:
    """Returns the active incidents in the partitions that were `redone`, or whose findings changed.

    It has no scope, as it reads little: a backfill of earlier history changes what was routine after it.
    """
    view = session.view
    held, judged = view.state.assessments, set(view.plan.judged(None))
    inputs = assessment_inputs(view.plan)
    stale = {o: each for o, each in inputs.items() if o in redone or o not in held or held[o].inputs != each}
    found = (incident for incident in view.state.incidents.values() if not incident.is_gone)
    gone = {*held, *(ordinal for incident in found for ordinal in incident.ordinals)} - judged
    if not (stale or gone):
        return []
    stored = _by_partition(view.project.ledger.fetch(view.monitor.name, StoredFinding))
    findings = {ordinal: own for ordinal, own in stored.items() if ordinal not in stale and ordinal not in gone}
    changes = Changes().remove(Assessment, gone).remove(FindingRow, stored.keys() - findings.keys())
    data_version = view.plan.metrics.data_version
    changes.put(*(Assessment(ordinal, each, data_version(ordinal)) for ordinal, each in stale.items()))
    repaired = {o for o in (*stale, *gone) if o in held and held[o].data_version != data_version(o)}
    tasks = [task for ordinal in stale if (task := _task(view, ordinal))]
    step = partial(assess, view.store, view.monitor)
    for task, (own, rows) in zip(tasks, session.map("incidents", step, tasks), strict=True):
        findings[task.ordinal] = own
        changes.put_table(FindingRow, rows)
    changed = _record_incidents(view, stored, findings, repaired, changes)
    session.commit(changes)
    # A partition that has just become late has no findings of its own if the outage is long.
    touched = changed.union(redone, (o for o in stale if o not in held and o not in view.plan.filled))
    active = (incident for incident in session.view.state.incidents.values() if incident.status in ACTIVE)
    return [incident for incident in active if not touched.isdisjoint(incident.ordinals)]


def record_incident_statuses(session: Session) -> None:
    """After a change to the `mute` rules, or to what users have said."""
    monitor, state = session.view.monitor, session.view.state
    current = (with_status(monitor, each, state.status_changes.get(name)) for name, each in state.incidents.items())
    session.commit(Changes().put(*(each for each in current if each != state.incidents[each.incident_id])))


def _task(view: MonitorView, ordinal: int) -> AssessTask | None:
    """None where there can be nothing to find."""
    validation, result = view.state.validations[ordinal], view.state.results.get(ordinal)
    if validation.outcome == PASSED and not (result and (result.problem or result.odd_rows)):
        return None
    model = view.state.models[result.model_id] if result and result.scores_file else None
    past = past_scores(view.plan, ordinal) if model else []
    has_ranges = len(view.plan.learnable(view.plan.metrics.before(ordinal, view.plan.metrics.reach))) >= LEAST_HISTORY
    return AssessTask(
        ordinal, view.plan.filled.get(ordinal), validation, result, model.file if model else None, past, has_ranges
    )


def _record_incidents(
    view: MonitorView, stored: Findings, findings: Findings, repaired: set[int], changes: Changes
) -> set[int]:
    """Returns the partitions whose findings differ from the stored ones, ids aside."""
    chains = chain(view.monitor.name, (each for own in findings.values() for each in own), view.plan.within(None))
    state, plan = view.state, view.plan
    found = [through_silence(each, plan.filled, plan.judged(None), view.monitor.calendar) for each, _ in chains]
    follow_incidents(view.monitor, state.incidents, found, state.status_changes, repaired, view.now, changes)
    named = _by_partition(finding for _, members in chains for finding in members)
    changes.remove(StoredFinding, stored.keys() - named.keys())
    rewritten = [ordinal for ordinal in named if named[ordinal] != stored.get(ordinal)]
    changes.put(*(finding for ordinal in rewritten for finding in named[ordinal]))
    return {ordinal for ordinal in rewritten if _unnamed(named[ordinal]) != _unnamed(stored.get(ordinal, []))}


def _unnamed(findings: list[StoredFinding]) -> list[StoredFinding]:
    return [replace(finding, incident_id="") for finding in findings]


def _by_partition(findings: Iterable[StoredFinding]) -> Findings:
    grouped = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: finding.number):
        grouped[finding.ordinal].append(finding)
    return dict(grouped)
