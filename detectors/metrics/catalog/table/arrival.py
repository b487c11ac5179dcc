"""When in its period a partition's rows come.

A stretch without rows is measured by the share of a usual partition's rows that fall in it, so a quiet night
counts for nothing and a busy hour for much.
"""

from collections.abc import Iterator

import numpy as np

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.wording import percent, usually

LEAST_ROWS = 10
# Gaps between random times have a longer tail than shares do: about that of a share of this many times fewer rows.
GAP_TAIL = 2
# A stretch in which only this many rows were due is often empty.
CHANCE_ROWS = 5


def _stretches(context: Context) -> dict[str, tuple[int, int]]:
    """The empty slices before the first row, after the last, and wherever between them most rows are missed."""
    usual, filled = context.reference.arrivals, np.flatnonzero(context.profile.arrivals).tolist()
    starts, ends = np.array(filled[:-1], int) + 1, np.array(filled[1:], int)
    widest = int((usual[ends] - usual[starts]).argmax()) if len(starts) else None
    return {
        "early_end_share": (filled[-1] + 1, len(usual) - 1),
        "late_start_share": (0, filled[0]),
        "gap_share": (0, 0) if widest is None else (int(starts[widest]), int(ends[widest])),
    }


def _explain_stretch(failure: Failure, evidence: Evidence) -> Symptom:
    start, end = (evidence.clock(edge) for edge in _stretches(evidence.context)[failure.metric.name])
    when = {EARLY_END: f"after {start}", LATE_START: f"before {end}", GAP: f"from {start} to {end}"}[failure.metric]
    return Symptom(f"there are no rows {when}, when {percent(failure.value)} of them usually come")


def _differences(context: Context) -> Floats:
    differences: Floats = np.cumsum(context.profile.arrivals) / context.profile.rows - context.reference.arrivals[1:]
    return differences


def _explain_shift(failure: Failure, evidence: Evidence) -> Symptom:
    differences = _differences(evidence.context)
    edge = int(np.abs(differences).argmax()) + 1
    usual = evidence.context.reference.arrivals[edge]
    found = f"{percent(usual + differences[edge - 1])} of the rows come before {evidence.clock(edge)}"
    return Symptom(f"{found} ({usually(usual)})")


EARLY_END, LATE_START, GAP = STRETCHES = tuple(
    Metric(name, "volume", Scale.SHARE, _explain_stretch, rise=0.2, surprise=surprise, margin=margin)
    for name, surprise, margin in (("early_end_share", 4, 1.1), ("late_start_share", 4, 1.1), ("gap_share", 9, 1.6))
)
# The Kolmogorov-Smirnov distance from the usual times.
ARRIVAL_SHIFT = Metric(
    "arrival_shift", "freshness", Scale.SHARE, _explain_shift, rise=0.25, surprise=7, follows_mix=True
)
METRICS = (*STRETCHES, ARRIVAL_SHIFT)


def read(context: Context) -> Iterator[Reading]:
    rows = context.profile.rows
    if rows < LEAST_ROWS or not context.reference.profiles:
        return
    usual, stretches = context.reference.arrivals, _stretches(context)
    for metric in STRETCHES:
        start, end = stretches[metric.name]
        share = usual[end] - usual[start]
        # Counting the rows that were due, so that their loss does not widen the range.
        due = rows / max(1 - share, 0.5)
        yield Reading(metric, None, share, due / (1 if metric is GAP else GAP_TAIL), headroom=CHANCE_ROWS / due)
    yield Reading(ARRIVAL_SHIFT, None, min(np.abs(_differences(context)).max(), 1), rows)
