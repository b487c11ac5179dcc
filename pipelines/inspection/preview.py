"""What a run would do, and why. Both calls take a trial build, whose source is already ingested."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from oddlot.pipelines.runner.run import record_statuses
from oddlot.pipelines.runner.session import Build
from oddlot.pipelines.runner.stages.validate import validate_partitions
from oddlot.warehouse.storage.records import WARNED, Status


@dataclass(frozen=True)
class PlannedPartition:
    partition_key: str
    steps: str
    why: str


@dataclass(frozen=True)
class Stretch:
    """Consecutive partitions with the same status, for the same reason."""

    first: str
    last: str
    partitions: int
    status: str
    rows: int
    anomalies: int
    detail: str


def stretches(build: Build, *, merge: bool) -> Iterator[Stretch]:
    settle_statuses(build)
    state = build.state

    def account(status: Status) -> tuple[str, str, int]:
        validation = state.validations.get(status.ordinal)
        warning = f"failed validation: {validation.detail}" if validation and validation.outcome == WARNED else ""
        return status.status, "; ".join(filter(None, [status.detail, warning])), 0 if merge else status.ordinal

    for (name, detail, _), grouped in groupby((state.statuses[o] for o in sorted(state.statuses)), account):
        members = list(grouped)
        rows = sum(state.partitions[each.ordinal].rows for each in members if each.ordinal in state.partitions)
        flagged = sum(state.results[each.ordinal].flagged for each in members if each.ordinal in state.results)
        yield Stretch(members[0].partition_key, members[-1].partition_key, len(members), name, rows, flagged, detail)


def settle_statuses(build: Build, scope: range | None = None) -> list[int]:
    """Which models are stale depends on which partitions pass, so validate. Returns those validated."""
    validate_partitions(build, scope)
    record_statuses(build)
    return build.tally.validated


def planned_steps(build: Build, scope: range | None, *, force: bool) -> list[PlannedPartition]:
    state, validated = build.state, set(settle_statuses(build, scope))
    stale, withdrawn, seen, planned = (
        build.plan.unscored(scope, force=force),
        set(build.plan.orphaned_scores()),
        set(),
        [],
    )
    for ordinal in sorted({*build.tally.changed, *validated, *stale, *withdrawn}):
        steps = {
            "ingest": ordinal in build.tally.changed,
            "validate": ordinal in validated,
            "unscore": ordinal in withdrawn,
        }
        if model := stale.get(ordinal):
            steps["fit"] = model.fit_id not in seen and (force or model.fit_id not in state.fits)
            steps["tune"] = model.model_id not in seen and (force or model.model_id not in state.models)
            steps["score"] = True
            seen |= {model.fit_id, model.model_id}
        status = state.statuses[ordinal]
        why = (
            "new or changed rows" if steps["ingest"] else "a partition that it is compared with, or a setting, changed"
        )
        if model or steps["unscore"]:
            why = status.detail or "forced"
        planned.append(PlannedPartition(status.partition_key, ", ".join(step for step in steps if steps[step]), why))
    return planned
