"""The asset checks. Each gives a verdict for each partition, and none needs Dagster to do so."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.planning.assessments import assessed
from oddlot.pipelines.planning.view import MonitorView
from oddlot.warehouse.storage.records import ACTIVE, BLOCKED, PASSED, SEVERITIES


@dataclass(frozen=True)
class CheckOutcome:
    """A failure is a warning unless `is_error`. Only an error can block."""

    passed: bool
    metadata: Mapping[str, str | int]
    is_error: bool = False


@dataclass(frozen=True)
class Check:
    """`evaluate` leaves out the partitions that it cannot judge yet.

    `is_blocking` says whether an error in a partition that a run names stops the run's assets downstream.
    """

    asset: str
    description: str
    evaluate: Callable[[MonitorView, Iterable[int]], dict[int, CheckOutcome]]
    is_blocking: Callable[[Monitor], bool] = lambda _: False


def _validation(view: MonitorView, ordinals: Iterable[int]) -> dict[int, CheckOutcome]:
    outcomes, judged, waiting = {}, view.plan.judged(None), set(view.plan.unvalidated(None))
    for ordinal in ordinals:
        if ordinal not in judged:
            outcomes[ordinal] = CheckOutcome(True, {"outcome": "no rows"})
        elif ordinal not in waiting:
            found = view.state.validations[ordinal]
            metadata = {"outcome": found.outcome, "failures": found.detail}
            outcomes[ordinal] = CheckOutcome(found.outcome == PASSED, metadata, is_error=found.outcome == BLOCKED)
    return outcomes


def _incidents(view: MonitorView, ordinals: Iterable[int]) -> dict[int, CheckOutcome]:
    grave = SEVERITIES[SEVERITIES.index(view.monitor.block_downstream or "high") :]
    active = defaultdict(list)
    for incident in sorted(view.state.incidents.values(), key=lambda each: each.incident_id):
        for ordinal in incident.ordinals if incident.status in ACTIVE else ():
            active[ordinal].append(incident)
    judged, ready, outcomes = view.plan.judged(None), set(assessed(view.plan)), {}
    for ordinal in ordinals:
        if ordinal in ready or ordinal not in judged:
            own = active.get(ordinal, [])
            metadata: dict[str, str | int] = {"open incidents": len(own)}
            metadata |= {each.incident_id: each.reason for each in own}
            outcomes[ordinal] = CheckOutcome(not own, metadata, is_error=any(each.severity in grave for each in own))
    return outcomes


# Each name is also a field of `Reported`, which holds what Dagster was last told.
CHECKS = {
    # Never blocking, as one partition would stop a whole range: the planner keeps its rows out instead.
    "validation": Check("raw", "The schema, every metric, and your own expectations.", _validation),
    "incidents": Check(
        "scores",
        "No open or acknowledged incident lies in the partition.",
        _incidents,
        is_blocking=lambda monitor: monitor.block_downstream is not None,
    ),
}


def checks_on(*assets: str) -> dict[str, Check]:
    return {name: check for name, check in CHECKS.items() if check.asset in assets}
