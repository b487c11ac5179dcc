"""Is anything wrong? A monitor's state in a word, and what it rests on."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from oddlot.pipelines.report.context import ReportContext

RECENT_PARTITIONS = 7
SHOWN_ERRORS = 3
LEVELS = ALERT, WARNING, WAITING, GOOD = "alert", "warning", "waiting", "good"


@dataclass(frozen=True)
class HealthLine:
    level: str
    title: str
    detail: str


def health(context: ReportContext) -> list[HealthLine]:
    """The gravest first; there is always one."""
    watched = context.partitions.filter(~pc.field("status").isin(["open", "out_of_range"]))
    recent = watched.slice(max(len(watched) - RECENT_PARTITIONS, 0))
    size = context.monitor.partition
    if not len(recent):
        return [*_unreadable(context), HealthLine(WAITING, "Waiting for data", f"No {size} is complete yet.")]
    window = f"the {counted(len(recent), size)} to {recent['partition_key'][-1]}"
    found = [
        *_incidents(context, recent, window),
        *_unreadable(context),
        *_data_problems(context, watched, recent, window),
        *_model_problems(context),
        *_progress(context, watched, recent),
    ]
    found.sort(key=lambda line: LEVELS.index(line.level))
    flagged = pc.sum(recent["anomalies"]).as_py()
    aside = f" {counted(flagged, 'row')} crossed the threshold." if flagged else ""
    return found or [
        HealthLine(GOOD, "All clear", f"No incident is open, and nothing needs attention in {window}.{aside}")
    ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _unreadable(context: ReportContext) -> list[HealthLine]:
    errors = context.queries.unreadable_sources(SHOWN_ERRORS)["error"].to_pylist()
    return [HealthLine(ALERT, "Source unreadable", error) for error in errors]


def _incidents(context: ReportContext, recent: pa.Table, window: str) -> Iterator[HealthLine]:
    if not (count := context.totals["active"]):
        return
    plural, found = "s" if count > 1 else "", context.partition_incidents
    troubled = sum(key in found and bool(found[key]["severity"]) for key in recent["partition_key"].to_pylist())
    if troubled:
        detail = f"{counted(count, 'open incident')}, showing in {troubled} of {window}."
        yield HealthLine(ALERT, f"Recent incident{plural}", detail)
    else:
        yield HealthLine(WARNING, f"Open incident{plural}", f"{counted(count, 'open incident')}, from before {window}.")


def _model_problems(context: ReportContext) -> Iterator[HealthLine]:
    for model in context.models.slice(0, 1).to_pylist():
        if model["validation_anomalies"] and not model["recall"]:
            labelled = counted(model["validation_anomalies"], "row")
            detail = f"The newest model flags none of the {labelled} labelled anomalous in its validation partitions."
            yield HealthLine(WARNING, "Model misses labels", detail)


def _data_problems(context: ReportContext, watched: pa.Table, recent: pa.Table, window: str) -> Iterator[HealthLine]:
    # Where a partition has incidents, their status says whether it still needs attention.
    found = context.partition_incidents
    dealt_with = {key for key, incidents in found.items() if not incidents["severity"]}
    rows = [row for row in recent.to_pylist() if row["partition_key"] not in dealt_with]
    size = context.monitor.partition
    if blocked := [row for row in rows if row["status"] == "blocked"]:
        yield HealthLine(
            ALERT, "Blocked", f"{blocked[-1]['partition_key']} could not be scored: {blocked[-1]['detail']}."
        )
    if late := watched["status"].to_pylist().count("late"):
        yield HealthLine(ALERT, "Source is quiet", f"No rows for the last {counted(late, size)}.")
    if gaps := sum(row["status"] in ("missing", "empty") for row in rows):
        yield HealthLine(WARNING, "Missing data", f"No rows in {gaps} of {window}.")
    if warned := sum(row["validation"] == "warned" and row["partition_key"] not in found for row in rows):
        yield HealthLine(WARNING, "Failed validation", f"{warned} of {window} looked unlike those before.")


def _progress(context: ReportContext, watched: pa.Table, recent: pa.Table) -> Iterator[HealthLine]:
    counts, size = Counter(watched["status"].to_pylist()), context.monitor.partition
    if behind := counts["stale"] + counts["pending"]:
        yield HealthLine(WARNING, "Out of date", f"{counted(behind, size)} to score; `oddlot run` does it.")
    if (last := recent.to_pylist()[-1])["status"] == "warming_up":
        detail = f"{last['detail'][:1].upper()}{last['detail'][1:]}. To score sooner, lower `train` and `validate`."
        yield HealthLine(WAITING, "Warming up", detail)
