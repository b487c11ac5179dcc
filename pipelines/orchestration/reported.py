"""What Dagster has been told of each partition, by asset or check. It is kept in the ledger, and needs no Dagster."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from oddlot.pipelines.orchestration.checks import CHECKS, CheckOutcome
from oddlot.pipelines.planning.versions import ASSETS, version
from oddlot.pipelines.planning.view import MonitorView
from oddlot.warehouse.digest import digest
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Reported

# A mark is the version that Dagster was last told, or one of these.
NEVER, AGAIN = "", "again"
Marks = Mapping[str, Mapping[int, str]]


def mark_of(view: MonitorView, name: str, ordinal: int) -> str:
    return getattr(view.state.reported.get(ordinal), name, NEVER)


def outcome_version(outcome: CheckOutcome) -> str:
    return digest(outcome.passed, outcome.is_error, outcome.metadata)


def unreported(view: MonitorView, name: str, scope: range | None) -> list[int]:
    """The watched partitions whose asset or check is stale, or differs from what Dagster was told.

    One that Dagster has never been told of counts only if it is in scope and has ever had rows, or for a check if it
    lies in an incident.
    """
    incidents = view.state.incidents.values() if name in CHECKS else ()
    held = {*view.state.partitions, *(ordinal for incident in incidents for ordinal in incident.ordinals)}
    known = {ordinal for ordinal in held if scope is None or ordinal in scope}
    known.update(ordinal for ordinal in view.state.reported if mark_of(view, name, ordinal) != NEVER)
    watched = sorted(ordinal for ordinal in known if ordinal in view.plan.span)
    current: Mapping[int, str | None]
    if name in CHECKS:
        current = {ordinal: outcome_version(each) for ordinal, each in CHECKS[name].evaluate(view, watched).items()}
    else:
        current = {ordinal: version(view, name, ordinal) for ordinal in watched}
    return [ordinal for ordinal in watched if mark_of(view, name, ordinal) != current.get(ordinal)]


def outstanding(view: MonitorView, scope: range | None) -> list[int]:
    """The partitions with work to do, or with work done that Dagster does not know of."""
    due = {ordinal for name in (*ASSETS, *CHECKS) for ordinal in unreported(view, name, scope)}
    return sorted(ordinal for ordinal in due if scope is None or ordinal in scope)


def to_repeat(view: MonitorView, name: str, ordinals: Iterable[int]) -> dict[int, str]:
    """Marks that have these partitions reported again, changed or not, if they ever were."""
    return {ordinal: AGAIN for ordinal in ordinals if mark_of(view, name, ordinal) != NEVER}


def marked(view: MonitorView, marks: Marks) -> Changes:
    by_ordinal: dict[int, dict[str, Any]] = {}
    for name, versions in marks.items():
        for ordinal, each in versions.items():
            if each != mark_of(view, name, ordinal):
                by_ordinal.setdefault(ordinal, {})[name] = each
    known = view.state.reported
    return Changes().put(*(replace(known.get(o) or Reported(o), **fields) for o, fields in by_ordinal.items()))
