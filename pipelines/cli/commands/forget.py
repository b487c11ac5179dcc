"""`oddlot forget`."""

from typing import Annotated

import typer

from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, MonitorOption
from oddlot.pipelines.cli.output import print_table, say
from oddlot.warehouse.errors import OddlotError


def forget(
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[SOURCE_FILE]...", help="As named in `sources.file`.")
    ] = None,
    first: Annotated[str | None, typer.Option("--from", help="The first date or partition key of a range.")] = None,
    last: Annotated[str | None, typer.Option("--to", help="The last, included.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the rows, and change nothing.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Bring forgotten rows back.")] = False,
    purge: Annotated[bool, typer.Option("--purge", help="Let go of rows in `replaced`, for good.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Purge without asking.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
    monitor: MonitorOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Move the rows of a file or a range from `raw` to `replaced`."""
    import pyarrow as pa

    from oddlot.pipelines.config.project import open_project
    from oddlot.pipelines.runner.dry_run import open_dry_run
    from oddlot.pipelines.runner.session import open_session
    from oddlot.pipelines.triage.forget import carry_out, choose, propose_to_forget, propose_to_purge, propose_to_undo

    if undo and purge:
        raise OddlotError("Give either --undo or --purge.")
    if bool(first) != bool(last) or not (files or first or undo or purge):
        raise OddlotError("Name a source file, or give both --from and --to.")
    project = open_project(config)
    chosen = project.monitor(monitor)
    propose = propose_to_undo if undo else propose_to_purge if purge else propose_to_forget
    with (open_dry_run if dry_run else open_session)(project, chosen) as session:
        proposal = propose(session.view, choose(session.view, files or [], (first, last) if first and last else None))
        print_table(pa.Table.from_pylist(proposal.by_file(session.view)), format)
        if purge and not (yes or dry_run) and not typer.confirm("Purge these rows for good?", err=True):
            raise OddlotError("Nothing was purged.")
        result = carry_out(session, proposal)
    if purge:
        rows, done, then = sum(count for _, _, count in proposal.rows), "purged from `replaced`", ""
    elif undo:
        rows, done, then = result.added + result.edited, "brought back", " The next `oddlot run` scores them."
    else:
        rows, done = result.replaced, "moved from `raw` to `replaced`"
        then = " The next `oddlot run` redoes what rests on them. The same command with --undo brings them back."
    if dry_run:
        say(f"{chosen.name}: {rows:,} rows would be {done}. Nothing was changed.")
    else:
        say(f"{chosen.name}: {rows:,} rows were {done}.{then}")
