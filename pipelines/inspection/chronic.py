"""A monitor that has an incident most of the time: what is behind it, and the rule that would mend it."""

import json
from collections import defaultdict
from dataclasses import dataclass

from oddlot.pipelines.planning.view import MonitorView
from oddlot.warehouse.storage.records import ACTIVE, Incident

RECENT_PARTITIONS, LEAST_PARTITIONS = 28, 10


@dataclass(frozen=True)
class ChronicCause:
    """`rule` is a line of YAML for the monitor's settings."""

    sentence: str
    rule: str


def chronic_cause(view: MonitorView) -> ChronicCause | None:
    """None unless over half of the recent partitions that have rows lie in an active incident."""
    recent = set(view.plan.within(None)[-RECENT_PARTITIONS:])
    by_rule: dict[tuple[tuple[str, str], ...], set[int]] = defaultdict(set)
    for incident in view.state.incidents.values():
        for rule in _rules(incident) if incident.status in ACTIVE else ():
            by_rule[tuple(rule.items())] |= recent.intersection(incident.ordinals)
    red = set().union(*by_rule.values())
    if len(recent) < LEAST_PARTITIONS or 2 * len(red) <= len(recent):
        return None
    # The rule that quietens the most; of those that do as well, the narrowest.
    best = max(by_rule, key=lambda rule: (len(by_rule[rule]), len(rule), rule))
    parts, size = dict(best), view.monitor.partition
    about = (
        f"the column {parts['column']}"
        if "column" in parts
        else f"the segment {parts['where']}"
        if "where" in parts
        else parts["kind"]
    )
    if "column" in parts and "where" in parts:
        about += f" where {parts['where']}"
    settings = ", ".join(f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in best)
    return ChronicCause(
        f"{len(red)} of the last {len(recent)} {size}s have an incident, {len(by_rule[best])} of them about {about}.",
        f"mute: [{{{settings}}}]",
    )


def _rules(incident: Incident) -> list[dict[str, str]]:
    """The rules that would mute it. None is by kind alone where a column or segment could narrow it."""
    column = {"column": incident.column_names[0]} if incident.column_names else {}
    where = {"where": incident.segment} if incident.segment else {}
    subjects = [subject for subject in (column, where, column | where) if subject]
    return [*subjects, *({"kind": incident.kind} | subject for subject in subjects or [{}])]
