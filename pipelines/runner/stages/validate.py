"""Validate the partitions whose own rows, or whose trailing partitions, changed."""

from collections.abc import Collection
from functools import partial

from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.steps.validate.checks import conclude, validate
from oddlot.pipelines.steps.validate.judge import judge
from oddlot.pipelines.steps.validate.profile import Profile, profile
from oddlot.pipelines.steps.validate.row_suite import check_rows
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Check, Validation

PARTITIONS_PER_CALL = 1000


def validate_partitions(session: Session, scope: range | None, *, force: bool = False) -> list[int]:
    """Returns the partitions that it validated."""
    plan = session.view.plan
    stale = plan.unvalidated(scope)
    if force:
        stale |= {ordinal: plan.validation_inputs(ordinal) for ordinal in plan.within(scope)}
    ordinals = sorted(stale)
    for start in range(0, len(ordinals), PARTITIONS_PER_CALL):
        trailing = {ordinal: plan.trailing(ordinal) for ordinal in ordinals[start : start + PARTITIONS_PER_CALL]}
        profiles = _profiles(session, {*trailing, *(past for window in trailing.values() for past in window)})
        changes = Changes().remove(Check, trailing)
        learned = validate(session.view.monitor, trailing, profiles, judge)
        own = partial(check_rows, session.view.store, session.view.monitor.expectations)
        on_rows = session.workers.map(
            own, [plan.filled[ordinal] for ordinal in learned if session.view.monitor.expectations]
        )
        for done, (ordinal, checks) in enumerate(learned.items(), start + 1):
            checks += next(on_rows, [])
            changes.put(conclude(ordinal, stale[ordinal], checks), *checks)
            session.progress("validate", done, len(ordinals))
        session.commit(changes)
    if gone := session.view.state.validations.keys() - set(plan.within(None)):
        session.commit(Changes().remove(Validation, gone).remove(Check, gone))
    return ordinals


def _profiles(session: Session, ordinals: Collection[int]) -> dict[int, Profile]:
    partitions = [session.view.plan.filled[ordinal] for ordinal in ordinals]
    return dict(zip(ordinals, session.map("profile", partial(profile, session.view.store), partitions), strict=True))
