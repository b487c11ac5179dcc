"""The share of the rows in each common category, which shows a segment that is missing."""

from collections.abc import Iterator

from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling.profile import Segment
from oddlot.detectors.metrics.wording import percent

MOST_SHARES = 300
# The arcsine overstates how surprising a count of none is. With this, it takes nine missing rows.
ZERO_TAIL = 2.3


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    rows = failure.value * evidence.profile.rows
    found = "there are no rows" if rows == 0 else f"{percent(failure.value)} of the rows are those"
    return Symptom(f"{found}{failure.where} (usually {percent(failure.expected)} of the rows)")


ROW_SHARE = Metric("row_share", "volume", Scale.SHARE, _explain, fall=0.1, rise=0.25, surprise=5, follows_mix=True)
METRICS = (ROW_SHARE,)


def read(context: Context) -> Iterator[Reading]:
    categories, room = context.reference.categories, MOST_SHARES
    for name in sorted(
        categories, key=lambda name: (name not in context.settings.segments, len(categories[name]), name)
    ):
        if name not in context.common_counts or len(categories[name]) > room:
            continue
        room -= len(categories[name])
        counts, total = context.common_counts[name]
        common = context.reference.common[name]
        for key, count, regular in zip(common.keys.tolist(), counts.tolist(), common.regular.tolist(), strict=True):
            if total and key in categories[name]:
                yield Reading(
                    ROW_SHARE,
                    None,
                    count / total,
                    total / ZERO_TAIL,
                    segment=Segment(name, categories[name][key]),
                    judged=regular and not common.turns_over,
                    headroom=common.burst,
                )
