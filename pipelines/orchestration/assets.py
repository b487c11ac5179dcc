"""A monitor's four partitioned assets and its check."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import dagster as dg

from oddlot.pipelines.building.context import Build
from oddlot.pipelines.building.finishing import finish
from oddlot.pipelines.building.ingesting import ingest_source
from oddlot.pipelines.building.stages import Stage, compute
from oddlot.pipelines.monitor import Monitor
from oddlot.pipelines.orchestration.events import CHECK, check_results, materialisations
from oddlot.pipelines.orchestration.facts import schema_of
from oddlot.warehouse.errors import OddlotError

# A run with this tag redoes whatever is stale, whichever partitions it names.
CATCH_UP = "oddlot/catch_up"
FORCE = "oddlot/force"
PARTITIONS_PER_RUN = 1000

STAGES = {"raw": Stage.VALIDATE, "model": Stage.FIT, "epsilon": Stage.TUNE, "scores": Stage.SCORE}
DESCRIPTIONS = {
    "raw": "The source's rows, each once, and Great Expectations' check of their distribution.",
    "model": "The detector and its Gaussian parameters, fitted on the non-anomalous rows of the training partitions.",
    "epsilon": "The threshold, tuned on the validation partitions: the best F1 where labels allow, else the alert rate.",
    "scores": "A verdict for every row; `anomalies` holds the flagged rows with reasons, and `incidents` groups them.",
}
TABLES = {"raw": "raw", "model": "parameters", "epsilon": "models", "scores": "scores"}
COLUMNS = {
    "model": {
        "model_id": "VARCHAR",
        "feature": "VARCHAR",
        "transform": "VARCHAR",
        "mean": "DOUBLE",
        "variance": "DOUBLE",
    },
    "epsilon": {"model_id": "VARCHAR", "method": "VARCHAR"}
    | dict.fromkeys(["threshold", "precision", "recall", "f1"], "DOUBLE"),
}


@dataclass(frozen=True)
class Builder:
    """How the assets get their build. The command line ingests first, and finishes itself."""

    open: Callable[[], AbstractContextManager[Build]]
    is_driven: bool = False


def monitor_assets(
    monitor: Monitor, partitions: dg.TimeWindowPartitionsDefinition, builder: Builder, upstream: Sequence[Any] = ()
) -> list[dg.AssetsDefinition]:
    train, validate, retrain_every = monitor.windows
    raw, model, epsilon = (dg.AssetKey([monitor.name, name]) for name in ("raw", "model", "epsilon"))
    # A model serves `retrain_every` partitions, so its windows lie up to that many further back.
    age = retrain_every - 1
    dependencies = {
        "raw": list(upstream),
        "model": [_window(raw, -train - validate - age, -validate - 1)],
        "epsilon": [model, _window(raw, -validate - age, -1)],
        "scores": [raw, epsilon],
    }
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return [_asset(monitor, name, partitions, deps, builder) for name, deps in dependencies.items()]


def _window(asset: dg.AssetKey, first: int, last: int) -> dg.AssetDep:
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        mapping = dg.TimeWindowPartitionMapping(first, last, allow_nonexistent_upstream_partitions=True)
    return dg.AssetDep(asset, partition_mapping=mapping)


def _asset(
    monitor: Monitor, name: str, partitions: dg.TimeWindowPartitionsDefinition, deps: list[Any], builder: Builder
) -> dg.AssetsDefinition:
    key = dg.AssetKey([monitor.name, name])
    check = dg.AssetCheckSpec(
        CHECK, asset=key, partitions_def=partitions, description="Schema, row count and each feature's distribution."
    )
    metadata: dict[str, Any] = {"dagster/table_name": f"{monitor.name}.{TABLES[name]}"}
    if name in COLUMNS:
        metadata["dagster/column_schema"] = schema_of(COLUMNS[name])

    @dg.multi_asset(
        name=f"{monitor.name}_{name}",
        specs=[dg.AssetSpec(key, deps=deps, description=DESCRIPTIONS[name], metadata=metadata, kinds={"duckdb"})],
        check_specs=[check] if name == "raw" else [],
        group_name=monitor.name,
        partitions_def=partitions,
        backfill_policy=dg.BackfillPolicy.multi_run(PARTITIONS_PER_RUN),
        # This makes the check's one output optional; its results are logged by partition instead.
        can_subset=name == "raw",
    )
    def step(context):  # type: ignore[no-untyped-def]
        try:
            with builder.open() as build:
                yield from _materialise(context, build, name, builder.is_driven)
        except OddlotError as error:
            raise dg.Failure(str(error), allow_retries=False) from error

    return step


def _materialise(context: dg.AssetExecutionContext, build: Build, name: str, is_driven: bool) -> Iterator[Any]:
    asked, tags = build.monitor.calendar.covering(*context.partition_time_window), context.run.tags
    scope, force = None if CATCH_UP in tags else asked, FORCE in tags
    if name == "raw" and not is_driven:
        ingest_source(build, scope, force=force)
    compute(build, scope, STAGES[name], force=force)
    if not is_driven and _is_last(context, build, name):
        finish(build)
    if context.selected_asset_keys:
        yield from materialisations(context, build, name, asked, scope)
    if name == "raw":
        yield from check_results(context, build, asked, scope)
    for remark in build.tally.remarks if not is_driven else ():
        context.log.warning(remark)
    if not is_driven and _is_last(context, build, name) and (errors := build.errors):
        raise OddlotError("\n".join(errors))


def _is_last(context: dg.AssetExecutionContext, build: Build, name: str) -> bool:
    in_run = context.job_def.asset_layer.executable_asset_keys
    return not any(
        STAGES[later] > STAGES[name] and dg.AssetKey([build.monitor.name, later]) in in_run for later in STAGES
    )
