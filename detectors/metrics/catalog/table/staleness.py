"""The share of varying columns that hold exactly what they held in the last partition."""

from collections.abc import Iterator

from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col
from oddlot.detectors.metrics.wording import listed

# Fewer values can be equal by chance.
LEAST_DISTINCT = 10


def unchanged_columns(context: Context) -> dict[str, bool]:
    before, found = context.recent[-1], {}
    for name, column in context.columns(col.NUMBER):
        if column.distinct >= LEAST_DISTINCT and name in before.kinds and name in context.measures:
            found[name] = column.checksum == before.columns[name].checksum
    return found


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    names = [name for name, unchanged in unchanged_columns(evidence.context).items() if unchanged]
    return Symptom(f"the values of {listed(names)} are exactly those of the partition before")


UNCHANGED_SHARE = Metric("unchanged_share", "freshness", Scale.SHARE, _explain, rise=0.6, recurs=True)
METRICS = (UNCHANGED_SHARE,)


def read(context: Context) -> Iterator[Reading]:
    if context.recent and (found := unchanged_columns(context)):
        yield Reading(UNCHANGED_SHARE, None, sum(found.values()) / len(found), context.profile.rows)
