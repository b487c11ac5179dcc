"""Each partition's status, and for a stale one the cause."""

import json
from collections import defaultdict
from collections.abc import Iterator

from oddlot.pipelines.planning.plan import ModelPlan, Plan, Unscorable
from oddlot.warehouse.storage.records import Lineage, Result, Status

NAMED_CAUSES = 3


def statuses(plan: Plan) -> list[Status]:
    stale = plan.unscored(None)
    results = plan.state.results
    lineage: dict[str, list[Lineage]] = defaultdict(list)
    if superseded := {results[ordinal].model_id for ordinal in stale if ordinal in results}:
        for link in plan.state.ledger.fetch(plan.monitor.name, Lineage, superseded):
            lineage[link.model_id].append(link)
    newest = max(plan.within(None), default=plan.span.start)
    found = []
    for ordinal in sorted({*plan.span, *plan.state.partitions}):
        result = results.get(ordinal)
        if ordinal not in stale:
            status, detail = _settled(plan, ordinal, newest)
        elif result:
            status, detail = "stale", _why_stale(plan, result, stale[ordinal], lineage[result.model_id])
        else:
            status, detail = "pending", "not scored yet"
        found.append(Status(ordinal, plan.monitor.calendar.key(ordinal), status, detail))
    return found


def _settled(plan: Plan, ordinal: int, newest: int) -> tuple[str, str]:
    if ordinal > plan.last_complete:
        return "open", "not complete yet"
    if ordinal not in plan.span:
        return "out_of_range", "outside `start` and `end`, or a stray time far from all other rows"
    if ordinal not in plan.filled:
        if ordinal in plan.state.partitions:
            return "empty", "its rows were deleted, forgotten or all rejected"
        return (
            ("late", "no rows have arrived yet") if ordinal > newest else ("missing", "no rows, though later ones came")
        )
    model = plan.model_for(ordinal)
    if isinstance(model, Unscorable):
        return model.status, model.detail
    problem = plan.state.results[ordinal].problem
    return ("blocked", problem) if problem else ("scored", "")


def _why_stale(plan: Plan, result: Result, model: ModelPlan, lineage: list[Lineage]) -> str:
    causes = []
    if result.fingerprint != plan.filled[result.ordinal].fingerprint:
        causes.append("its rows changed")
    if result.model_id != model.model_id:
        causes += (
            list(_changed_settings(plan, result)) or list(_changed_inputs(model, lineage)) or ["its windows changed"]
        )
    more = [f"and {len(causes) - NAMED_CAUSES} more"] if len(causes) > NAMED_CAUSES else []
    return (
        "; ".join(causes[:NAMED_CAUSES] + more) or "`alert_on`, the rows just before it, or the way of scoring changed"
    )


def _changed_settings(plan: Plan, result: Result) -> Iterator[str]:
    if old := plan.state.models.get(result.model_id):
        before = json.loads(old.settings)
        now = plan.monitor.recorded_settings
        yield from (f"the setting `{name}` changed" for name in now if now[name] != before.get(name))


def _changed_inputs(model: ModelPlan, lineage: list[Lineage]) -> Iterator[str]:
    for role, name, parts in (("train", "training", model.train), ("validate", "validation", model.validate)):
        before = {link.partition_key: link for link in lineage if link.role == role}
        for part in parts:
            key = part.partition.partition_key
            if (link := before.pop(key, None)) is None:
                yield f"{key} joined its {name} data"
            elif link.fingerprint != part.partition.fingerprint:
                yield f"{name} partition {key} changed"
            elif link.labels != part.labels_digest:
                yield f"labels in {name} partition {key} changed"
        yield from (f"{key} left its {name} data" for key in before)
