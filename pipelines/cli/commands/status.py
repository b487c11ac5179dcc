"""`oddlot status`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from oddlot.pipelines.cli.monitors import Rows, for_each_monitor
from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, MonitorOption
from oddlot.pipelines.cli.output import say

if TYPE_CHECKING:
    from oddlot.pipelines.cli.status_text import Attention
    from oddlot.pipelines.runner.session import Session


def status(
    config: ConfigOption = DEFAULT_CONFIG,
    monitor: MonitorOption = None,
    each: Annotated[bool, typer.Option("--all", help="A line for each partition, not for each stretch.")] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show what needs attention, then the partitions' statuses. It looks at the source, and changes nothing."""
    attention: dict[str, Attention] = {}

    def act(session: "Session") -> Rows:
        from oddlot.pipelines.cli.status_text import Attention
        from oddlot.pipelines.inspection.preview import folded_stretches, stretches
        from oddlot.pipelines.inspection.skipped import skipped_files
        from oddlot.pipelines.runner.dry_run import settle_statuses
        from oddlot.pipelines.runner.summary import log_conditions

        settle_statuses(session)
        view = session.view
        if skipped := skipped_files(view):
            say(f"{view.monitor.name}: Skipped as hidden, unfinished or not data: {', '.join(skipped)}.")
        if format == Format.TABLE:
            attention[view.monitor.name] = Attention.of(view)
        else:
            log_conditions(view)
        found = folded_stretches(view) if format == Format.TABLE and not each else stretches(view, merge=not each)
        return [dict(vars(stretch)) for stretch in found]

    def show(rows: Rows, failures: Mapping[str, list[str]]) -> None:
        from oddlot.pipelines.cli.status_text import print_status

        print_status(attention, failures, rows)

    for_each_monitor(config, monitor, format, act, dry_run=True, show=show)
