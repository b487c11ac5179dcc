"""Validate the partitions whose own rows, or whose history, changed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.metric_history import MetricHistory
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.steps.validate.checks import Validated, ValidateTask, validate_partition
from oddlot.pipelines.steps.validate.judge import judge
from oddlot.pipelines.steps.validate.schema import check_schema
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Check, StoredMeasurements, StoredProfile, Validation

# Great Expectations judges the metrics of this many consecutive partitions in one call.
PARTITIONS_PER_CALL = 400


def validate_partitions(session: Session, scope: range | None, *, force: bool = False) -> list[int]:
    """Returns the partitions that it validated."""
    plan = session.view.plan
    forced = plan.judged(scope) if force else range(0)
    ordinals = sorted({*plan.unvalidated(scope), *forced})
    history, done = MetricHistory(session, forced), 0
    for _, group in groupby(ordinals, lambda ordinal: (ordinal - ordinals[0]) // PARTITIONS_PER_CALL):
        batch = list(group)
        _validate(session, history, batch)
        done += len(batch)
        session.progress("validate", done, len(ordinals))
    changes, gone = (
        Changes(),
        [ordinal for ordinal in session.view.state.validations if ordinal not in plan.judged(None)],
    )
    for kind in (Validation, Check, StoredProfile, StoredMeasurements):
        changes.remove(kind, gone)
    session.commit(changes)
    return ordinals


def _validate(session: Session, history: MetricHistory, batch: Sequence[int]) -> None:
    view, changes = session.view, Changes().remove(Check, batch)
    ranges = history.ranges(batch, changes)
    sizes = [len(ranges[ordinal]) for ordinal in batch]
    starts = dict(zip(batch, np.cumsum([0, *sizes]).tolist(), strict=False))
    metrics = pa.concat_tables(ranges[ordinal] for ordinal in batch).combine_chunks()
    metrics = metrics.append_column("ordinal", pa.array(np.repeat(batch, sizes), pa.int64()))
    keys = pa.array([view.monitor.calendar.key(ordinal) for ordinal in batch])
    metrics = metrics.append_column("partition_key", keys.take(np.repeat(np.arange(len(batch)), sizes)))
    failed = _judged(metrics)
    tasks = [
        _task(view, history, ordinal, ranges[ordinal], failed[starts[ordinal] :][:size])
        for ordinal, size in zip(batch, sizes, strict=True)
    ]
    outcomes: list[Validated] = list(session.workers.map(partial(validate_partition, view.store, view.monitor), tasks))
    file = view.store.write("metrics", metrics) if len(metrics) else None
    reasons: dict[int, str] = {}
    for outcome in outcomes:
        changes.put(replace(outcome.validation, metrics_file=file), *outcome.checks)
        reasons |= {starts[outcome.validation.ordinal] + at: reason for at, reason in outcome.reasons.items()}
    changes.put_table(Check, _as_checks(metrics, failed, reasons))
    session.commit(changes)


def _judged(metrics: pa.Table) -> np.ndarray:
    """Whether each metric failed."""
    failed = np.zeros(len(metrics), bool)
    if len(metrics):
        observed, low, high = (metrics[name].to_numpy() for name in ("value", "low", "high"))
        failed[list(judge({"observed": observed, "low": low, "high": high}))] = True
    return failed


def _task(
    view: MonitorView, history: MetricHistory, ordinal: int, ranges: pa.Table, failed: np.ndarray
) -> ValidateTask:
    plan, schema_checks = view.plan, []
    if ordinal in plan.filled:
        earlier = plan.learnable(plan.metrics.before(ordinal, plan.metrics.schema_reach))
        required = view.monitor.detector.required_columns
        schema_checks = check_schema(plan.filled[ordinal], [history.feature_kinds(o) for o in earlier], required)
    return ValidateTask(
        profiled=history.profile_task(ordinal),
        inputs=plan.metrics.validation_inputs(ordinal),
        ranges=ranges,
        failed=np.flatnonzero(failed).tolist(),
        profiles=history.profiles_for(ordinal) if failed.any() else {},
        schema_checks=schema_checks,
        features=sorted({*history.feature_kinds(ordinal), *(check.column_name or "" for check in schema_checks)}),
    )


def _as_checks(metrics: pa.Table, failed: np.ndarray, reasons: Mapping[int, str]) -> pa.Table:
    """Rows of the ledger's `checks`: every failure, and the whole table's other metrics but its schema's."""
    is_main = pc.and_(metrics["segment"].is_null(), pc.not_equal(metrics["metric"], "schema")).to_numpy()
    listed = np.flatnonzero(failed | is_main)
    rows = metrics.take(listed).drop_columns("expected").rename_columns({"metric": "expectation", "value": "observed"})
    added = {
        "success": pa.array(~failed[listed]),
        "blocking": pa.array(np.zeros(len(listed), bool)),
        "detail": pa.array([reasons.get(position) for position in listed.tolist()], pa.string()),
    }
    for name, values in added.items():
        rows = rows.append_column(name, values)
    return rows
