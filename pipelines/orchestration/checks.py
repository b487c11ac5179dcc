"""The asset checks. Each gives a verdict for each partition, and none needs Dagster to do so."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.planning.versions import NO_DATA, version
from oddlot.pipelines.planning.view import MonitorView
from oddlot.warehouse.storage.records import BLOCKED, PASSED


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
    outcomes = {}
    for ordinal in ordinals:
        current = version(view, "validation", ordinal)
        if current == NO_DATA:
            outcomes[ordinal] = CheckOutcome(True, {"outcome": "no rows"})
        elif current:
            found = view.state.validations[ordinal]
            metadata = {"outcome": found.outcome, "failures": found.detail}
            outcomes[ordinal] = CheckOutcome(found.outcome == PASSED, metadata, is_error=found.outcome == BLOCKED)
    return outcomes


# Each name is also a field of `Reported`, which holds what Dagster was last told.
CHECKS = {
    # Never blocking, as one partition would stop a whole range: the planner keeps its rows out instead.
    "validation": Check("raw", "Schema, row count and each feature's distribution.", _validation),
}


def checks_on(*assets: str) -> dict[str, Check]:
    return {name: check for name, check in CHECKS.items() if check.asset in assets}
