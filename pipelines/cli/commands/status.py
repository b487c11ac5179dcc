"""`oddlot status`."""

from typing import TYPE_CHECKING, Annotated

import typer

from oddlot.pipelines.cli.monitors import Rows, for_each_monitor
from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, MonitorOption

if TYPE_CHECKING:
    from oddlot.pipelines.runner.session import Build


def status(
    config: ConfigOption = DEFAULT_CONFIG,
    monitor: MonitorOption = None,
    each: Annotated[bool, typer.Option("--all", help="A line for each partition, not for each stretch.")] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show each partition's status, and what is stale and why. It looks at the source, and changes nothing."""

    def act(build: "Build") -> Rows:
        from oddlot.pipelines.inspection.preview import stretches

        return [dict(vars(stretch)) for stretch in stretches(build, merge=not each)]

    for_each_monitor(config, monitor, format, act, as_trial=True)
