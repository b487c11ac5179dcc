"""Where a column's numbers lie and how widely: mean, spread and quantiles, and the level in each segment."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

from oddlot.detectors.explanations.explanation import show_number
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.measuring.reference import NO_ROLE
from oddlot.detectors.metrics.metric import Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col

# Fewer values say little about a distribution.
LEAST_VALUES, LEAST_IN_SEGMENT = 30, 12
# A segment's mean must move this many times as far as those of its column's segments routinely do.
STRAY_MARGIN = 4
# Among fewer values than this, a quantile leaps across any gap in the distribution.
FEW = 100
# A few rows from a long tail move a mean far, so a column's unit is at least this share of its tail.
TAIL, SPARSE_TAIL = 0.3, 0.6
# The level of customer numbers says only who came.
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])id($|[\W_]))|[a-z](Id|ID)$")
_VERBS = {"segment_level": "is typically", "spread": "has a spread of", "quantile_10": "has a 10th percentile of",
          "quantile_50": "has a median of", "quantile_90": "has a 90th percentile of",
          "geometric_mean": "has a typical size of"}  # fmt: skip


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
MEDIAN, _, UPPER_DECILE = QUANTILES = tuple(_level(f"quantile_{level}", 1.5, 1.5) for level in (50, 10, 90))
# Of the sizes of the numbers that are not zero. It sees a change of units that a long tail hides from the mean.
GEOMETRIC_MEAN = replace(_level("geometric_mean", 0.3, 0.3), scale=Scale.RATIO)
METRICS = (MEAN, GEOMETRIC_MEAN, SEGMENT_LEVEL, SPREAD, *QUANTILES)


def read(context: Context) -> Iterator[Reading]:
    for name, column in context.columns(col.NUMBER, col.TIME):
        role, size = context.reference.role(name), column.sampled
        judged = name in context.measures and not _IDENTIFIER.search(name)
        # Winsorising leaves no spread to a column that is nearly always the same.
        bulk = max(column.spread, column.deviation / 4, role.drift)
        unit = max(bulk, role.tail * (SPARSE_TAIL if role.sparse else TAIL))
        # One customer can lift the upper end of a skewed column. The geometric mean and the median watch its bulk.
        headroom = role.tail if role.skewed else 0.0
        scarce = role.skewed and size < min(LEAST_VALUES, column.nulls)
        yield Reading(MEAN, name, column.mean, size, unit, judged=judged and not scarce, headroom=headroom)
        nonzero = size * (1 - column.zeros / (context.profile.rows - column.nulls))
        if nonzero >= LEAST_IN_SEGMENT and column.log_deviation > 0 and (role.skewed or role is NO_ROLE):
            value, log_unit = math.exp(column.log_mean), max(column.log_deviation, 1)
            steady = not role.drift and not column.quantile_10 < 0 < column.quantile_90
            yield Reading(GEOMETRIC_MEAN, name, value, nonzero, log_unit, judged=judged and steady)
        if size < LEAST_VALUES:
            continue
        # In a sparse column these say only how many rows hold another value.
        yield Reading(SPREAD, name, column.spread, size, unit, judged=judged and not role.sparse, headroom=headroom)
        # The quantile of a column with few values jumps by a whole step.
        step = 3 * (column.maximum - column.minimum) / column.distinct if column.distinct <= LEAST_VALUES else 0
        quantile_unit = max(unit * max(1, (FEW / size) ** 0.5), step)
        for metric in QUANTILES:
            telling = judged and (metric is MEDIAN or not role.sparse)
            value, room = getattr(column, metric.name), headroom if metric is UPPER_DECILE else 0.0
            yield Reading(metric, name, value, size, quantile_unit, judged=telling, headroom=room)
        if judged and column.distinct > 1:
            yield from _in_segments(context, name, unit if role.sparse else bulk)


def _in_segments(context: Context, name: str, unit: float) -> Iterator[Reading]:
    position = context.profile.positions[name]
    counts = context.profile.segment_counts[:, position].tolist()
    means = context.profile.segment_means[:, position].tolist()
    for at, segment in context.segments:
        if segment.column != name and counts[at] >= LEAST_IN_SEGMENT:
            stray = context.reference.mean_strays[segment.column][name]
            yield Reading(SEGMENT_LEVEL, name, means[at], counts[at], max(unit, STRAY_MARGIN * stray), segment)
