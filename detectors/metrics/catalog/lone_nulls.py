"""Nulls in a column that is usually null only where another one is too.

This sees a few wrong nulls among many rightful ones, such as those of cancelled orders.
"""

from collections.abc import Iterator

import numpy as np

from oddlot.detectors.explanations.conditions import Condition
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import LEAST_SHARE_CHANGE, Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    partner = evidence.context.reference.null_partners[failure.column]
    odd = (evidence.keys(failure.column) == col.NULL) & (evidence.keys(partner) != col.NULL)
    sentence = f"{failure.column} is missing though {partner} is not in {failure.share_of_rows}"
    return Symptom(sentence, odd, (Condition(failure.column, "is missing"),))


LONE_NULL_SHARE = Metric("lone_null_share", "nulls", Scale.SHARE, _explain, rise=LEAST_SHARE_CHANGE)
METRICS = (LONE_NULL_SHARE,)


def read(context: Context) -> Iterator[Reading]:
    profile = context.profile
    for name, partner in context.reference.null_partners.items():
        if name in profile.kinds and partner in profile.kinds:
            lone = (profile.keys(name) == col.NULL) & (profile.keys(partner) != col.NULL)
            yield Reading(LONE_NULL_SHARE, name, np.count_nonzero(lone) / len(lone), len(lone))
