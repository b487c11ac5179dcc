"""`oddlot evaluate`."""

from typing import Annotated, Any

import typer

from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, MonitorOption
from oddlot.pipelines.cli.output import print_table, say
from oddlot.pipelines.cli.progress import show_progress


def evaluate(
    detector: Annotated[
        list[str] | None, typer.Option(help="A rival detector: a kind, or '{kind: knn, k: 9}'.")
    ] = None,
    features: Annotated[list[str] | None, typer.Option(help="A rival feature list, with commas.")] = None,
    alert_rate: Annotated[list[float] | None, typer.Option(help="A rival alert rate.")] = None,
    tolerance: Annotated[list[float] | None, typer.Option(help="A rival `tolerance` for incidents.")] = None,
    label_delay: Annotated[int, typer.Option(min=0, help="Partitions that pass before a label is known.")] = 0,
    first: Annotated[
        str, typer.Option("--from", help="The first partition to judge.", show_default=False)
    ] = "1700-01-01",
    last: Annotated[str, typer.Option("--to", help="The last one.", show_default=False)] = "2200-01-01",
    config: ConfigOption = DEFAULT_CONFIG,
    monitor: MonitorOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Replay history with no look-ahead, beside any rivals; each rival option may be repeated. It changes nothing."""
    import pyarrow as pa
    import yaml

    from oddlot.pipelines.config.dates import partitions_between
    from oddlot.pipelines.config.project import open_project
    from oddlot.pipelines.inspection import evaluate as evaluation
    from oddlot.pipelines.runner.dry_run import open_dry_run, replay

    rivals: dict[str, dict[str, Any]] = {
        f"detector {kind}": {"detector": yaml.safe_load(kind)} for kind in detector or ()
    }
    rivals |= {f"features {names}": {"features": [n.strip() for n in names.split(",")]} for names in features or ()}
    rivals |= {f"alert rate {rate}": {"threshold": {"alert_rate": rate}} for rate in alert_rate or ()}
    rivals |= {f"tolerance {each}": {"tolerance": each} for each in tolerance or ()}
    project, rows = open_project(config), []
    for each in project.monitors(monitor):
        with show_progress(each.name) as progress, open_dry_run(project, each, progress) as session:
            scope = partitions_between(each.calendar, first, last)
            figures = evaluation.evaluate(replay(session, rivals, scope, label_delay), scope)
        rows += [{"monitor": each.name} | vars(one) for one in figures]
        if not figures[0].labelled_anomalies:
            say(f"{each.name}: no scored row is labelled anomalous, so precision and recall are unknown.")
    print_table(pa.Table.from_pylist(rows), format)
