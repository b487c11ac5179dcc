"""The shares of a column's numbers that are zero, and that are negative."""

from collections.abc import Iterator

from oddlot.detectors.explanations.conditions import Condition
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import LEAST_SHARE_CHANGE, Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col

# A level is near zero within this many times the distance that it often drifts.
NEAR_ZERO = 3


def _explain_zeros(failure: Failure, evidence: Evidence) -> Symptom:
    sentence = f"{failure.column} is 0 in {failure.share_of_rows}"
    return evidence.selecting(sentence, Condition(failure.column, "=", 0.0))


def _explain_negatives(failure: Failure, evidence: Evidence) -> Symptom:
    name, numbers = failure.column, evidence.sample.numbers[failure.column]
    if not failure.rose:
        only = "only " if failure.value else ""
        return Symptom(f"{name} is negative in {only}{failure.share_of_rows}", numbers > 0)
    negatives = numbers[numbers < 0]
    if len(negatives) > 1 and negatives.min() == negatives.max():
        condition = Condition(name, "=", float(negatives[0]))
        return evidence.selecting(f"{condition} in {failure.share_of_rows}", condition)
    return evidence.selecting(f"{name} is negative in {failure.share_of_rows}", Condition(name, "<", 0.0))


ZERO_SHARE = Metric("zero_share", "values", Scale.SHARE, _explain_zeros, rise=LEAST_SHARE_CHANGE)
NEGATIVE_SHARE = Metric(
    "negative_share", "values", Scale.SHARE, _explain_negatives, fall=LEAST_SHARE_CHANGE, rise=LEAST_SHARE_CHANGE
)
METRICS = (ZERO_SHARE, NEGATIVE_SHARE)


def read(context: Context) -> Iterator[Reading]:
    for name, column in context.columns(col.NUMBER):
        count, judged = context.profile.rows - column.nulls, name in context.informative
        yield Reading(ZERO_SHARE, name, column.zeros / count, count, judged=judged)
        # A temperature wanders below zero.
        crosses = abs(column.quantile_50) < NEAR_ZERO * context.reference.role(name).drift
        yield Reading(NEGATIVE_SHARE, name, column.negatives / count, count, judged=judged and not crosses)
