"""The share of text values that are empty or only white space."""

from collections.abc import Iterator

from oddlot.detectors.explanations.conditions import Condition
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import LEAST_SHARE_CHANGE, Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    sentence = f"{failure.column} is blank in {failure.share_of_rows}"
    return evidence.selecting(sentence, Condition(failure.column, "matches", r"[\s\pZ]*"))


BLANK_SHARE = Metric("blank_share", "nulls", Scale.SHARE, _explain, rise=LEAST_SHARE_CHANGE)
METRICS = (BLANK_SHARE,)


def read(context: Context) -> Iterator[Reading]:
    for name, column in context.columns(col.TEXT):
        yield Reading(BLANK_SHARE, name, column.blanks / column.sampled, column.sampled)
