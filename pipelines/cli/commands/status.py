"""`oddlot status`."""

from typing import TYPE_CHECKING, Annotated

import typer

from oddlot.pipelines.cli.monitors import Rows, for_each_monitor
from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, MonitorOption
from oddlot.pipelines.cli.output import say

if TYPE_CHECKING:
    from oddlot.pipelines.runner.session import Session


def status(
    config: ConfigOption = DEFAULT_CONFIG,
    monitor: MonitorOption = None,
    each: Annotated[bool, typer.Option("--all", help="A line for each partition, not for each stretch.")] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show each partition's status, and what is stale and why. It looks at the source, and changes nothing."""

    def act(session: "Session") -> Rows:
        from oddlot.pipelines.inspection.preview import stretches
        from oddlot.pipelines.inspection.skipped import skipped_files
        from oddlot.pipelines.runner.dry_run import settle_statuses

        settle_statuses(session)
        if skipped := skipped_files(session.view):
            say(f"{session.view.monitor.name}: Skipped as hidden, unfinished or not data: {', '.join(skipped)}.")
        return [dict(vars(stretch)) for stretch in stretches(session.view, merge=not each)]

    for_each_monitor(config, monitor, format, act, dry_run=True)
