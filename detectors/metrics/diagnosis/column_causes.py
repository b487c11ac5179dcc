"""Causes that lie in one column: which column, what happened to it, and in which rows."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Flags
from oddlot.detectors.explanations.shared_values import shared_values
from oddlot.detectors.metrics.catalog import METRICS, level, new_values, shapes, value_shares
from oddlot.detectors.metrics.diagnosis import rescaling
from oddlot.detectors.metrics.diagnosis.cause import Cause
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure, where
from oddlot.detectors.metrics.profiling.profile import Segment
from oddlot.detectors.metrics.wording import row_count

_PRIORITY = {metric: position for position, metric in enumerate(METRICS.values())}
# Odd rows lie in a segment only if they are this share of its rows.
LEAST_DENSITY = 0.15


def column_causes(failures: list[Failure], evidence: Evidence) -> list[Cause]:
    return [_cause(name, group, evidence) for name, group in _by_column(failures).items()]


def _suspects(failure: Failure) -> list[str]:
    """A relation can fail through either column, and a metric in a segment through the segment's column."""
    reading = failure.reading
    names = [failure.column, reading.partner, reading.segment and reading.segment.column]
    return list(dict.fromkeys(name for name in names if name is not None))


def _by_column(failures: list[Failure]) -> dict[str, list[Failure]]:
    """A greedy set cover: the column that could explain most goes first, and takes all that it could explain."""
    suspected: dict[str, dict[int, Failure]] = defaultdict(dict)
    weights: dict[str, float] = defaultdict(float)
    for failure in failures:
        for name in _suspects(failure):
            suspected[name][failure.position] = failure
            weights[name] += _weight(failure, name)
    groups = {}
    while weights:
        best = max(weights, key=weights.__getitem__)
        groups[best] = list(suspected[best].values())
        for failure in groups[best]:
            for name in _suspects(failure):
                del suspected[name][failure.position]
                weights[name] -= _weight(failure, name)
                if not suspected[name]:
                    del weights[name]
    return groups


def _weight(failure: Failure, name: str) -> float:
    if len(_suspects(failure)) == 1:
        return 1.0 if failure.metric.follows_mix else 3.0
    if failure.reading.partner is not None:
        return 1.0
    return 0.5 if name == failure.column else 0.1


def _cause(name: str, failures: list[Failure], evidence: Evidence) -> Cause:
    own = [each for each in failures if name in (each.column, each.reading.partner)] or failures
    own.sort(key=lambda each: (_PRIORITY[each.metric], -each.excess))
    lead = _lead(own, evidence)
    partners = [other for each in own if each.reading.partner for other in _suspects(each)]
    symptom = evidence.symptom(lead)
    kind = "distribution" if lead.metric is value_shares.ROW_SHARE else lead.metric.kind
    cause = Cause(lead, failures, kind, symptom.sentence, evidence.profile.rows, "columns", [name])
    if lead.reading.partner is not None:
        cause.columns = list(dict.fromkeys([name, *partners]))
    if name in evidence.sample.numbers and kind != "nulls" and _explain_level(cause, own, evidence):
        return cause
    cause.odd, cause.conditions = symptom.odd, symptom.conditions
    if symptom.odd is not None:
        cause.rows *= symptom.odd.mean()
        cause.segment = _shared_segment(name, symptom.odd, evidence)
    if lead.reading.segment:
        cause.segment = lead.reading.segment
    elif cause.segment and symptom.odd is not None:
        inside = evidence.condition(cause.segment).mask(evidence.rows)
        scaled = evidence.profile.rows / len(inside)
        counts = f"{round(scaled * (inside & symptom.odd).sum()):,} of {row_count(scaled * inside.sum())}"
        cause.reason += f", {'mostly' if (symptom.odd & ~inside).any() else 'all'}{where(cause.segment)} ({counts})"
    if cause.segment and lead.metric is not value_shares.ROW_SHARE:
        cause.conditions = (evidence.condition(cause.segment), *cause.conditions)
    if cause.conditions:
        cause.spoiled = "rows"
    return cause


def _lead(own: list[Failure], evidence: Evidence) -> Failure:
    """A category that is merely new has an odd shape too, but is best named."""
    if own[0].metric is shapes.RARE_SHAPE_SHARE and own[0].column in evidence.context.reference.categories:
        return next((each for each in own if each.metric is new_values.NEW_VALUE_SHARE), own[0])
    return own[0]


def _shared_segment(name: str, odd: Flags, evidence: Evidence) -> Segment | None:
    reference = evidence.context.reference
    usable = {*reference.categories, *evidence.context.settings.segments}
    rows = evidence.rows.select([each for each in evidence.rows.column_names if each in usable and each != name])
    for condition in shared_values(rows, odd, thresholds=False, most=1) if rows.num_columns else ():
        if condition.operator == "=" and odd[condition.mask(rows)].mean() >= LEAST_DENSITY:
            value = rows[condition.column].filter(condition.mask(rows))[0]
            return Segment(condition.column, value.cast(pa.string()).as_py())
    return None


def _explain_level(cause: Cause, own: list[Failure], evidence: Evidence) -> bool:
    """Rewrite the cause if the column was rescaled, or changed its level in one segment."""
    name = cause.columns[0]
    in_segments = {each.reading.segment: each for each in own if each.metric is level.SEGMENT_LEVEL}
    masks = [odd for each in own if (odd := evidence.symptom(each).odd) is not None]
    candidates = [*in_segments, *(_shared_segment(name, odd, evidence) for odd in masks)]
    segment = rescaling.shifted_segment(evidence, name, dict.fromkeys(filter(None, candidates)))
    values = rescaling.compare(evidence, name, segment)
    levels = [each for each in own if each.metric in level.METRICS and each.reading.segment in (None, segment)]
    levels.sort(key=lambda each: each.reading.segment != segment)
    change = rescaling.describe_rescaling(values) if levels or segment or len(own) > 1 else None
    if change is None and not (levels and cause.lead.metric.follows_mix | (cause.kind == "relation")):
        return False
    cause.kind, cause.segment, cause.columns = "distribution", segment, [name]
    cause.lead = levels[0] if levels else cause.lead
    if segment:
        cause.conditions, cause.spoiled = (evidence.condition(segment),), "rows"
        cause.odd = cause.conditions[0].mask(evidence.rows)
    cause.reason = evidence.symptom(cause.lead).sentence
    if values.possible:
        now, before = (rescaling.rounded(float(np.median(each)), 4) for each in values)
        subject = evidence.subject(name)
        rows = row_count(len(values.now) * evidence.profile.rows / len(evidence.sample))
        if change is not None:
            cause.reason = f"{subject} {change}{where(segment)} (a median of {now} against {before}, in {rows})"
        elif segment and now != before:
            # A small segment's forecast can be a value that it never had.
            cause.reason = f"{subject} has a median of {now}{where(segment)} (usually {before}, in {rows})"
    return True
