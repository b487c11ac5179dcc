"""Where a column's numbers lie and how widely: mean, spread and quantiles, and the level in each segment."""

from collections.abc import Iterator
from dataclasses import replace

from oddlot.detectors.explanations.explanation import show_number
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col

# Fewer values say little about a distribution.
LEAST_VALUES, LEAST_IN_SEGMENT = 30, 8
# A segment's mean must move this many times as far as those of its column's segments routinely do.
STRAY_MARGIN = 4
# Among fewer values than this, a quantile leaps across any gap in the distribution.
FEW = 100
_VERBS = {"segment_level": "is typically", "spread": "has a spread of", "quantile_10": "has a 10th percentile of",
          "quantile_50": "has a median of", "quantile_90": "has a 90th percentile of"}  # fmt: skip


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    value, expected = (show_number(each, abs(failure.value - failure.expected)) for each in failure[1:3])
    verb = _VERBS.get(failure.metric.name, "averages")
    return Symptom(f"{evidence.subject(failure.column)} {verb} {value}{failure.where} (usually {expected})")


def _level(name: str, fall: float, rise: float, surprise: float = 6) -> Metric:
    """The least changes are in units of the column's usual spread."""
    return Metric(name, "distribution", Scale.LEVEL, _explain, fall, rise, surprise, follows_mix=True)


MEAN = _level("mean", 0.5, 0.5)
SEGMENT_LEVEL = _level("segment_level", 1.0, 1.0, surprise=7)
SPREAD = replace(_level("spread", 0.6, 1.5), recurs=True, margin=2.0)
QUANTILES = tuple(_level(f"quantile_{level}", 1.5, 1.5) for level in (50, 10, 90))
METRICS = (MEAN, SEGMENT_LEVEL, SPREAD, *QUANTILES)


def read(context: Context) -> Iterator[Reading]:
    for name, column in context.columns(col.NUMBER, col.TIME):
        # Winsorising leaves no spread to a column that is nearly always the same.
        unit = max(column.spread, column.deviation / 4, context.reference.drift(name))
        size, judged = column.sampled, name in context.measures
        yield Reading(MEAN, name, column.mean, size, unit, judged=judged)
        if size < LEAST_VALUES:
            continue
        yield Reading(SPREAD, name, column.spread, size, unit, judged=judged)
        # The quantile of a column with few values jumps by a whole step.
        step = 3 * (column.maximum - column.minimum) / column.distinct if column.distinct <= LEAST_VALUES else 0
        for metric in QUANTILES:
            yield Reading(
                metric,
                name,
                getattr(column, metric.name),
                size,
                max(unit * max(1, (FEW / size) ** 0.5), step),
                judged=judged,
            )
        if judged:
            yield from _in_segments(context, name, unit)


def _in_segments(context: Context, name: str, unit: float) -> Iterator[Reading]:
    position = context.profile.positions[name]
    counts = context.profile.segment_counts[:, position].tolist()
    means = context.profile.segment_means[:, position].tolist()
    for at, segment in context.segments:
        if segment.column != name and counts[at] >= LEAST_IN_SEGMENT:
            stray = context.reference.mean_strays[segment.column][name]
            yield Reading(SEGMENT_LEVEL, name, means[at], counts[at], max(unit, STRAY_MARGIN * stray), segment)
