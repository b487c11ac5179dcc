"""The share of rows with a value that is not remembered, in columns whose values recur."""

import decimal
from collections import Counter
from collections.abc import Iterator
from itertools import product

import numpy as np

from oddlot.detectors.core.arrays import Flags
from oddlot.detectors.explanations.conditions import Condition, plain_value
from oddlot.detectors.explanations.explanation import show_number
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import LEAST_SHARE_CHANGE, Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col
from oddlot.detectors.metrics.profiling.profile import VALUES, Segment
from oddlot.detectors.metrics.wording import listed, percent, quoted, usually

MOST_NAMED = 20
# New numbers are called too high or low if this share of them lie beyond one of these quantiles of earlier ones.
MOSTLY_OUTSIDE, USUAL_RANGES = 0.7, (0.999, 0.99)
# And if this many times as many rows lie there as usual.
LEAST_RISE = 3
LEAST_IN_SEGMENT = 12
_ROUNDED_UP = decimal.Context(prec=3, rounding=decimal.ROUND_CEILING)


def _is_new(context: Context, name: str, keys: col.Keys) -> Flags:
    """A category is known once it was seen. A number must have been seen twice, or one bad load would hide the next."""
    windows = context.settings.windows
    if context.profile.kinds[name] == col.NUMBER and name not in context.reference.categories:
        return context.seen((name, "numbers"), lambda profile: profile.keys(name), keys, windows.reference) < 2
    return context.seen((name, VALUES), lambda profile: profile.tally(name).keys, keys, windows.memory) < 1


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    name, keys = failure.column, evidence.keys(failure.column)
    odd = (keys != col.NULL) & _is_new(evidence.context, name, keys)
    if beyond := _beyond_range(name, odd, evidence):
        return beyond
    counts = Counter(map(plain_value, evidence.sample.columns[name].filter(odd)))
    values = tuple(value for value, _ in counts.most_common())
    if not 0 < len(values) <= MOST_NAMED:
        return Symptom(
            f"{name} has values not seen before in {failure.share_of_rows}{evidence.example(name, odd)}", odd
        )
    shown = listed([quoted(value) if isinstance(value, str) else show_number(value) for value in values])
    sentence = f"{name} has the new value{'s' if len(values) > 1 else ''} {shown} in {failure.share_of_rows}"
    return Symptom(sentence, odd, (Condition(name, "in", values),))


def _explain_segment(failure: Failure, evidence: Evidence) -> Symptom:
    name, keys = failure.column, evidence.keys(failure.column)
    context, stored = evidence.context, evidence.profile.keys(name)
    _, _, segment = _worst_segment(context, name, (stored != col.NULL) & _is_new(context, name, stored))
    inside = segment is None or evidence.condition(segment).mask(evidence.rows)
    odd = (keys != col.NULL) & _is_new(context, name, keys) & inside
    sentence = f"{name} has values not seen before{evidence.example(name, odd)}"
    return _beyond_range(name, odd, evidence) or Symptom(sentence, odd)


def _beyond_range(name: str, new: Flags, evidence: Evidence) -> Symptom | None:
    """A measured number is seldom wrong for being new, but for being too high or too low."""
    if name not in evidence.sample.numbers or name in evidence.context.reference.categories:
        return None
    now, before = evidence.sample.numbers[name], col.key_numbers(evidence.past(name))
    before = before[np.isfinite(before)]
    if not len(before) or not new.any():
        return None
    for level, (sign, end) in product(USUAL_RANGES, ((1, "up"), (-1, "down"))):
        limit = sign * float(_ROUNDED_UP.create_decimal(float(np.quantile(sign * before, level))))
        outside = sign * now > sign * limit
        share, usual = outside.sum() / np.isfinite(now).sum(), (sign * before > sign * limit).mean()
        if outside[new].mean() >= MOSTLY_OUTSIDE and share > LEAST_RISE * usual:
            condition = Condition(name, ">" if sign > 0 else "<", limit)
            furthest = show_number(sign * float(np.nanmax(sign * now)))
            sentence = f"{condition} in {percent(share)} of the rows ({usually(usual)}), {end} to {furthest}"
            return evidence.selecting(sentence, condition)
    return None


def _worst_segment(context: Context, name: str, new: Flags) -> tuple[float, int, Segment | None]:
    """Its share of new values and its rows, in the stored sample."""
    worst: tuple[float, int, Segment | None] = 0.0, LEAST_IN_SEGMENT, None
    for column, labels in context.reference.categories.items() if new.any() else ():
        keys = context.profile.keys(column)
        for key, count in Counter(keys[new].tolist()).most_common(3) if column != name else ():
            size = int(np.count_nonzero(keys == key))
            if key in labels and size >= LEAST_IN_SEGMENT and count / size > worst[0]:
                worst = count / size, size, Segment(column, labels[key])
    return worst


NEW_VALUE_SHARE = Metric(
    "new_value_share", "values", Scale.SHARE, _explain, rise=LEAST_SHARE_CHANGE, margin=2, recurs=True
)
# The highest share in any one segment. It sees a small segment of new values in a column that always has some.
WORST_SEGMENT = Metric(
    "segment_new_value_share", "values", Scale.SHARE, _explain_segment, rise=0.9, surprise=3, recurs=True
)
METRICS = (NEW_VALUE_SHARE, WORST_SEGMENT)


def read(context: Context) -> Iterator[Reading]:
    for name, _ in context.columns(col.NUMBER, col.TEXT, col.BOOLEAN):
        if name in context.reference.recurring and name in context.measures:
            keys, counts = context.profile.tally(name)
            if not (total := counts.sum()):
                continue
            new = _is_new(context, name, keys)
            yield Reading(NEW_VALUE_SHARE, name, counts[new].sum() / total, total, judged=not context.turns_over(name))
            if context.profile.kinds[name] == col.NUMBER and name not in context.reference.categories:
                stored = context.profile.keys(name)
                share, size, _ = _worst_segment(context, name, np.isin(stored, keys[new]))
                yield Reading(WORST_SEGMENT, name, share, size)
