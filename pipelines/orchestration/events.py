"""Tells Dagster of each partition that a step built.

A ranged run would otherwise record one data version and one check result for the whole range.
"""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import dagster as dg
from dagster._core.storage.event_log import SqliteEventLogStorage

from oddlot.pipelines.orchestration.facts import partition_facts
from oddlot.pipelines.orchestration.graph import ASSETS, asset_key, parents
from oddlot.pipelines.orchestration.tables import table_facts
from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.pipelines.planning.versions import as_reported, is_reported, reportable, version
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.session import Session
from oddlot.warehouse.storage.records import BLOCKED, PASSED

CHECK = "validation"
# On a run with this tag Dagster logs no asset events of its own.
OWN_EVENTS_ONLY = "dagster/defer_asset_events"


@contextmanager
def log_held_open(context: dg.AssetExecutionContext) -> Iterator[None]:
    """Dagster connects anew for each event, and SQLite rewrites its file whenever the last connection closes."""
    log = context.instance.event_log_storage
    with ExitStack() as stack:
        if type(log) is SqliteEventLogStorage:
            for path in map(log.path_for_shard, ("index", context.run.run_id)):
                stack.enter_context(closing(sqlite3.connect(path))).execute("PRAGMA schema_version").fetchall()
        yield


def materialisations(
    context: dg.AssetExecutionContext, session: Session, failures: Mapping[str, str], asset: str, scope: range | None
) -> Iterator[Any]:
    """Events for the partitions that the run asked for, and for any others in scope that changed."""
    key, versions = asset_key(session.view.monitor, asset), _versions(session.view, failures, asset, scope)
    _repeat_dependents(
        session, asset, [ordinal for ordinal in versions if not is_reported(session.view, asset, ordinal)]
    )
    provenance, latest = _provenance(context, session.view, asset), max(versions, default=None)
    for ordinal, facts in partition_facts(session.view, session.workers, failures, asset, list(versions)):
        yield dg.AssetMaterialization(
            key,
            partition=session.view.monitor.calendar.key(ordinal),
            # The UI describes an asset's whole table by its latest event.
            metadata=facts | table_facts(session.view, asset) if ordinal == latest else facts,
            tags=provenance | {"dagster/data_version": versions[ordinal]},
        )
    session.commit(as_reported(session.view, asset, versions))


def check_results(session: Session, scope: range | None) -> Iterator[dg.AssetCheckEvaluation]:
    """Never blocking in Dagster, where one failure would stop a whole range: the planner holds the gate."""
    versions = _versions(session.view, {}, CHECK, scope)
    for ordinal in versions:
        validation = session.view.state.validations.get(ordinal)
        yield dg.AssetCheckEvaluation(
            asset_key=asset_key(session.view.monitor, "raw"),
            check_name=CHECK,
            partition=session.view.monitor.calendar.key(ordinal),
            passed=validation is None or validation.outcome == PASSED,
            severity=dg.AssetCheckSeverity("ERROR" if validation and validation.outcome == BLOCKED else "WARN"),
            metadata={"outcome": validation.outcome, "failures": validation.detail}
            if validation
            else {"outcome": "no rows"},
            blocking=False,
        )
    session.commit(as_reported(session.view, CHECK, versions))


def _versions(view: MonitorView, failures: Mapping[str, str], asset: str, scope: range | None) -> dict[int, str]:
    history = view.plan.with_history(scope)
    # A partition without rows is known to Dagster only if a backfill once asked for it.
    known = {*reportable(view, history), *(o for o in view.state.reported if history is None or o in history)}
    changed = (ordinal for ordinal in known if ordinal in view.plan.span and not is_reported(view, asset, ordinal))
    ordinals = sorted({*(scope or ()), *changed})
    return {o: current for o in ordinals if (current := version(view, asset, o) or _unmade(view, failures, asset, o))}


def _unmade(view: MonitorView, failures: Mapping[str, str], asset: str, ordinal: int) -> str | None:
    """A model that cannot be made is an outcome too; a backfill would otherwise never go on to the scores."""
    model = view.plan.model_for(ordinal) if failures else None
    if isinstance(model, ModelPlan) and failures.keys() & {model.fit_id, model.model_id}:
        return {"model": model.fit_id, "epsilon": model.model_id}.get(asset)
    return None


def _provenance(context: dg.AssetExecutionContext, view: MonitorView, asset: str) -> dict[str, str]:
    """With these tags a partition looks stale only once a parent's version changes, and not at its every rerun."""
    tags = {"dagster/data_version_is_user_provided": "true"}
    for parent in parents(view.monitor, asset):
        key = asset_key(view.monitor, parent)
        for newest in context.instance.fetch_materializations(key, limit=1).records:
            tags["dagster/code_version"] = str(view.monitor.detector.version)
            tags[f"dagster/input_data_version/{key.to_user_string()}"] = "by partition"
            tags[f"dagster/input_event_pointer/{key.to_user_string()}"] = str(newest.storage_id)
    return tags


def _repeat_dependents(session: Session, asset: str, changed: Sequence[int]) -> None:
    """Dagster takes all that may rest on a changed partition for stale, so those are told again even if unchanged."""
    for child in ASSETS if changed else ():
        if offsets := parents(session.view.monitor, child).get(asset):
            told = (ordinal for ordinal, reported in session.view.state.reported.items() if getattr(reported, child))
            touched = (
                o for o in told if bisect_left(changed, o + offsets.start) < bisect_left(changed, o + offsets.stop)
            )
            session.commit(as_reported(session.view, child, dict.fromkeys(touched, "")))


def silent_output(context: dg.AssetExecutionContext, key: dg.AssetKey) -> Iterator[dg.MaterializeResult[None]]:
    """Later steps wait for this output, and Dagster would log every partition a second time on seeing it.

    A backfill from the UI cannot be given the tag beforehand, so it is set on this process's copy of the run.
    """
    tags: Any = context.run.tags
    before = dict(tags)
    tags[OWN_EVENTS_ONLY] = "true"
    try:
        yield dg.MaterializeResult(asset_key=key)
    finally:
        tags.clear()
        tags.update(before)
