"""The anomalies that the page lists."""

import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddlot.detectors.explanations.explanation import show_number
from oddlot.pipelines.inspection.explain import row_arguments, shorten
from oddlot.pipelines.report.anomaly_details import anomaly_details
from oddlot.pipelines.report.context import ReportContext


@dataclass(frozen=True)
class ListedAnomaly:
    """`rank` orders rows by score, which JSON cannot carry when it is infinite."""

    key: str
    partition: str
    time: int
    score: str
    threshold: str
    rank: int
    feature: str
    reason: str
    model: str
    incident: str | None
    label: bool | None
    arguments: str
    detail: str | None


def list_anomalies(
    context: ReportContext, anomalies: pa.Table, incidents: pa.Table, most_bytes: int
) -> list[ListedAnomaly]:
    times = context.on_axis(anomalies["event_time"]).tolist()
    ranks = np.argsort(np.argsort(anomalies["score"].to_numpy())).tolist()
    details = anomaly_details(context, anomalies, incidents)
    fits = np.cumsum([len(detail or "") for detail in details]) <= most_bytes
    rows = anomalies.drop_columns(["event_time"]).to_pylist()
    return [
        ListedAnomaly(
            key=row["row_key"],
            partition=row["partition_key"],
            time=time,
            score=show_number(row["score"]),
            threshold=show_number(row["threshold"]),
            rank=rank,
            feature=shorten(row["top_feature"] or ""),
            reason=row["reason"],
            model=row["model_id"],
            incident=row["incident_id"],
            label=json.loads(detail)["label"] if detail else None,
            arguments=row_arguments(context.monitor.name, row["row_key"], row["partition_key"]),
            detail=detail if fit else None,
        )
        for row, time, rank, detail, fit in zip(rows, times, ranks, details, fits, strict=True)
    ]
