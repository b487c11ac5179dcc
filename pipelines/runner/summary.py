"""What the person who ran a build should know, besides the counts."""

import json
from collections import Counter
from collections.abc import Iterator

from oddlot.pipelines.runner.session import Build
from oddlot.warehouse.storage.records import PASSED

SHOWN_PROBLEMS = 5


def remarks_on_run(build: Build) -> Iterator[str]:
    tally, name = build.tally, build.monitor.name
    if tally.rejected:
        yield f"{tally.rejected:,} rows were rejected; see why with: oddlot sql 'FROM {name}.rejects'"
    if tally.verdict_changes:
        yield f"{tally.verdict_changes:,} earlier verdicts changed; they are in {name}.verdict_changes."
    yield from _problems(build)
    if tally.tuned and tally.scored:
        yield from _left_out(build, tally.scored[-1])
    yield from standing_remarks(build)


def _problems(build: Build) -> Iterator[str]:
    key, state = build.monitor.calendar.key, build.state
    failed = (state.validations[ordinal] for ordinal in build.tally.validated)
    lines = [
        f"{key(each.ordinal)} failed validation ({each.outcome}): {each.detail}"
        for each in failed
        if each.outcome != PASSED
    ]
    lines += [
        f"{r.partition_key} is blocked: {r.problem}"
        for r in state.results.values()
        if r.problem and r.scored_at == build.now
    ]
    yield from lines[-SHOWN_PROBLEMS:]
    if len(lines) > SHOWN_PROBLEMS:
        yield f"{len(lines) - SHOWN_PROBLEMS:,} earlier partitions have such findings too; `oddlot status` lists them."


def _left_out(build: Build, ordinal: int) -> Iterator[str]:
    model = build.state.models[build.state.results[ordinal].model_id]
    if columns := json.loads(model.left_out):
        yield "Left out of the features: " + "; ".join(f"{name} ({why})" for name, why in columns.items()) + "."


def standing_remarks(build: Build) -> Iterator[str]:
    yield from build.tally.remarks
    plan, key, windows = build.plan, build.monitor.calendar.key, build.monitor.windows
    counts = Counter(status.status for status in build.state.statuses.values())
    if counts["late"]:
        yield f"The source has gone quiet: no rows since {key(plan.within(None)[-1])}."
    if counts["out_of_range"] and not (build.monitor.start or build.monitor.end):
        yield f"{counts['out_of_range']} stray partitions, far from all other rows, are not scored."
    found = {label for partition in build.state.partitions.values() for label in partition.found_labels}
    if lost := sum(bool(label.row_key) and label.label_id not in found for label in build.state.labels.values()):
        yield f"{lost:,} labels name rows that are gone; they are kept in {build.monitor.name}.labels."
    if not build.errors and len(plan.span) <= windows.train + windows.validate:
        yield (
            f"Warming up: scoring starts after {windows.train + windows.validate} complete partitions, and there are "
            f"{len(plan.span)}. To score sooner, lower `train` and `validate`, or choose a smaller `partition`."
        )
