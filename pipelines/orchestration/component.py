"""oddlot as a Dagster Component."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import dagster as dg

from oddlot.pipelines.orchestration.monitors import UsersPartitions, build_definitions
from oddlot.warehouse.errors import OddlotError

PARTITION_TYPES = {
    "hourly": dg.HourlyPartitionsDefinition,
    "daily": dg.DailyPartitionsDefinition,
    "weekly": dg.WeeklyPartitionsDefinition,
    "monthly": dg.MonthlyPartitionsDefinition,
}


def _partitions(value: Any) -> Any:
    """A definition is a template variable's value, or a `type` and its arguments. Other mappings are by monitor."""
    if not isinstance(value, Mapping):
        return value
    if "start_date" not in value:
        return {monitor: _partitions(each) for monitor, each in value.items()}
    # YAML reads an unquoted date as one, and Dagster wants text.
    arguments = {name: str(each) if name.endswith("_date") else each for name, each in value.items()}
    kind = PARTITION_TYPES.get(arguments.pop("type", None))
    if kind is None:
        raise OddlotError(f"`partitions_def` needs a `type`: {', '.join(PARTITION_TYPES)}.")
    return kind(**arguments)


@dataclass
class OddlotComponent(dg.Component, dg.Resolvable):
    """The monitors of an oddlot.yaml, downstream of the assets that `deps` names for each."""

    config: str = "oddlot.yaml"
    deps: dict[str, list[str]] | None = None
    partitions_def: Annotated[
        UsersPartitions,
        dg.Resolver(
            lambda context, value: _partitions(context.resolve_value(value)),
            model_field_type=dict[str, Any] | str | None,
            description="Your assets' partitions, for every monitor or by monitor.",
        ),
    ] = None

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        upstream = {name: list(map(dg.AssetKey.from_user_string, keys)) for name, keys in (self.deps or {}).items()}
        return build_definitions(context.path / self.config, upstream, partitions_def=self.partitions_def)
