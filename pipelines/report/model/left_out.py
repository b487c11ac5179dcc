"""The rows and partitions that the newest model did not learn from."""

import pyarrow as pa

from oddlot.pipelines.report.context import ReportContext
from oddlot.pipelines.report.health import counted
from oddlot.warehouse.storage.records import EXCLUDE

MOST_LISTED = 40


def left_out_of_training(context: ReportContext, lineage: pa.Table) -> list[str]:
    """A sentence for each thing in its training window, and for each rule."""
    model, monitor = context.models.slice(0, 1).to_pylist()[0], context.monitor
    used = set(lineage["partition_key"].to_pylist())
    window = monitor.calendar.between(model["train_start"], model["train_end"])
    keys = set(map(monitor.calendar.key, range(min(window.start, window.stop - monitor.windows.train), window.stop)))
    lines = []
    for row in context.partitions.filter(pa.array([key in keys for key in context.keys])).to_pylist():
        key, failed = row["partition_key"], "; ".join(context.failed_checks.get(row["partition_key"], [])[:1])
        if row["row_count"] and key not in used:
            lines.append(f"{key}, all of it: {failed or 'it is excluded, or before an accepted shift'}")
        elif row["row_count"] and row["validation"] == "warned":
            lines.append(f"{key}, any rows or columns that this spoils: {failed or 'a failed validation'}")
    lines = lines[-MOST_LISTED:]
    if labels := context.queries.anomalous_labels(*context.period(model["train_start"], model["train_end"])):
        lines.append(f"The rows under {counted(labels, 'label')} of yours that call them anomalous")
    if monitor.label:
        lines.append(f"Rows that the column {monitor.label} labels anomalous")
    for rule in context.queries.training_rules(MOST_LISTED).to_pylist():
        start, end = context.clock(rule["starts_at"]), context.clock(rule["ends_at"])
        period = f"{start} to {end}" if rule["action"] == EXCLUDE else f"Rows before {start}, once enough have followed"
        lines.append(f"{period}: {rule['note']} (incident {rule['incident_id']})")
    return lines
