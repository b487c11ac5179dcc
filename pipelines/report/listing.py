"""The anomalies and incidents that the page lists."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa

from oddlot.detectors.explanations.explanation import show_number
from oddlot.pipelines.inspection.explain import EVIDENCE, incident_arguments, row_arguments, shorten
from oddlot.pipelines.report.anomaly_details import anomaly_details
from oddlot.pipelines.report.context import ReportContext
from oddlot.pipelines.report.health import counted

UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))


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
    arguments: str
    detail: str | None


@dataclass(frozen=True)
class ListedIncident:
    """`peak` is the place of its strangest row among the listed anomalies."""

    id: str
    started: str
    rows: int
    extent: str
    segment: str | None
    kind: str
    severity: str
    columns: str
    evidence: str | None
    reason: str
    arguments: str
    peak: int | None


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
            arguments=row_arguments(context.monitor.name, row["row_key"], row["partition_key"]),
            detail=detail if fit else None,
        )
        for row, time, rank, detail, fit in zip(rows, times, ranks, details, fits, strict=True)
    ]


def list_incidents(context: ReportContext, incidents: pa.Table, anomalies: list[ListedAnomaly]) -> list[ListedIncident]:
    places = {(anomaly.partition, anomaly.key): place for place, anomaly in enumerate(anomalies)}
    return [
        ListedIncident(
            id=row["incident_id"],
            started=context.clock(row["started_at"]),
            rows=row["row_count"],
            extent=counted(row["row_count"], "row") + _lasting(row["started_at"], row["ended_at"])
            if row["row_count"]
            else "",
            segment=row["segment"],
            kind=row["kind"],
            severity=row["severity"],
            columns=shorten(", ".join(row["column_names"])),
            evidence=EVIDENCE.get(row["evidence"]),
            reason=row["reason"],
            arguments=incident_arguments(context.monitor.name, row["incident_id"]),
            peak=places.get((row["partition_key"], row["peak_row_key"])),
        )
        for row in incidents.to_pylist()
    ]


def _lasting(start: datetime, end: datetime) -> str:
    seconds = (end - start).total_seconds()
    return next((f" in {counted(round(seconds / size), unit)}" for unit, size in UNITS if seconds >= 2 * size), "")
