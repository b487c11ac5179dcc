"""For two related columns, the share of rows whose values are each familiar but not together."""

from collections.abc import Iterator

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


def _rare(context: Context, views: tuple[View, View], first: col.Keys, second: col.Keys) -> tuple[Flags, Flags]:
    """The rows whose pair is rare, and those that can be judged."""
    window, (one, other) = context.settings.windows.reference, views
    first, second = one.of(first), other.of(second)

    def seen(view: View, keys: col.Keys) -> Positions:
        return context.seen(view, lambda profile: view.of(profile.keys(view.column)), keys, window)

    def pairs_in(profile: Profile) -> col.Keys:
        return pair_keys(one.of(profile.keys(one.column)), other.of(profile.keys(other.column)))

    apart = np.minimum(seen(one, first), seen(other, second))
    judged = (apart >= 2) & (first != col.NULL) & (second != col.NULL)
    return judged & (context.seen(views, pairs_in, pair_keys(first, second), window) <= apart // RARE), judged


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    names = failure.column, str(failure.reading.partner)
    views = next(pair for pair in evidence.context.reference.related if (pair[0].column, pair[1].column) == names)
    odd, _ = _rare(evidence.context, views, *map(evidence.keys, names))
    return Symptom(f"{names[0]} and {names[1]} do not match as they usually do in {failure.share_of_rows}", odd)


RARE_PAIR_SHARE = Metric("rare_pair_share", "relation", Scale.SHARE, _explain, rise=0.13, recurs=True)
METRICS = (RARE_PAIR_SHARE,)


def read(context: Context) -> Iterator[Reading]:
    for views in context.reference.related:
        name, partner = (view.column for view in views)
        rare, judged = _rare(context, views, context.profile.keys(name), context.profile.keys(partner))
        if (size := int(np.count_nonzero(judged))) >= LEAST_ROWS:
            yield Reading(RARE_PAIR_SHARE, name, np.count_nonzero(rare) / size, size, partner=partner)
