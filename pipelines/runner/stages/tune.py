"""Choose epsilon for the fitted models that stale partitions need, and record each with its lineage."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import pyarrow as pa

from oddlot.detectors.core.base import Model
from oddlot.detectors.errors import DetectorError
from oddlot.detectors.thresholds.validation_scores import Totals, ValidationScores
from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.model_batches import Reading, model_batches, reading_of
from oddlot.pipelines.runner.results import ModelsResult
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.steps.partition_input import PartitionInput, only
from oddlot.pipelines.steps.tune import Candidate, score_validation_rows, tune
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Lineage, Parameter, StoredFit, StoredModel

MODELS_PER_COMMIT = 200


def tune_models(session: Session, wanted: Iterable[ModelPlan], *, force: bool = False) -> ModelsResult:
    view, changes, failures, done = session.view, Changes(), {}, 0
    plans = {plan.model_id: plan for plan in wanted if force or plan.model_id not in view.state.models}
    due = [plan for plan in plans.values() if plan.fit_id in view.state.fits]
    for batch in model_batches(due):
        scores = _validation_scores(session, batch)
        tasks = [(view.state.fits[plan.fit_id].file, scores[plan.model_id]) for plan in batch]
        outcomes = session.workers.map(partial(tune, view.store, view.monitor.policy), tasks)
        for plan, outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, DetectorError):
                failures[plan.model_id] = str(outcome)
            else:
                _record(view, plan, view.state.fits[plan.fit_id], *outcome, changes)
        done += len(batch)
        session.progress("tune", done, len(due))
        if done == len(due) or len(changes.written.get(StoredModel, ())) >= MODELS_PER_COMMIT:
            session.commit(changes)
            changes = Changes()
    return ModelsResult(len(due) - len(failures), failures)


def _validation_scores(session: Session, batch: list[ModelPlan]) -> dict[str, list[ValidationScores]]:
    tasks: dict[Reading, tuple[PartitionInput, dict[str, Candidate]]] = {}
    for plan in batch:
        rows, anomalies = sum(part.rows for part in plan.validate), sum(part.anomalies for part in plan.validate)
        totals = Totals(rows, anomalies, session.view.monitor.policy.alert_rate)
        candidate = Candidate(session.view.state.fits[plan.fit_id].file, plan.kinds, totals)
        for part in plan.validate:
            tasks.setdefault(reading_of(part), (part, {}))[1][plan.model_id] = candidate
    scores = defaultdict(list)
    step = partial(score_validation_rows, session.view.store, session.view.monitor.detector.memory)
    fit_ids = {plan.model_id: plan.fit_id for plan in batch}
    readings = [
        (session.view.plan.with_recent_past(part, map(fit_ids.__getitem__, candidates)), candidates)
        for part, candidates in (tasks[reading] for reading in sorted(tasks))
    ]
    for gathered in session.workers.map(step, readings):
        for model_id, part_scores in gathered.items():
            scores[model_id].append(part_scores)
    return scores


def _record(view: MonitorView, plan: ModelPlan, fitted: StoredFit, model: Model, file: str, changes: Changes) -> None:
    tuning, monitor = model.tuning, view.monitor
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
            created_at=view.now,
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
