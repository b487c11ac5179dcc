"""Where a column's numbers lie and how widely: mean, spread and quantiles, and the mean in each segment."""

from collections.abc import Iterator

from oddlot.detectors.explanations.explanation import show_number
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col

# Fewer values say little about a distribution.
LEAST_VALUES, LEAST_IN_SEGMENT = 30, 8
_VERBS = {"spread": "has a spread of", "quantile_10": "has a 10th percentile of", "quantile_50": "has a median of",
          "quantile_90": "has a 90th percentile of"}  # fmt: skip


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    value, expected = (show_number(each, abs(failure.value - failure.expected)) for each in failure[1:3])
    verb = _VERBS.get(failure.metric.name, "averages")
    return Symptom(f"{evidence.subject(failure.column)} {verb} {value}{failure.where} (usually {expected})")


def _explain_whole(failure: Failure, evidence: Evidence) -> Symptom:
    return Symptom(f"{failure.column} is a whole number in {failure.share_of_rows}")


def _level(name: str, fall: float, rise: float, surprise: float = 6) -> Metric:
    """The least changes are in units of the column's usual spread."""
    return Metric(name, "distribution", Scale.LEVEL, _explain, fall, rise, surprise, follows_mix=True)


WHOLE_SHARE = Metric("whole_share", "format", Scale.SHARE, _explain_whole, fall=0.15, rise=0.3)
MEAN = _level("mean", 0.4, 0.4)
SEGMENT_MEAN = _level("segment_mean", 0.8, 0.8, surprise=8)
SPREAD = _level("spread", 0.6, 1.0)
QUANTILES = tuple(_level(f"quantile_{level}", 0.6, 0.6) for level in (50, 10, 90))
METRICS = (WHOLE_SHARE, MEAN, SEGMENT_MEAN, SPREAD, *QUANTILES)


def read(context: Context) -> Iterator[Reading]:
    profile = context.profile
    for name, column in context.columns(col.NUMBER, col.TIME):
        # Winsorising leaves no spread to a column that is nearly always the same.
        size, unit, judged = column.sampled, max(column.spread, column.deviation / 4), name in context.measures
        yield Reading(MEAN, name, column.mean, size, unit, judged=judged)
        if size < LEAST_VALUES:
            continue
        if profile.kinds[name] == col.NUMBER:
            yield Reading(WHOLE_SHARE, name, column.whole / size, size, judged=judged)
        yield Reading(SPREAD, name, column.spread, size, unit, judged=judged)
        # The quantile of a column with few values jumps by a whole step.
        step = 3 * (column.maximum - column.minimum) / column.distinct if column.distinct <= LEAST_VALUES else 0
        for metric in QUANTILES:
            yield Reading(metric, name, getattr(column, metric.name), size, max(unit, step), judged=judged)
        if judged:
            yield from _in_segments(context, name, unit)


def _in_segments(context: Context, name: str, unit: float) -> Iterator[Reading]:
    position = context.profile.positions[name]
    counts = context.profile.segment_counts[:, position].tolist()
    means = context.profile.segment_means[:, position].tolist()
    for at, segment in context.segments:
        if segment.column != name and counts[at] >= LEAST_IN_SEGMENT:
            yield Reading(SEGMENT_MEAN, name, means[at], counts[at], unit, segment)
