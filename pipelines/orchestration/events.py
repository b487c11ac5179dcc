"""Tells Dagster of each partition that a step built.

A ranged run would otherwise record one data version and one check result for the whole range.
"""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import dagster as dg
from dagster._core.storage.event_log import SqliteEventLogStorage

from oddlot.pipelines.orchestration.facts import partition_facts
from oddlot.pipelines.orchestration.graph import ASSETS, asset_key, parents
from oddlot.pipelines.orchestration.tables import table_facts
from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.pipelines.planning.versions import is_reported, mark_reported, reportable, version
from oddlot.pipelines.runner.session import Build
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


def materialisations(context: dg.AssetExecutionContext, build: Build, asset: str, scope: range | None) -> Iterator[Any]:
    """Events for the partitions that the run asked for, and for any others in scope that changed."""
    key, versions = asset_key(build.monitor, asset), _versions(build, asset, scope)
    _repeat_dependents(build, asset, [ordinal for ordinal in versions if not is_reported(build, asset, ordinal)])
    provenance, latest = _provenance(context, build, asset), max(versions, default=None)
    for ordinal, facts in partition_facts(build, asset, list(versions)):
        yield dg.AssetMaterialization(
            key,
            partition=build.monitor.calendar.key(ordinal),
            # The UI describes an asset's whole table by its latest event.
            metadata=facts | table_facts(build, asset) if ordinal == latest else facts,
            tags=provenance | {"dagster/data_version": versions[ordinal]},
        )
    mark_reported(build, asset, versions)


def check_results(build: Build, scope: range | None) -> Iterator[dg.AssetCheckEvaluation]:
    """Never blocking in Dagster, where one failure would stop a whole range: the planner holds the gate."""
    versions = _versions(build, CHECK, scope)
    for ordinal in versions:
        validation = build.state.validations.get(ordinal)
        yield dg.AssetCheckEvaluation(
            asset_key=asset_key(build.monitor, "raw"),
            check_name=CHECK,
            partition=build.monitor.calendar.key(ordinal),
            passed=validation is None or validation.outcome == PASSED,
            severity=dg.AssetCheckSeverity("ERROR" if validation and validation.outcome == BLOCKED else "WARN"),
            metadata={"outcome": validation.outcome, "failures": validation.detail}
            if validation
            else {"outcome": "no rows"},
            blocking=False,
        )
    mark_reported(build, CHECK, versions)


def _versions(build: Build, asset: str, scope: range | None) -> dict[int, str]:
    history = build.plan.with_history(scope)
    # A partition without rows is known to Dagster only if a backfill once asked for it.
    known = {*reportable(build, history), *(o for o in build.state.reported if history is None or o in history)}
    changed = (ordinal for ordinal in known if ordinal in build.plan.span and not is_reported(build, asset, ordinal))
    ordinals = sorted({*(scope or ()), *changed})
    return {o: current for o in ordinals if (current := version(build, asset, o) or _unmade(build, asset, o))}


def _unmade(build: Build, asset: str, ordinal: int) -> str | None:
    """A model that cannot be made is an outcome too; a backfill would otherwise never go on to the scores."""
    model = build.plan.model_for(ordinal) if build.failures else None
    if isinstance(model, ModelPlan) and build.failures.keys() & {model.fit_id, model.model_id}:
        return {"model": model.fit_id, "epsilon": model.model_id}.get(asset)
    return None


def _provenance(context: dg.AssetExecutionContext, build: Build, asset: str) -> dict[str, str]:
    """With these tags a partition looks stale only once a parent's version changes, and not at its every rerun."""
    tags = {"dagster/data_version_is_user_provided": "true"}
    for parent in parents(build.monitor, asset):
        key = asset_key(build.monitor, parent)
        for newest in context.instance.fetch_materializations(key, limit=1).records:
            tags["dagster/code_version"] = str(build.monitor.detector.version)
            tags[f"dagster/input_data_version/{key.to_user_string()}"] = "by partition"
            tags[f"dagster/input_event_pointer/{key.to_user_string()}"] = str(newest.storage_id)
    return tags


def _repeat_dependents(build: Build, asset: str, changed: Sequence[int]) -> None:
    """Dagster takes all that may rest on a changed partition for stale, so those are told again even if unchanged."""
    for child in ASSETS if changed else ():
        if offsets := parents(build.monitor, child).get(asset):
            told = (ordinal for ordinal, reported in build.state.reported.items() if getattr(reported, child))
            touched = (
                o for o in told if bisect_left(changed, o + offsets.start) < bisect_left(changed, o + offsets.stop)
            )
            mark_reported(build, child, dict.fromkeys(touched, ""))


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
