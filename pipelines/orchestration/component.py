"""oddlot as a Dagster Component."""

import dagster as dg

from oddlot.pipelines.orchestration.monitors import build_definitions


class OddlotComponent(dg.Component, dg.Model, dg.Resolvable):
    """The monitors of an oddlot.yaml, downstream of the assets that `deps` names for each."""

    config: str = "oddlot.yaml"
    deps: dict[str, list[str]] | None = None

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        upstream = {name: list(map(dg.AssetKey.from_user_string, keys)) for name, keys in (self.deps or {}).items()}
        return build_definitions(context.path / self.config, upstream)
