"""Everything that knows of Dagster."""

from oddlot.pipelines.orchestration.component import OddlotComponent
from oddlot.pipelines.orchestration.monitors import build_definitions

__all__ = ["OddlotComponent", "build_definitions"]
