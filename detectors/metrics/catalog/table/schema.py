"""Whether a column was added, dropped or retyped. The value is 1 where it was not."""

from collections.abc import Iterator

from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col

# A column that comes and goes is no news once it has been in the same state this often.
FAMILIAR = 3
ABSENT = "absent"


def _states(context: Context, name: str) -> list[str]:
    """A column of nothing but nulls has no type, and so takes the one that it last had."""
    states, kind = [], context.reference.kinds.get(name, col.EMPTY)
    for profile in [*context.recent, context.profile]:
        state = profile.kinds.get(name, ABSENT)
        kind = kind if state in (ABSENT, col.EMPTY) else state
        states.append(ABSENT if state == ABSENT else kind)
    return states


def change(context: Context, name: str) -> tuple[str, str] | None:
    """The column's state before and now, if that is news."""
    *past, now = _states(context, name)
    if past[-1] == now or (col.EMPTY in (past[-1], now) and ABSENT not in (past[-1], now)):
        return None
    # The first partitions of an added column come after many in which it was absent; losing it again is no news.
    return None if past.count(now) >= min(FAMILIAR, len(past) // 2 + 1) else (past[-1], now)


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    before, now = change(evidence.context, failure.column) or (ABSENT, ABSENT)
    if ABSENT in (before, now):
        return Symptom(f"column {failure.column} was {'dropped' if now == ABSENT else 'added'}")
    return Symptom(f"column {failure.column} changed from {before} to {now}")


SCHEMA = Metric("schema", "schema", Scale.CHECK, _explain)
METRICS = (SCHEMA,)


def read(context: Context) -> Iterator[Reading]:
    if context.recent:
        before, now = context.recent[-1].kinds, context.profile.kinds
        for name in now | before:
            unchanged = before.get(name) == now.get(name) or change(context, name) is None
            yield Reading(SCHEMA, name, float(unchanged), context.profile.rows)
