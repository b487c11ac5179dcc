"""What the person who ran a monitor should know, besides the counts."""

import json
import logging
import shlex
from collections import Counter
from collections.abc import Iterator

from oddlot.pipelines.inspection.chronic import chronic_cause
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.results import IngestResult, RunResult

SHOWN_PROBLEMS = 5
log = logging.getLogger(__name__)


def log_run(view: MonitorView, result: RunResult) -> None:
    for remark in _remarks_on_run(view, result):
        log.warning("%s: %s", view.monitor.name, remark)
    log_conditions(view)


def log_ingest(view: MonitorView, ingested: IngestResult) -> None:
    for remark in _remarks_on_source(view.monitor.name, ingested):
        log.warning("%s: %s", view.monitor.name, remark)


def log_conditions(view: MonitorView) -> None:
    """What holds of the monitor whatever the last run did."""
    for remark in conditions(view):
        log.warning("%s: %s", view.monitor.name, remark)


def _remarks_on_run(view: MonitorView, result: RunResult) -> Iterator[str]:
    name, scores = view.monitor.name, result.scores
    if scores.verdict_changes:
        yield f"{scores.verdict_changes:,} earlier verdicts changed; they are in {name}.verdict_changes."
    yield from _incidents(view, result)
    if result.models.made and scores.scored:
        yield from _left_out(view, scores.scored[-1])


def _remarks_on_source(name: str, ingested: IngestResult) -> Iterator[str]:
    if ingested.rejected:
        yield f"{ingested.rejected:,} rows were rejected; see why with: oddlot sql 'FROM {name}.rejects'"
    if ingested.replaced:
        yield f"{ingested.replaced:,} stored rows were replaced or deleted; they are kept in {name}.replaced."
    for sentence in ingested.kept_in_doubt[:SHOWN_PROBLEMS]:
        yield f"{sentence}. If such rows are deleted ones, say so with `changes: replace` or `changes: window`."
    if (more := len(ingested.kept_in_doubt) - SHOWN_PROBLEMS) > 0:
        yield f"The same goes for {more:,} more files."
    if ingested.equal_across_files:
        yield (
            f"{ingested.equal_across_files:,} rows equal a row of another file, and count as separate events. "
            "If the files overlap, set `key` or `changes: window`."
        )
    if gone := sorted(ingested.gone_and_overlapped):
        yield (
            f"Rows of {len(gone):,} deleted file(s) still count beside those of other files for the same time. "
            f"If they were bad: oddlot forget --monitor {name} {shlex.join(gone[:SHOWN_PROBLEMS])}"
        )


def _incidents(view: MonitorView, result: RunResult) -> Iterator[str]:
    incidents = sorted(result.incidents, key=lambda incident: incident.started_at)
    if (earlier := len(incidents) - SHOWN_PROBLEMS) > 0:
        yield f"{earlier:,} earlier incidents are listed by `oddlot incidents`."
    for each in incidents[-SHOWN_PROBLEMS:]:
        yield f"{each.first_partition}, incident {each.incident_id} ({each.severity}, {each.kind}): {each.reason}"


def _left_out(view: MonitorView, ordinal: int) -> Iterator[str]:
    model = view.state.models[view.state.results[ordinal].model_id]
    if columns := json.loads(model.left_out):
        yield "Left out of the features: " + "; ".join(f"{name} ({why})" for name, why in columns.items()) + "."


def conditions(view: MonitorView) -> Iterator[str]:
    monitor, state, plan = view.monitor, view.state, view.plan
    counts = Counter(status.status for status in state.statuses.values())
    if chronic := chronic_cause(view):
        yield f"{chronic.sentence} If those do not matter, give the monitor this rule: {chronic.rule}"
    if counts["late"]:
        yield f"The source has gone quiet: no rows since {monitor.calendar.key(plan.within(None)[-1])}."
    if counts["out_of_range"] and not (monitor.start or monitor.end):
        yield f"{counts['out_of_range']} stray partitions, far from all other rows, are not scored."
    found = {label for partition in state.partitions.values() for label in partition.found_labels}
    if lost := sum(bool(label.row_key) and label.label_id not in found for label in state.labels.values()):
        yield f"{lost:,} labels name rows that are gone; they are kept in {monitor.name}.labels."
    needed = monitor.windows.train + monitor.windows.validate
    if not view.errors and len(plan.span) <= needed:
        yield (
            f"Warming up: scoring starts after {needed} complete partitions, and there are {len(plan.span)}. "
            "To score sooner, lower `train` and `validate`, or choose a smaller `partition`."
        )
