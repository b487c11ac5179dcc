"""A monitor's four partitioned assets and its check."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.orchestration.backfills import is_built, mark_built, whole_backfill
from oddlot.pipelines.orchestration.events import CHECK, check_results, log_held_open, materialisations, silent_output
from oddlot.pipelines.orchestration.graph import ASSETS, SAME, asset_key, parents
from oddlot.pipelines.orchestration.tables import declared_facts
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.results import IngestResult, RunResult
from oddlot.pipelines.runner.run import Stage, run_monitor
from oddlot.pipelines.runner.session import Session
from oddlot.warehouse.errors import OddlotError

# A run with this tag redoes whatever is stale, whichever partitions it names.
CATCH_UP = "oddlot/catch_up"
FORCE = "oddlot/force"

STAGES = dict(zip(ASSETS, Stage, strict=True))
DESCRIPTIONS = {
    "raw": "The source's rows, each once, and Great Expectations' check of their distribution.",
    "model": "The detector and its Gaussian parameters, fitted on the non-anomalous rows of the training partitions.",
    "epsilon": "The threshold, tuned on the validation partitions: the best F1 if labels allow, else the alert rate.",
    "scores": "A verdict for every row; `anomalies` holds the flagged rows with reasons, and `incidents` groups them.",
}


@dataclass(frozen=True)
class Builder:
    """How the assets get their view. The command line ingests first, and finishes itself."""

    open: Callable[[], AbstractContextManager[Session]]
    ingested: IngestResult | None = None
    results: list[RunResult] = field(default_factory=list)


def monitor_assets(
    monitor: Monitor, partitions: dg.TimeWindowPartitionsDefinition, builder: Builder, upstream: Sequence[Any] = ()
) -> list[dg.AssetsDefinition]:
    with warnings.catch_warnings():
        for category in (dg.PreviewWarning, dg.BetaWarning):
            warnings.simplefilter("ignore", category)
        deps = {name: _dependencies(monitor, name) or list(upstream) for name in STAGES}
        return [_asset(monitor, name, partitions, deps[name], builder) for name in STAGES]


def _dependencies(monitor: Monitor, name: str) -> list[dg.AssetDep]:
    return [
        dg.AssetDep(asset_key(monitor, parent), partition_mapping=None if offsets == SAME else _window(offsets))
        for parent, offsets in parents(monitor, name).items()
    ]


def _window(offsets: range) -> dg.TimeWindowPartitionMapping:
    return dg.TimeWindowPartitionMapping(offsets[0], offsets[-1], allow_nonexistent_upstream_partitions=True)


def _asset(
    monitor: Monitor, name: str, partitions: dg.TimeWindowPartitionsDefinition, deps: list[Any], builder: Builder
) -> dg.AssetsDefinition:
    key, metadata = asset_key(monitor, name), declared_facts(monitor, name)
    check = dg.AssetCheckSpec(
        CHECK, asset=key, partitions_def=partitions, description="Schema, row count and each feature's distribution."
    )

    @dg.multi_asset(
        name=f"{monitor.name}_{name}",
        specs=[dg.AssetSpec(key, deps=deps, description=DESCRIPTIONS[name], metadata=metadata, kinds={"duckdb"})],
        check_specs=[check] if name == "raw" else [],
        group_name=monitor.name,
        partitions_def=partitions,
        backfill_policy=dg.BackfillPolicy.single_run(),
        # This makes the check's one output optional; its results are logged by partition instead.
        can_subset=name == "raw",
    )
    def step(context):  # type: ignore[no-untyped-def]
        try:
            with builder.open() as session, log_held_open(context):
                yield from _materialise(context, session, name, builder)
        except OddlotError as error:
            raise dg.Failure(str(error), allow_retries=False) from None

    return step


def _materialise(context: dg.AssetExecutionContext, session: Session, name: str, builder: Builder) -> Iterator[Any]:
    scope, force = _scope(context, session.view), FORCE in context.run.tags
    is_last = _is_last(context, session.view, name)
    if is_built(context, session.view):
        yield from silent_output(context, asset_key(session.view.monitor, name))
        return
    backfill = whole_backfill(context, session.view, scope) if name == "raw" and is_last else {}
    scopes: Mapping[str, range | None] = backfill or {name: scope}
    if builder.ingested:
        if not builder.results:
            builder.results.append(run_monitor(session, scope, force=force, ingested=builder.ingested))
        result = builder.results[0]
    else:
        for asset, partitions in scopes.items():
            result = run_monitor(session, partitions, last=STAGES[asset], force=force)
    if name == "raw":
        yield from check_results(session, scope)
    if context.selected_asset_keys:
        for asset, partitions in scopes.items():
            yield from materialisations(context, session, result.failures, asset, partitions)
        yield from silent_output(context, asset_key(session.view.monitor, name))
    if backfill:
        mark_built(context, session)
    if is_last and session.view.errors and not builder.ingested:
        raise OddlotError("\n".join(session.view.errors))


def _scope(context: dg.AssetExecutionContext, view: MonitorView) -> range | None:
    if CATCH_UP in context.run.tags:
        return None
    return view.monitor.calendar.covering(*context.partition_time_window)


def _is_last(context: dg.AssetExecutionContext, view: MonitorView, name: str) -> bool:
    in_run = context.job_def.asset_layer.executable_asset_keys
    return not any(STAGES[later] > STAGES[name] and asset_key(view.monitor, later) in in_run for later in STAGES)
