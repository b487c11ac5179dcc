"""How many rows a partition has."""

from collections.abc import Iterator

from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.wording import row_count


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    found = "has no rows" if failure.value == 0 else f"has {row_count(failure.value)}"
    return Symptom(f"the partition {found} (usually about {failure.expected:,.0f})")


# About a quarter fewer rows, or 40% more. Public holidays often take a fifth.
ROW_COUNT = Metric("row_count", "volume", Scale.COUNT, _explain, fall=0.3, rise=0.35, surprise=4.5)
METRICS = (ROW_COUNT,)


def read(context: Context) -> Iterator[Reading]:
    yield Reading(ROW_COUNT, None, context.profile.rows, context.profile.rows)
