"""For two related columns, the share of rows whose values are each familiar but not together."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from oddlot.detectors.core.arrays import Flags, Positions
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.measuring.relations import View, pair_keys
from oddlot.detectors.metrics.metric import Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col
from oddlot.detectors.metrics.profiling.profile import Profile

LEAST_ROWS = 10
# A pair is rare if at most one in this many of the partitions that held its rarer value had it.
RARE = 12


class _Side(NamedTuple):
    """One column of a pair: each row's value or bin, and in how many earlier partitions that was seen."""

    view: View
    keys: col.Keys
    seen: Positions


def _side(context: Context, view: View, keys: col.Keys) -> _Side:
    keys, window = view.of(keys), context.settings.windows.reference
    seen = context.seen(view, lambda profile: view.of(profile.keys(view.column)), keys, window)
    return _Side(view, keys, np.where(keys == col.NULL, 0, seen))


def _rare(context: Context, one: _Side, other: _Side) -> tuple[Flags, Flags]:
    """The rows whose pair is rare, and those that can be judged. A pair one bin from a familiar one is not rare."""

    def pairs_in(profile: Profile) -> col.Keys:
        return pair_keys(*(side.view.of(profile.keys(side.view.column)) for side in (one, other)))

    apart = np.minimum(one.seen, other.seen)
    judged = apart >= 2
    rare = judged.copy()
    for steps in product(*((0,) if side.view.edges is None else (0, -1, 1) for side in (one, other))):
        if rare.any():
            keys = (
                (side.keys[rare] + np.int64(step)).astype(np.uint32)
                for side, step in zip((one, other), steps, strict=True)
            )
            seen = context.seen((one.view, other.view), pairs_in, pair_keys(*keys), context.settings.windows.reference)
            rare[rare] = seen <= apart[rare] // RARE
    return _each_event_once(context, one, other, rare, apart), judged


def _each_event_once(context: Context, one: _Side, other: _Side, rare: Flags, apart: Positions) -> Flags:
    """One large order of an occasional customer is one event, however many rows it has."""
    keys = pair_keys(one.keys, other.keys)
    single = 2 * apart < len(context.recent)
    if rare.any() and (one.view.edges is not None or other.view.edges is not None):
        # A bin is there every day, and hides how occasional a value in it is.
        pairs, counts = np.unique(keys[rare], return_counts=True)
        single |= keys == pairs[counts.argmax()]
    occasional = np.flatnonzero(rare & single)
    rare[occasional] = False
    rare[occasional[np.unique(keys[occasional], return_index=True)[1]]] = True
    return rare


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    names = failure.column, str(failure.reading.partner)
    views = next(pair for pair in evidence.context.reference.related if (pair[0].column, pair[1].column) == names)
    odd, _ = _rare(evidence.context, *(_side(evidence.context, view, evidence.keys(view.column)) for view in views))
    return Symptom(f"{names[0]} and {names[1]} do not match as they usually do in {failure.share_of_rows}", odd)


RARE_PAIR_SHARE = Metric("rare_pair_share", "relation", Scale.SHARE, _explain, rise=0.16, recurs=True)
METRICS = (RARE_PAIR_SHARE,)


def read(context: Context) -> Iterator[Reading]:
    related = context.reference.related
    sides = {view: _side(context, view, context.profile.keys(view.column)) for view in set().union(*related)}
    for views in related:
        name, partner = (view.column for view in views)
        rare, judged = _rare(context, *(sides[view] for view in views))
        if (size := int(np.count_nonzero(judged))) >= LEAST_ROWS:
            yield Reading(RARE_PAIR_SHARE, name, np.count_nonzero(rare) / size, size, partner=partner)
