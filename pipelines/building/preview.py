"""What a run would do, and why. Both calls take a trial build, whose source is already ingested."""

from dataclasses import dataclass

from oddlot.pipelines.building.context import Build
from oddlot.pipelines.building.stages import record_statuses
from oddlot.pipelines.building.validating import validate_partitions


@dataclass(frozen=True)
class PlannedPartition:
    partition_key: str
    steps: str
    why: str


def settle_statuses(build: Build, scope: range | None = None) -> list[int]:
    """Which models are stale depends on which partitions pass, so validate. Returns those validated."""
    validate_partitions(build, scope)
    record_statuses(build)
    return build.tally.validated


def planned_steps(build: Build, scope: range | None, *, force: bool) -> list[PlannedPartition]:
    state, validated = build.state, set(settle_statuses(build, scope))
    stale, withdrawn, seen, planned = build.plan.unscored(scope, force=force), set(build.plan.unfounded()), set(), []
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
