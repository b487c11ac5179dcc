"""The total variation distance between a column's common values and their usual shares."""

from collections.abc import Iterator

import numpy as np

from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.wording import percent, usually

LEAST_VALUES = 30


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    moved = f"{percent(failure.value)} of the rows would need another value to restore it ({usually(failure.expected)})"
    return Symptom(f"the mix of values in {failure.column} has changed: {moved}")


DISTANCE = Metric("distance", "distribution", Scale.SHARE, _explain, rise=0.25, surprise=6, follows_mix=True)
METRICS = (DISTANCE,)


def read(context: Context) -> Iterator[Reading]:
    for name, (counts, total) in context.common_counts.items():
        if total >= LEAST_VALUES:
            changes = counts / total - context.reference.common[name].shares
            # All other values count as one.
            distance = min((np.abs(changes).sum() + abs(changes.sum())) / 2, 1)
            yield Reading(DISTANCE, name, distance, total, judged=not context.turns_over(name))
