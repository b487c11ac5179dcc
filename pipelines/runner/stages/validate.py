"""Validate the partitions whose own rows, or whose trailing partitions, changed."""

from functools import partial

from oddlot.pipelines.runner.session import Build
from oddlot.pipelines.steps.validate.checks import conclude, validate
from oddlot.pipelines.steps.validate.judge import judge
from oddlot.pipelines.steps.validate.row_suite import check_rows
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Check, Validation

PARTITIONS_PER_CALL = 1000


def validate_partitions(build: Build, scope: range | None, *, force: bool = False) -> None:
    plan = build.plan
    stale = plan.unvalidated(scope)
    if force:
        stale |= {ordinal: plan.validation_inputs(ordinal) for ordinal in plan.within(scope)}
    ordinals = sorted(stale)
    for start in range(0, len(ordinals), PARTITIONS_PER_CALL):
        trailing = {ordinal: plan.trailing(ordinal) for ordinal in ordinals[start : start + PARTITIONS_PER_CALL]}
        profiles = build.load_profiles({*trailing, *(past for window in trailing.values() for past in window)})
        changes = Changes().remove(Check, trailing)
        learned = validate(build.monitor, trailing, profiles, judge)
        own = partial(check_rows, build.store, build.monitor.expectations)
        on_rows = build.workers.map(own, [plan.filled[ordinal] for ordinal in learned if build.monitor.expectations])
        for ordinal, checks in learned.items():
            checks += next(on_rows, [])
            changes.put(conclude(ordinal, stale[ordinal], checks), *checks)
            build.tally.validated.append(ordinal)
            build.progress("validate", len(build.tally.validated), len(ordinals))
        build.state.commit(changes)
        plan.note_validations()
    if gone := build.state.validations.keys() - set(plan.within(None)):
        build.state.commit(Changes().remove(Validation, gone).remove(Check, gone))
