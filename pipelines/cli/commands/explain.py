"""`oddlot explain`."""

from typing import TYPE_CHECKING, Annotated

import typer

from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, MonitorOption
from oddlot.pipelines.cli.output import print_table, printable

if TYPE_CHECKING:
    import pyarrow as pa

    from oddlot.pipelines.config.monitor import Monitor
    from oddlot.pipelines.inspection.explain import RowVerdict

BAR_WIDTH = 20


def explain(
    key: Annotated[str, typer.Argument(help="A row's key, or an incident's id.")],
    partition: Annotated[str | None, typer.Option(help="The row's partition, where its key is in several.")] = None,
    monitor: MonitorOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TABLE,
) -> None:
    """Say why a row was or was not flagged. For an incident, it is the strangest row."""
    from oddlot.pipelines.config.project import open_project
    from oddlot.pipelines.inspection.explain import explain_key
    from oddlot.pipelines.planning.view import view_monitor

    view = view_monitor(open_project(config), monitor)
    explanation = explain_key(view, key, partition)
    if format == Format.TABLE:
        _print_for_reading(explanation, view.monitor)
    else:
        print_table(_as_table(explanation), format)


def _as_table(explanation: "RowVerdict") -> "pa.Table":
    """One line for each feature; a row with no account still gets one."""
    import pyarrow as pa

    from oddlot.pipelines.inspection.explain import VERDICTS

    model, incident = explanation.model, explanation.incident
    head = vars(explanation.place) | {
        "verdict": VERDICTS[explanation.is_anomaly],
        "is_anomaly": explanation.is_anomaly,
        "score": explanation.score,
        "threshold": model and model.threshold,
        "model_id": model and model.model_id,
        "incident_id": incident and incident.incident_id,
        "label": explanation.explained.label,
        "reason": explanation.reason,
        "caveat": explanation.caveat,
    }
    lines: list[tuple[object, ...]] = []
    for part in explanation.contributions:
        value, expected = (None if isinstance(each, str) else each for each in (part.value, part.expected))
        category = part.value if isinstance(part.value, str) else None
        lines.append((part.feature, value, category, expected, part.low, part.high, part.share))
    names = ("feature", "value", "category", "expected", "low", "high", "share")
    return pa.Table.from_pylist(
        [head | dict(zip(names, line, strict=True)) for line in lines or [(None,) * len(names)]]
    )


def _print_for_reading(explanation: "RowVerdict", monitor: "Monitor") -> None:
    import pyarrow as pa

    from oddlot.pipelines.inspection.explain import feature_line
    from oddlot.pipelines.inspection.explain_text import heading, label_commands
    from oddlot.warehouse.columns import user_columns

    _print_lines(heading(explanation, monitor))
    if lines := [feature_line(part) for part in explanation.contributions]:
        shown = {name: [getattr(line, name) for line in lines] for name in ("feature", "value", "usual")}
        shares = [f"{line.share:4.0%} " + "█" * round(line.share * BAR_WIDTH) for line in lines]
        print_table(pa.table(shown | {"share of the score": shares}), Format.TABLE)
        print()
    row = explanation.explained.row
    print_table(row.select(user_columns(row.column_names)), Format.TABLE)
    print()
    _print_lines(label_commands(explanation, monitor))


def _print_lines(lines: list[tuple[str, str]]) -> None:
    width = max(len(name) for name, _ in lines)
    print("".join(f"{name:<{width}}  {printable(text)}\n" for name, text in lines))
