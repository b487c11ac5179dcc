"""The share of a column's numbers that are whole, which shows lost decimals."""

from collections.abc import Iterator

from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col

# A reading that sits on 7.0 all day has not been rounded.
LEAST_DISTINCT = 8


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    return Symptom(f"{failure.column} is a whole number in {failure.share_of_rows}")


# From all to 90%, or from none to half.
WHOLE_SHARE = Metric("whole_share", "format", Scale.SHARE, _explain, fall=0.32, rise=0.78)
METRICS = (WHOLE_SHARE,)


def read(context: Context) -> Iterator[Reading]:
    for name, column in context.columns(col.NUMBER):
        judged = name in context.measures and column.distinct >= LEAST_DISTINCT
        # Nor has one that is mostly 0.
        judged = judged and not context.reference.role(name).sparse
        yield Reading(WHOLE_SHARE, name, column.whole / column.sampled, column.sampled, judged=judged)
