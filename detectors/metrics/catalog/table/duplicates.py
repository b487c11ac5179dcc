"""Rows that repeat another row, or a key."""

from collections.abc import Iterator

from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import LEAST_SHARE_CHANGE, Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.wording import percent, row_count, usually


def _explain_rows(failure: Failure, evidence: Evidence) -> Symptom:
    counts = f"{evidence.profile.duplicate_rows:,} of {row_count(failure.reading.size)}"
    return Symptom(f"{counts} are copies of another row ({percent(failure.value)}, {usually(failure.expected)})")


def _explain_keys(failure: Failure, evidence: Evidence) -> Symptom:
    counts = f"{evidence.profile.duplicate_keys:,} of {row_count(failure.reading.size)}"
    return Symptom(f"{counts} delivered repeat a key ({percent(failure.value)}, {usually(failure.expected)})")


DUPLICATE_SHARE = Metric(
    "duplicate_share", "duplicates", Scale.SHARE, _explain_rows, rise=LEAST_SHARE_CHANGE, surprise=3.5, margin=1.25
)
DUPLICATE_KEY_SHARE = Metric("duplicate_key_share", "duplicates", Scale.SHARE, _explain_keys, rise=LEAST_SHARE_CHANGE)
METRICS = (DUPLICATE_SHARE, DUPLICATE_KEY_SHARE)


def read(context: Context) -> Iterator[Reading]:
    profile = context.profile
    if not profile.rows:
        return
    yield Reading(DUPLICATE_SHARE, None, profile.duplicate_rows / profile.rows, profile.rows)
    if context.settings.keys:
        delivered = profile.rows + profile.duplicate_keys
        yield Reading(DUPLICATE_KEY_SHARE, None, profile.duplicate_keys / delivered, delivered)
