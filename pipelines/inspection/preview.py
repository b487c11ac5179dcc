"""What a run would do, and why. Each call takes the view of a dry run whose statuses are settled."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from oddlot.pipelines.planning.view import MonitorView
from oddlot.warehouse.storage.records import WARNED, Status

GAPS = ("missing", "empty")


@dataclass(frozen=True)
class PlannedPartition:
    partition_key: str
    steps: str
    why: str


@dataclass(frozen=True)
class Stretch:
    """Consecutive partitions with the same status."""

    first: str
    last: str
    partitions: int
    status: str
    rows: int
    anomalies: int
    detail: str


def stretches(view: MonitorView, *, merge: bool) -> Iterator[Stretch]:
    """A change of reason starts a new one."""
    state = view.state

    def summary(status: Status) -> tuple[str, str, int]:
        validation = state.validations.get(status.ordinal)
        warning = f"failed validation: {validation.detail}" if validation and validation.outcome == WARNED else ""
        return status.status, "; ".join(filter(None, [status.detail, warning])), 0 if merge else status.ordinal

    for (name, detail, _), grouped in groupby((state.statuses[o] for o in sorted(state.statuses)), summary):
        yield _stretch(view, list(grouped), name, detail)


def folded_stretches(view: MonitorView) -> Iterator[Stretch]:
    """Fewer, for reading: reasons may differ, and a gap such as a closed weekend does not part those around it."""
    runs: list[list[Status]] = []
    ordered = (view.state.statuses[ordinal] for ordinal in sorted(view.state.statuses))
    for name, members in groupby(ordered, lambda status: status.status):
        if len(runs) > 1 and runs[-1][0].status in GAPS and runs[-2][0].status == name:
            gap = runs.pop()
            runs[-1] += [*gap, *members]
        else:
            runs.append(list(members))
    for run in runs:
        yield _stretch(view, run, run[0].status, "; ".join(_folded_details(view, run)))


def _folded_details(view: MonitorView, run: Sequence[Status]) -> Iterator[str]:
    reasons = list(dict.fromkeys(each.detail for each in run if each.status == run[0].status and each.detail))
    yield from reasons[:1]
    if len(reasons) > 1:
        yield "other reasons too (see --all)"
    for name, count in Counter(each.status for each in run if each.status != run[0].status).items():
        yield f"{count:,} {name}"
    validations = (view.state.validations.get(each.ordinal) for each in run if each.ordinal in view.plan.filled)
    if warned := sum(validation.outcome == WARNED for validation in validations if validation):
        yield f"{warned:,} failed validation"


def _stretch(view: MonitorView, members: Sequence[Status], name: str, detail: str) -> Stretch:
    state = view.state
    rows = sum(state.partitions[each.ordinal].rows for each in members if each.ordinal in state.partitions)
    flagged = sum(state.results[each.ordinal].flagged for each in members if each.ordinal in state.results)
    return Stretch(members[0].partition_key, members[-1].partition_key, len(members), name, rows, flagged, detail)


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
