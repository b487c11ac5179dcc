"""The share of rows without a value, in the table and in each segment. NaN and infinity count as none."""

from collections.abc import Iterator

from oddlot.detectors.explanations.conditions import Condition
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import LEAST_SHARE_CHANGE, Metric, Reading, Scale, Symptom


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    sentence = f"{failure.column} is missing in {failure.share_of_rows}"
    return evidence.selecting(sentence, Condition(failure.column, "is missing"))


NULL_SHARE = Metric("null_share", "nulls", Scale.SHARE, _explain, rise=LEAST_SHARE_CHANGE)
# Where a segment routinely goes from no nulls to 12%, one that has many is no news.
MOST_STRAY = 0.35
# From none to 40%, or from 10% to 70%. Less is left to the share in the whole table.
SEGMENT_NULL_SHARE = Metric("segment_null_share", "nulls", Scale.SHARE, _explain, rise=0.7)
# Fewer rows are often those of one order or one event.
LEAST_IN_SEGMENT = 12
METRICS = (NULL_SHARE, SEGMENT_NULL_SHARE)


def read(context: Context) -> Iterator[Reading]:
    profile = context.profile
    for name, column in profile.columns.items():
        yield Reading(NULL_SHARE, name, column.nulls / profile.rows, profile.rows)
    # A column that never has nulls shows them in the whole table, however small the segment.
    names = [name for name in context.reference.nullable if name in profile.kinds]
    counts = profile.segment_counts[:, [profile.positions[name] for name in names]].tolist()
    for at, segment in context.segments:
        size = int(profile.segment_sizes[at])
        if size < LEAST_IN_SEGMENT:
            continue
        for name, count in zip(names, counts[at], strict=True):
            if name != segment.column and context.reference.null_strays[segment.column][name] <= MOST_STRAY:
                yield Reading(SEGMENT_NULL_SHARE, name, 1 - count / size, size, segment=segment)
