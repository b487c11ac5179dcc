"""Rows that repeat another row, a key, or the value of a column that is usually unique."""

from collections.abc import Iterator

from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import LEAST_SHARE_CHANGE, Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col
from oddlot.detectors.metrics.profiling.profile import Statistics
from oddlot.detectors.metrics.wording import percent, row_count, usually

# A column counts as unique while at most this share of its values are repeats.
MOST_REPEATS = 0.01
LEAST_VALUES = 20


def _explain_rows(failure: Failure, evidence: Evidence) -> Symptom:
    counts = f"{evidence.profile.duplicate_rows:,} of {row_count(failure.reading.size)}"
    return Symptom(f"{counts} are copies of another row ({percent(failure.value)}, {usually(failure.expected)})")


def _explain_keys(failure: Failure, evidence: Evidence) -> Symptom:
    counts = f"{evidence.profile.duplicate_keys:,} of {row_count(failure.reading.size)}"
    return Symptom(f"{counts} delivered repeat a key ({percent(failure.value)}, {usually(failure.expected)})")


def _explain_values(failure: Failure, evidence: Evidence) -> Symptom:
    return Symptom(f"{failure.column} repeats the value of another row in {failure.share_of_rows}")


DUPLICATE_SHARE = Metric(
    "duplicate_share", "duplicates", Scale.SHARE, _explain_rows, rise=LEAST_SHARE_CHANGE, surprise=5
)
DUPLICATE_KEY_SHARE = Metric("duplicate_key_share", "duplicates", Scale.SHARE, _explain_keys, rise=LEAST_SHARE_CHANGE)
REPEATED_SHARE = Metric("repeated_share", "duplicates", Scale.SHARE, _explain_values, rise=2 * LEAST_SHARE_CHANGE)
METRICS = (DUPLICATE_SHARE, DUPLICATE_KEY_SHARE, REPEATED_SHARE)


def read(context: Context) -> Iterator[Reading]:
    profile = context.profile
    if not profile.rows:
        return
    yield Reading(DUPLICATE_SHARE, None, profile.duplicate_rows / profile.rows, profile.rows)
    if context.settings.keys:
        delivered = profile.rows + profile.duplicate_keys
        yield Reading(DUPLICATE_KEY_SHARE, None, profile.duplicate_keys / delivered, delivered)
    latest = context.reference.profiles[-context.settings.windows.level :]
    for name, column in context.columns(col.NUMBER, col.TEXT):
        past = [each.columns[name] for each in latest if name in each.kinds and each.columns[name].sampled]
        unique = sum(each.sampled >= LEAST_VALUES and _repeats(each) <= MOST_REPEATS for each in past)
        if 2 * unique > len(past) and name not in context.reference.recurring:
            yield Reading(REPEATED_SHARE, name, _repeats(column), column.sampled)


def _repeats(column: Statistics) -> float:
    return 1 - column.distinct / column.sampled
