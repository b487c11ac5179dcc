"""Repeats in a column of identifiers, which is usually unique."""

from collections.abc import Iterator

from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import LEAST_SHARE_CHANGE, Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col
from oddlot.detectors.metrics.profiling.profile import Statistics

# A column counts as unique while at most this share of its values are repeats.
MOST_REPEATS = 0.01
LEAST_VALUES = 20


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    return Symptom(f"{failure.column} repeats the value of another row in {failure.share_of_rows}")


REPEATED_SHARE = Metric("repeated_share", "duplicates", Scale.SHARE, _explain, rise=2 * LEAST_SHARE_CHANGE)
METRICS = (REPEATED_SHARE,)


def read(context: Context) -> Iterator[Reading]:
    latest = context.reference.profiles[-context.settings.windows.level :]
    for name, column in context.columns(col.NUMBER, col.TEXT):
        past = [each.columns[name] for each in latest if name in each.kinds]
        unique = sum(_is_identifier(each, context.profile.kinds[name]) for each in past)
        if 2 * unique > len(past) and name not in context.reference.recurring:
            yield Reading(REPEATED_SHARE, name, _repeats(column), column.sampled)


def _is_identifier(column: Statistics, kind: str) -> bool:
    discrete = kind == col.TEXT or column.whole == column.sampled
    return discrete and column.sampled >= LEAST_VALUES and _repeats(column) <= MOST_REPEATS


def _repeats(column: Statistics) -> float:
    return 1 - column.distinct / column.sampled
