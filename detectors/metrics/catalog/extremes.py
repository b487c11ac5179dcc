"""The highest and lowest values, judged by their distance from the partition's median.

The third from each end varies far less than the very last, and so shows a few wrong rows in a column with long tails.
"""

from collections.abc import Iterator

import numpy as np

from oddlot.detectors.explanations.conditions import Condition
from oddlot.detectors.explanations.explanation import show_number
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    name, column = failure.column, evidence.profile.columns[failure.column]
    reached = show_number(column.maximum if failure.rose else column.minimum)
    past = [each.columns[name] for each in evidence.context.recent if name in each.kinds and each.columns[name].sampled]
    ends = [each.maximum if failure.rose else each.minimum for each in past] or [failure.expected]
    side = "high" if failure.rose else "low"
    usual = f"a usual {evidence.context.settings.partition}'s {side}est is {show_number(float(np.median(ends)))}"
    sentence = f"{evidence.subject(name)} has values as {side} as {reached} ({usual})"
    if evidence.profile.kinds[name] == col.TIME:
        return Symptom(sentence)
    return evidence.selecting(sentence, Condition(name, ">" if failure.rose else "<", failure.bound))


# Three times as far from the median as usual for one row, and 1.8 times for three.
MAXIMUM = Metric("maximum", "values", Scale.EXTREME, _explain, rise=1.1, surprise=4, recurs=True)
MINIMUM = Metric("minimum", "values", Scale.EXTREME, _explain, fall=1.1, surprise=4, recurs=True)
THIRD_HIGHEST = Metric("third_highest", "values", Scale.EXTREME, _explain, rise=0.6, surprise=4, recurs=True)
THIRD_LOWEST = Metric("third_lowest", "values", Scale.EXTREME, _explain, fall=0.6, surprise=4, recurs=True)
METRICS = (THIRD_HIGHEST, THIRD_LOWEST, MAXIMUM, MINIMUM)
LEAST_VALUES = 20
# A long tail sends one row this many times further ahead of the next than it usually does.
SKEWED_GAPS = 6


def read(context: Context) -> Iterator[Reading]:
    for name, column in context.columns(col.NUMBER, col.TIME):
        if column.sampled >= LEAST_VALUES:
            judged, role = name in context.measures, context.reference.role(name)
            # Where one row is often far out, three sometimes are.
            gaps = {THIRD_HIGHEST: role.top_gap, THIRD_LOWEST: role.bottom_gap}
            if role.skewed:
                gaps |= {MAXIMUM: SKEWED_GAPS * role.top_gap, MINIMUM: SKEWED_GAPS * role.bottom_gap}
            for metric in METRICS:
                # A column that drifts goes that much further without being extreme.
                value, slack = getattr(column, metric.name), role.drift + gaps.get(metric, 0.0)
                yield Reading(metric, name, value, column.sampled, column.quantile_50, judged=judged, slack=slack)
