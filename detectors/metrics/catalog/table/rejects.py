"""The share of a partition's rows that could not be read."""

from collections.abc import Iterator

from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import LEAST_SHARE_CHANGE, Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.wording import percent, row_count, usually


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    counts = f"{evidence.profile.rejected:,} of {row_count(failure.reading.size)}"
    return Symptom(f"{counts} could not be read ({percent(failure.value)}, {usually(failure.expected)})")


REJECT_SHARE = Metric("reject_share", "rejects", Scale.SHARE, _explain, rise=2 * LEAST_SHARE_CHANGE)
METRICS = (REJECT_SHARE,)


def read(context: Context) -> Iterator[Reading]:
    profile = context.profile
    if delivered := profile.rows + profile.rejected:
        yield Reading(REJECT_SHARE, None, profile.rejected / delivered, delivered)
