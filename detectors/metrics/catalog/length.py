"""The length of text: its mean, and the share of lengths that earlier partitions seldom held."""

from collections.abc import Iterator

import numpy as np

from oddlot.detectors.core.arrays import Flags
from oddlot.detectors.metrics.catalog.shapes import is_rare
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import LEAST_SHARE_CHANGE, Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col
from oddlot.detectors.metrics.profiling.profile import LENGTHS


def _is_rare(context: Context, name: str, lengths: col.Keys) -> Flags:
    """One character more than usual is not rare, as serial numbers grow."""
    return is_rare(context, name, LENGTHS, lengths) & is_rare(context, name, LENGTHS, lengths - np.uint32(1))


def _explain_rare(failure: Failure, evidence: Evidence) -> Symptom:
    name, texts = failure.column, evidence.sample.texts[failure.column]
    odd = np.append(_is_rare(evidence.context, name, texts.lengths), False)[texts.codes]
    return Symptom(f"{name} has an unusual length in {failure.share_of_rows}{evidence.example(name, odd)}", odd)


def _explain_mean(failure: Failure, evidence: Evidence) -> Symptom:
    return Symptom(f"{failure.column} averages {failure.value:.1f} characters (usually {failure.expected:.1f})")


RARE_LENGTH_SHARE = Metric("rare_length_share", "format", Scale.SHARE, _explain_rare, rise=1.5 * LEAST_SHARE_CHANGE)
MEAN_LENGTH = Metric("mean_length", "format", Scale.LEVEL, _explain_mean, fall=0.5, rise=1.2, follows_mix=True)
METRICS = (RARE_LENGTH_SHARE, MEAN_LENGTH)


def read(context: Context) -> Iterator[Reading]:
    for name, column in context.columns(col.TEXT):
        if name not in context.informative:
            continue
        # The categories of a column have their own shares, which say more than their lengths do.
        if name not in context.reference.categories:
            lengths, counts = context.profile.tally(name, LENGTHS)
            rare = counts[_is_rare(context, name, lengths)].sum()
            yield Reading(RARE_LENGTH_SHARE, name, rare / column.sampled, column.sampled)
        judged = name not in context.reference.categories
        yield Reading(MEAN_LENGTH, name, column.mean, column.sampled, max(column.spread, 1), judged=judged)
