"""Choose epsilon for the fitted models that stale partitions need, and record each with its lineage."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import pyarrow as pa

from oddlot.detectors.core.base import Model
from oddlot.detectors.errors import DetectorError
from oddlot.detectors.thresholds.epsilon import Totals, ValidationScores
from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.pipelines.runner.model_batches import Reading, model_batches, reading_of
from oddlot.pipelines.runner.session import Build
from oddlot.pipelines.steps.partition_input import PartitionInput, only
from oddlot.pipelines.steps.tune import Candidate, score_validation_rows, tune
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Lineage, Parameter, StoredFit, StoredModel

MODELS_PER_COMMIT = 200


def tune_models(build: Build, wanted: Iterable[ModelPlan], *, force: bool = False) -> None:
    state, changes, done = build.state, Changes(), 0
    plans = {plan.model_id: plan for plan in wanted if force or plan.model_id not in state.models}
    due = [plan for plan in plans.values() if plan.fit_id in state.fits and plan.model_id not in build.failures]
    for batch in model_batches(due):
        evidence = _gather_evidence(build, batch)
        tasks = [(state.fits[plan.fit_id].file, evidence[plan.model_id]) for plan in batch]
        for plan, outcome in zip(
            batch, build.workers.map(partial(tune, build.store, build.monitor.policy), tasks), strict=True
        ):
            if isinstance(outcome, DetectorError):
                build.failures[plan.model_id] = str(outcome)
            else:
                _record(build, plan, state.fits[plan.fit_id], *outcome, changes)
        done += len(batch)
        build.progress("tune", done, len(due))
        if done == len(due) or len(changes.written.get(StoredModel, ())) >= MODELS_PER_COMMIT:
            state.commit(changes)
            changes = Changes()


def _gather_evidence(build: Build, batch: list[ModelPlan]) -> dict[str, list[ValidationScores]]:
    tasks: dict[Reading, tuple[PartitionInput, dict[str, Candidate]]] = {}
    for plan in batch:
        rows, anomalies = sum(part.rows for part in plan.validate), sum(part.anomalies for part in plan.validate)
        totals = Totals(rows, anomalies, build.monitor.policy.alert_rate)
        candidate = Candidate(build.state.fits[plan.fit_id].file, plan.kinds, totals)
        for part in plan.validate:
            tasks.setdefault(reading_of(part), (part, {}))[1][plan.model_id] = candidate
    evidence = defaultdict(list)
    step = partial(score_validation_rows, build.store, build.monitor.detector.memory)
    for gathered in build.workers.map(step, [tasks[reading] for reading in sorted(tasks)]):
        for model_id, part_evidence in gathered.items():
            evidence[model_id].append(part_evidence)
    return evidence


def _record(build: Build, plan: ModelPlan, fitted: StoredFit, model: Model, file: str, changes: Changes) -> None:
    tuning, monitor = model.tuning, build.monitor
    assert tuning is not None
    changes.put(
        StoredModel(
            model_id=plan.model_id,
            fit_id=plan.fit_id,
            detector=monitor.detector_settings["kind"],
            first_partition=monitor.calendar.key(plan.window.anchor),
            train_start=plan.train[0].partition.partition_key,
            train_end=plan.train[-1].partition.partition_key,
            validate_start=plan.validate[0].partition.partition_key,
            validate_end=plan.validate[-1].partition.partition_key,
            train_rows=fitted.train_rows,
            validation_rows=tuning.rows,
            validation_anomalies=tuning.anomalies,
            threshold=model.threshold,
            method=tuning.method,
            note=tuning.note,
            precision=tuning.precision,
            recall=tuning.recall,
            f1=tuning.f1,
            chance_rate=tuning.chance_rate,
            settings=json.dumps(monitor.recorded_settings),
            columns=json.dumps(only(plan.kinds, model.columns)),
            left_out=json.dumps(dict(model.left_out)),
            file=file,
            created_at=build.now,
        )
    )
    for role, parts in (("train", plan.train), ("validate", plan.validate)):
        for part in parts:
            used = part.partition
            changes.put(
                Lineage(plan.model_id, used.partition_key, role, used.fingerprint, part.labels_digest, used.sources)
            )
    parameters = model.parameters()
    changes.put_table(Parameter, parameters.append_column("model_id", pa.repeat(plan.model_id, len(parameters))))
    build.tally.tuned += 1
