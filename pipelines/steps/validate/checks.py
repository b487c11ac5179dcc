"""Validate: hold partitions' profiles against learned bounds, all in one Great Expectations call."""

from collections.abc import Callable, Mapping, Sequence

from oddlot.pipelines.config.calendar import SEASONS
from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.steps.validate.bounds import Bound, History, learn_bounds
from oddlot.pipelines.steps.validate.profile import Profile
from oddlot.warehouse.storage.records import BLOCKED, PASSED, WARNED, Check, Validation

STATISTICS = ("observed", "low", "high")
SHOWN_FAILURES = 3


def validate(
    monitor: Monitor,
    trailing: Mapping[int, Sequence[int]],
    profiles: Mapping[int, Profile],
    judge: Callable[[dict[str, list[float]]], set[int]],
) -> dict[int, list[Check]]:
    """`trailing` maps each partition to validate to those that it is compared with."""
    bounds = [(ordinal, bound) for ordinal in trailing for bound in _bounds(monitor, ordinal, trailing, profiles)]
    values = [[float(getattr(bound, name)) for _, bound in bounds] for name in STATISTICS]
    failed = judge(dict(zip(STATISTICS, values, strict=True))) if bounds else set()
    checks: dict[int, list[Check]] = {ordinal: [] for ordinal in trailing}
    for position, ((ordinal, bound), *numbers) in enumerate(zip(bounds, *values, strict=True)):
        key, success, blocking = monitor.calendar.key(ordinal), position not in failed, bound.expectation == "schema"
        observed, low, high = numbers
        detail = None if success else _describe(bound)
        checks[ordinal].append(
            Check(ordinal, key, bound.expectation, bound.column, success, blocking, observed, low, high, detail)
        )
    return checks


def _bounds(
    monitor: Monitor, ordinal: int, trailing: Mapping[int, Sequence[int]], profiles: Mapping[int, Profile]
) -> list[Bound]:
    before, season = trailing[ordinal], SEASONS[monitor.partition]
    same_phase = [position for position, past in enumerate(before) if ordinal - past in (season, 2 * season)]
    history = History([profiles[past] for past in before], same_phase, monitor.tolerance)
    seen = {name for profile in history.profiles for name in profile.columns}
    candidates = monitor.features or sorted(seen.difference(monitor.bookkeeping_columns))
    return list(learn_bounds(profiles[ordinal], history, candidates, monitor.detector.required_columns))


def _describe(bound: Bound) -> str:
    subject = bound.expectation.replace("_", " ") + (f" of {bound.column}" if bound.column else "")
    return bound.problem or f"{subject} is {bound.observed:.6g}, outside {bound.low:.6g} to {bound.high:.6g}"


def conclude(ordinal: int, inputs: str, checks: Sequence[Check]) -> Validation:
    failures = [check for check in checks if not check.success]
    blockers = [check for check in failures if check.blocking]
    details = [check.detail or "" for check in blockers or failures]
    more = [f"and {len(details) - SHOWN_FAILURES} more"] if len(details) > SHOWN_FAILURES else []
    outcome = BLOCKED if blockers else WARNED if failures else PASSED
    return Validation(ordinal, inputs, outcome, "; ".join(details[:SHOWN_FAILURES] + more))
