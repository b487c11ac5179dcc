"""Score the stale partitions, and withdraw the scores that have lost their basis."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.pipelines.runner.session import Build
from oddlot.pipelines.steps.incidents.episodes import Grouping
from oddlot.pipelines.steps.score.verdict_changes import verdict_changes
from oddlot.pipelines.steps.score.verdicts import Scored, ScoreTask, Scoring, score
from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Episode, Partition, Result, ScoreSlice, VerdictChange

RESULTS_PER_COMMIT = 500


def score_partitions(build: Build, stale: Mapping[int, ModelPlan]) -> None:
    plan, changes, tasks = build.plan, Changes(), []
    for ordinal, model_plan in stale.items():
        partition, previous = plan.filled[ordinal], build.state.results.get(ordinal)
        inputs = plan.score_inputs(ordinal, model_plan)
        blank = Result(ordinal, partition.partition_key, inputs, partition.fingerprint, model_plan.model_id, build.now)
        model = build.state.models.get(model_plan.model_id)
        kinds = json.loads(model.columns) if model else {}
        if model and not (problem := _mismatch(partition, kinds)):
            tasks.append(ScoreTask(plan.part(ordinal), model.file, kinds, blank, previous))
        else:
            failure = build.failures.get(model_plan.fit_id) or build.failures.get(model_plan.model_id)
            problem = problem if model else f"no model could be made: {failure}"
            _withdraw(build, ordinal, changes)
            changes.put(replace(blank, problem=problem))
    for ordinal in plan.orphaned_scores():
        _withdraw(build, ordinal, changes)
    for number, scored in enumerate(build.run("score", partial(score, _scoring(build)), tasks), 1):
        _accept(build, scored, changes)
        if number % RESULTS_PER_COMMIT == 0:
            build.state.commit(changes)
            changes = Changes()
    build.state.commit(changes)


def _scoring(build: Build) -> Scoring:
    monitor, memory = build.monitor, build.monitor.detector.memory
    columns = tuple(dict.fromkeys([*monitor.segment, *memory.entity]))
    grouping = Grouping(columns, monitor.calendar.length, memory.rows + 1)
    return Scoring(build.store, memory, grouping, monitor.alert_on, monitor.label)


def _mismatch(partition: Partition, kinds: Mapping[str, str]) -> str | None:
    found = col.kinds_in(partition.columns)
    for name, kind in kinds.items():
        if name not in found:
            return f"column {name!r}, which its model uses, is missing; restore it, or leave it out with `features`"
        if not col.is_usable_as(found[name], kind):
            return f"column {name!r} holds {found[name]} values, and its model was fitted on {kind} values"
    return None


def _accept(build: Build, scored: Scored, changes: Changes) -> None:
    changes.remove(Episode, [scored.result.ordinal]).put(scored.result, *scored.episodes)
    changes.remove(ScoreSlice, [scored.result.ordinal]).put_table(ScoreSlice, scored.slices)
    build.tally.scored.append(scored.result.ordinal)
    if scored.verdict_changes is not None:
        changes.put_table(VerdictChange, scored.verdict_changes)
        build.tally.verdict_changes += len(scored.verdict_changes)


def _withdraw(build: Build, ordinal: int, changes: Changes) -> None:
    if old := build.state.results.get(ordinal):
        changes.remove(Result, [ordinal]).remove(Episode, [ordinal]).remove(ScoreSlice, [ordinal])
        nothing = replace(old, scores_file=None, anomalies_file=None, model_id="", scored_at=build.now)
        (changed,) = build.workers.map(partial(verdict_changes, build.store, old), [nothing])
        if changed is not None:
            changes.put_table(VerdictChange, changed)
            build.tally.verdict_changes += len(changed)
