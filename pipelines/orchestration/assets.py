"""A monitor's four partitioned assets and their checks.

They are not one multi-asset, as Dagster allows that only one window on `raw`, and `model` and `epsilon` need two.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import dagster as dg

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.orchestration.checks import checks_on
from oddlot.pipelines.orchestration.execution import Command, OpenSession, execute_step
from oddlot.pipelines.orchestration.graph import SAME, asset_key, parents
from oddlot.pipelines.orchestration.tables import declared_facts
from oddlot.pipelines.planning.versions import ASSETS

DESCRIPTIONS = {
    "raw": "The source's rows, each once, and Great Expectations' check of their distribution.",
    "model": "The detector and its Gaussian parameters, fitted on the non-anomalous rows of the training partitions.",
    "epsilon": "The threshold, tuned on the validation partitions: the best F1 if labels allow, else the alert rate.",
    "scores": "A verdict for every row; `anomalies` holds the flagged rows with reasons, and `incidents` groups them.",
}


def monitor_assets(
    monitor: Monitor,
    partitions: dg.TimeWindowPartitionsDefinition,
    open_session: OpenSession,
    upstream: Sequence[Any] = (),
    command: Command | None = None,
) -> list[dg.AssetsDefinition]:
    def define(name: str) -> dg.AssetsDefinition:
        spec = dg.AssetSpec(
            asset_key(monitor, name),
            deps=_dependencies(monitor, name) or list(upstream),
            description=DESCRIPTIONS[name],
            metadata=declared_facts(monitor, name),
            kinds={"duckdb"},
        )

        @dg.multi_asset(
            name=f"{monitor.name}_{name}",
            specs=[spec],
            check_specs=_check_specs(monitor, name, partitions),
            group_name=monitor.name,
            partitions_def=partitions,
            backfill_policy=dg.BackfillPolicy.single_run(),
            # A check can then run without its asset, and a step need not give an output.
            can_subset=True,
        )
        def step(context):  # type: ignore[no-untyped-def]
            yield from execute_step(context, name, open_session, command)

        return step

    with warnings.catch_warnings():
        for category in (dg.PreviewWarning, dg.BetaWarning):
            warnings.simplefilter("ignore", category)
        return [define(name) for name in ASSETS]


def _dependencies(monitor: Monitor, name: str) -> list[dg.AssetDep]:
    return [
        dg.AssetDep(asset_key(monitor, parent), partition_mapping=None if offsets == SAME else _window(offsets))
        for parent, offsets in parents(monitor, name).items()
    ]


def _window(offsets: range) -> dg.TimeWindowPartitionMapping:
    return dg.TimeWindowPartitionMapping(offsets[0], offsets[-1], allow_nonexistent_upstream_partitions=True)


def _check_specs(monitor: Monitor, asset: str, partitions: dg.PartitionsDefinition) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(
            name,
            asset=asset_key(monitor, asset),
            partitions_def=partitions,
            description=check.description,
            blocking=check.is_blocking(monitor),
        )
        for name, check in checks_on(asset).items()
    ]
