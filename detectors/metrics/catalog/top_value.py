"""The share of a column's most common value, whichever it is: a default, a sentinel, a stuck sensor."""

from collections.abc import Iterator

import numpy as np

from oddlot.detectors.explanations.conditions import Condition, plain_value
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col
from oddlot.detectors.metrics.wording import percent, quoted, usually

LEAST_VALUES = 20


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    name = failure.column
    key = np.uint32(evidence.profile.columns[name].top_key)
    rows = np.flatnonzero(evidence.keys(name) == key)
    value = plain_value(evidence.sample.columns[name][int(rows[0])])
    condition, past = Condition(name, "=", value), evidence.past(name)
    usual = int((past == key).sum()) / max(int((past != col.NULL).sum()), 1)
    subject = f"{name} is {quoted(value)}" if isinstance(value, str) else str(condition)
    return evidence.selecting(f"{subject} in {percent(failure.value)} of the rows ({usually(usual)})", condition)


TOP_VALUE_SHARE = Metric("top_value_share", "values", Scale.SHARE, _explain, rise=0.2, surprise=5.5, follows_mix=True)
METRICS = (TOP_VALUE_SHARE,)


def read(context: Context) -> Iterator[Reading]:
    for name, column in context.columns(col.NUMBER, col.TEXT, col.BOOLEAN):
        if column.sampled >= LEAST_VALUES:
            # Where text recurs, one that is seldom common is a large order, or else a new value and found as such.
            occasional = context.profile.kinds[name] == col.TEXT and name in context.reference.recurring
            if occasional and name in context.reference.common:
                occasional = column.top_key not in context.reference.common[name].keys
            judged = name in context.informative and not occasional
            share = column.top_count / column.sampled
            yield Reading(TOP_VALUE_SHARE, name, share, column.sampled, judged=judged)
