"""Tells Dagster of each partition that a step built.

A ranged run would otherwise record one data version and one check result for the whole range.
"""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from oddlot.pipelines.building.context import Build
from oddlot.pipelines.building.versions import is_reported, mark_reported, reportable, version
from oddlot.pipelines.orchestration.facts import partition_facts
from oddlot.warehouse.digest import digest
from oddlot.warehouse.records import BLOCKED, PASSED

CHECK = "validation"
# On a run with this tag Dagster logs no asset events of its own.
OWN_EVENTS_ONLY = "dagster/defer_asset_events"


def materialisations(
    context: dg.AssetExecutionContext, build: Build, asset: str, asked: range, scope: range | None
) -> Iterator[Any]:
    """Events for the partitions that the run asked for, and for any others in scope that changed."""
    key, own_only = dg.AssetKey([build.monitor.name, asset]), OWN_EVENTS_ONLY in context.run.tags
    versions = _versions(build, asset, scope, () if own_only and scope is None else asked)
    latest = max(versions, default=None)
    single = asked[0] if len(asked) == 1 and asked[0] in versions and not own_only else None
    if single is None:
        yield dg.MaterializeResult(asset_key=key, data_version=dg.DataVersion(digest(list(versions.values()))))
    for ordinal, current in versions.items():
        facts = partition_facts(build, asset, ordinal, is_latest=ordinal == latest)
        if ordinal == single:
            yield dg.MaterializeResult(asset_key=key, data_version=dg.DataVersion(current), metadata=facts)
        else:
            tags = {"dagster/data_version": current, "dagster/data_version_is_user_provided": "true"}
            yield dg.AssetMaterialization(key, partition=build.monitor.calendar.key(ordinal), metadata=facts, tags=tags)
    mark_reported(build, asset, versions)


def check_results(context: dg.AssetExecutionContext, build: Build, asked: range, scope: range | None) -> Iterator[Any]:
    """Never blocking in Dagster, where one failure would stop a whole range: the planner holds the gate."""
    own_only = OWN_EVENTS_ONLY in context.run.tags
    versions = _versions(build, CHECK, scope, () if own_only and scope is None else asked)
    for ordinal in versions:
        validation = build.state.validations.get(ordinal)
        yield dg.AssetCheckEvaluation(
            asset_key=dg.AssetKey([build.monitor.name, "raw"]),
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


def _versions(build: Build, asset: str, scope: range | None, always: range | tuple[()]) -> dict[int, str]:
    changed = (o for o in reportable(build, build.plan.with_history(scope)) if not is_reported(build, asset, o))
    versions = {ordinal: version(build, asset, ordinal) for ordinal in sorted({*always, *changed})}
    return {ordinal: current for ordinal, current in versions.items() if current}
