"""Score the stale partitions, and withdraw the scores that have lost their basis."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pyarrow as pa

from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.results import ScoreResult
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.steps.score.verdict_changes import verdict_changes
from oddlot.pipelines.steps.score.verdicts import Scored, ScoreTask, Scoring, score
from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Partition, Result, ScoreSlice, VerdictChange

RESULTS_PER_COMMIT = 500


def score_partitions(session: Session, stale: Mapping[int, ModelPlan], failures: Mapping[str, str]) -> ScoreResult:
    """`failures` says, by id, why a fit or a model could not be made."""
    view, tasks, blocked = session.view, [], []
    for ordinal, model_plan in stale.items():
        task = _task(view, ordinal, model_plan, failures)
        if isinstance(task, ScoreTask):
            tasks.append(task)
        else:
            blocked.append(task)
    changes = Changes()
    withdrawn = [*(result.ordinal for result in blocked), *view.plan.orphaned_scores()]
    changed = sum(_withdraw(session, ordinal, changes) for ordinal in withdrawn)
    changes.put(*blocked)
    for number, scored in enumerate(session.map("score", partial(score, _scoring(view)), tasks), 1):
        changed += _accept(scored, changes)
        if number % RESULTS_PER_COMMIT == 0:
            session.commit(changes)
            changes = Changes()
    session.commit(changes)
    return ScoreResult([task.blank.ordinal for task in tasks], [result.ordinal for result in blocked], changed)


def _task(view: MonitorView, ordinal: int, planned: ModelPlan, failures: Mapping[str, str]) -> ScoreTask | Result:
    """The task that scores a partition, or the result that says why none can."""
    partition, inputs = view.plan.filled[ordinal], view.plan.score_inputs(ordinal, planned)
    blank = Result(ordinal, partition.partition_key, inputs, partition.fingerprint, planned.model_id, view.now)
    if (model := view.state.models.get(planned.model_id)) is None:
        failure = failures.get(planned.fit_id) or failures.get(planned.model_id)
        return replace(blank, problem=f"no model could be made: {failure}")
    kinds = json.loads(model.columns)
    for name, kind in kinds.items():
        if problem := _mismatch(partition, name, kind):
            return replace(blank, problem=problem, blocking_column=name)
    part = view.plan.with_recent_past(view.plan.part(ordinal), [planned.fit_id])
    return ScoreTask(part, model.file, kinds, blank, view.state.results.get(ordinal))


def _scoring(view: MonitorView) -> Scoring:
    monitor = view.monitor
    return Scoring(
        view.store,
        monitor.detector.memory,
        monitor.group_columns,
        monitor.calendar.length,
        monitor.alert_on,
        monitor.label,
    )


def _mismatch(partition: Partition, name: str, kind: str) -> str | None:
    found = col.kinds_in(partition.columns)
    if name not in found:
        return f"column {name!r}, which its model uses, is missing; restore it, or leave it out with `features`"
    if not col.is_usable_as(found[name], kind):
        return f"column {name!r} holds {found[name]} values, and its model was fitted on {kind} values"
    return None


def _accept(scored: Scored, changes: Changes) -> int:
    """Returns how many verdicts changed."""
    changes.put(scored.result)
    changes.remove(ScoreSlice, [scored.result.ordinal]).put_table(ScoreSlice, scored.slices)
    return _record_verdict_changes(scored.verdict_changes, changes)


def _withdraw(session: Session, ordinal: int, changes: Changes) -> int:
    """Returns how many verdicts changed."""
    view = session.view
    if (old := view.state.results.get(ordinal)) is None:
        return 0
    changes.remove(Result, [ordinal]).remove(ScoreSlice, [ordinal])
    nothing = replace(old, scores_file=None, anomalies_file=None, model_id="", scored_at=view.now)
    (changed,) = session.workers.map(partial(verdict_changes, view.store, old), [nothing])
    return _record_verdict_changes(changed, changes)


def _record_verdict_changes(changed: pa.Table | None, changes: Changes) -> int:
    if changed is None:
        return 0
    changes.put_table(VerdictChange, changed)
    return len(changed)
