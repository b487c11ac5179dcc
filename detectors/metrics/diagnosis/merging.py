"""Joining the causes of different columns where they are one."""

from collections import Counter

import numpy as np

from oddlot.detectors.metrics.diagnosis.cause import Cause
from oddlot.detectors.metrics.diagnosis.evidence import Evidence
from oddlot.detectors.metrics.metric import Scale
from oddlot.detectors.metrics.profiling import columns as col

# A shift in a distribution that is less than this many widths of its range is taken for a side effect.
WEAK = 2.0
# More columns than this do not go wrong in the same way at once by chance.
MOST_OF_A_KIND = 2
LEAST_OVERLAP, LEAST_CORRELATION = 0.5, 0.4


def merged(table_causes: list[Cause], column_causes: list[Cause], evidence: Evidence) -> list[Cause]:
    causes, counts = list(table_causes), Counter(cause.kind for cause in column_causes)
    for cause in sorted(column_causes, key=lambda each: (_is_weak(each), each.kind == "distribution", -each.rows)):
        others = causes[len(table_causes) :]
        hosts = [each for each in others if each.kind == cause.kind and counts[cause.kind] > MOST_OF_A_KIND]
        hosts = hosts or [each for each in others if _are_one(each, cause, evidence)]
        if not hosts and _is_weak(cause):
            # Lost rows shift distributions, but make no value extreme.
            extreme = cause.lead.metric.scale is Scale.EXTREME
            hosts = others if extreme else [*others, *(each for each in table_causes if each.kind != "schema")]
        if not hosts:
            causes.append(cause)
            continue
        hosts[0].absorb(cause)
        if not _is_weak(cause) and not _contains(hosts[0], cause):
            hosts[0].spoiled = "columns"
    return causes


def _is_weak(cause: Cause) -> bool:
    return all(each.excess < WEAK and (each.metric.follows_mix or each.metric.recurs) for each in cause.failures)


def _contains(host: Cause, cause: Cause) -> bool:
    return host.odd is not None and cause.odd is not None and not (cause.odd & ~host.odd).any()


def _overlap(one: Cause, other: Cause) -> bool:
    if one.odd is None or other.odd is None:
        return False
    smaller, larger = sorted((one.odd.mean(), other.odd.mean()))
    # The share of the smaller set that lies in the larger, beyond what chance puts there.
    overlap = (one.odd & other.odd).mean() >= smaller * (larger + LEAST_OVERLAP * (1 - larger)) > 0
    # Any rows lie within a fault of nearly all rows.
    return bool(overlap and (larger < LEAST_OVERLAP or smaller > LEAST_OVERLAP * larger))


def _are_one(host: Cause, cause: Cause, evidence: Evidence) -> bool:
    if _overlap(host, cause) or (host.segment is not None and host.segment == cause.segment):
        return True
    if set(host.columns) & set(cause.columns):
        return True
    # Values that went missing take their part of other columns' distributions with them.
    if host.kind == "nulls" and all(each.metric.follows_mix and each.excess < 2 * WEAK for each in cause.failures):
        return True
    if host.kind == cause.kind == "nulls":
        partners = evidence.context.reference.null_partners
        return partners.get(cause.columns[0]) in host.columns
    numeric = "nulls" not in (host.kind, cause.kind)
    return numeric and any(_move_together(name, cause.columns[0], evidence) for name in host.columns[:8])


def _move_together(one: str, other: str, evidence: Evidence) -> bool:
    """Whether two columns are usually correlated, or each now holds what the other did."""
    numbers = evidence.sample.numbers
    if one not in numbers or other not in numbers or len(evidence.past(one)) != len(evidence.past(other)):
        return False
    past = col.key_numbers(np.array([evidence.past(one), evidence.past(other)]))
    past = past[:, np.isfinite(past).all(axis=0)]
    if past.shape[1] < 3 or not past.std(axis=1).all():
        return False
    now = np.array([evidence.profile.columns[name].quantile_50 for name in (other, one)])
    swapped = (np.abs(now - np.median(past, axis=1)) < past.std(axis=1) / 2).all()
    return bool(swapped or abs(np.asarray(np.corrcoef(past))[0, 1]) >= LEAST_CORRELATION)
