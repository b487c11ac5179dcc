"""`oddlot explain`."""

from typing import TYPE_CHECKING, Annotated

import typer

from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, MonitorOption
from oddlot.pipelines.cli.output import print_table, printable

if TYPE_CHECKING:
    import pyarrow as pa

    from oddlot.pipelines.config.monitor import Monitor
    from oddlot.pipelines.inspection.explain import RowVerdict
    from oddlot.pipelines.inspection.incident import IncidentDetail

BAR_WIDTH = 20


def explain(
    key: Annotated[str, typer.Argument(help="A row's key, or an incident's id.")],
    partition: Annotated[str | None, typer.Option(help="The row's partition, where its key is in several.")] = None,
    monitor: MonitorOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TABLE,
) -> None:
    """Say why a row was or was not flagged; or give an incident's cause and some of its rows."""
    from oddlot.pipelines.config.project import open_project
    from oddlot.pipelines.inspection.explain import explain_row
    from oddlot.pipelines.inspection.incident import incident_detail
    from oddlot.pipelines.planning.view import view_monitor

    view = view_monitor(open_project(config), monitor)
    incident = None if partition else view.state.incidents.get(key)
    detail = incident_detail(view, incident) if incident else None
    row_key: str | None = key
    if incident:
        row_key, partition = None if incident.is_gone else incident.peak_row_key, incident.partition_key
    explanation = None if row_key is None else explain_row(view, row_key, partition)
    if format != Format.TABLE:
        print_table(_as_table(explanation, detail), format)
        return
    if detail:
        _print_incident(detail, view.monitor)
    if explanation:
        _print_for_reading(explanation, view.monitor)


def _as_table(explanation: "RowVerdict | None", detail: "IncidentDetail | None") -> "pa.Table":
    """One line for each feature; a row with no contributions still gets one, and so does an incident with no row."""
    import pyarrow as pa

    head = _row_fields(explanation) if explanation else {}
    if detail:
        incident = detail.incident
        head |= {
            name: getattr(incident, name) for name in ("incident_id", "kind", "severity", "column_names", "segment")
        }
        head |= {"cause": incident.reason, "sample_row_keys": detail.sample_keys}
    lines: list[tuple[object, ...]] = []
    for part in explanation.contributions if explanation else ():
        value, expected = (None if isinstance(each, str) else each for each in (part.value, part.expected))
        category = part.value if isinstance(part.value, str) else None
        lines.append((part.feature, value, category, expected, part.low, part.high, part.share))
    names = ("feature", "value", "category", "expected", "low", "high", "share")
    return pa.Table.from_pylist(
        [head | dict(zip(names, line, strict=True)) for line in lines or [(None,) * len(names)]]
    )


def _row_fields(explanation: "RowVerdict") -> dict[str, object]:
    from oddlot.pipelines.inspection.explain import VERDICTS

    model, incident = explanation.model, explanation.incident
    return vars(explanation.place) | {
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


def _print_incident(detail: "IncidentDetail", monitor: "Monitor") -> None:
    from oddlot.pipelines.inspection.explain_text import incident_commands, incident_heading

    _print_lines(incident_heading(detail, monitor))
    if len(detail.sample) and detail.sample_keys != [detail.incident.peak_row_key]:
        print("Some of its rows:")
        print_table(detail.sample, Format.TABLE)
        print()
    _print_lines(incident_commands(detail.incident))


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
