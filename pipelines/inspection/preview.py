"""What a run would do, and why. Both calls take the view of a dry run whose statuses are settled."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby

from oddlot.pipelines.planning.view import MonitorView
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


def stretches(view: MonitorView, *, merge: bool) -> Iterator[Stretch]:
    state = view.state

    def summary(status: Status) -> tuple[str, str, int]:
        validation = state.validations.get(status.ordinal)
        warning = f"failed validation: {validation.detail}" if validation and validation.outcome == WARNED else ""
        return status.status, "; ".join(filter(None, [status.detail, warning])), 0 if merge else status.ordinal

    for (name, detail, _), grouped in groupby((state.statuses[o] for o in sorted(state.statuses)), summary):
        members = list(grouped)
        rows = sum(state.partitions[each.ordinal].rows for each in members if each.ordinal in state.partitions)
        flagged = sum(state.results[each.ordinal].flagged for each in members if each.ordinal in state.results)
        yield Stretch(members[0].partition_key, members[-1].partition_key, len(members), name, rows, flagged, detail)


def planned_steps(
    view: MonitorView, scope: range | None, changed: Collection[int], validated: Collection[int], *, force: bool
) -> list[PlannedPartition]:
    """`changed` and `validated` are the partitions that the dry run ingested and validated."""
    state = view.state
    stale, withdrawn, seen, planned = (
        view.plan.unscored(scope, force=force),
        set(view.plan.orphaned_scores()),
        set(),
        [],
    )
    for ordinal in sorted({*changed, *validated, *stale, *withdrawn}):
        steps = {
            "ingest": ordinal in changed,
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
