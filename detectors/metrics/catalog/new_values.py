"""The share of rows with a value that is not remembered, in columns whose values recur."""

from collections import Counter
from collections.abc import Iterator

from oddlot.detectors.core.arrays import Flags
from oddlot.detectors.explanations.conditions import Condition, plain_value
from oddlot.detectors.explanations.explanation import show_number
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import LEAST_SHARE_CHANGE, Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col
from oddlot.detectors.metrics.profiling.profile import VALUES
from oddlot.detectors.metrics.wording import listed, quoted

MOST_NAMED = 20


def _is_new(context: Context, name: str, keys: col.Keys) -> Flags:
    """A category is known once it was seen. A number must have been seen twice, or one bad load would hide the next."""
    window = context.settings.windows.memory
    seen = context.seen((name, VALUES), lambda profile: profile.tally(name).keys, keys, window)
    is_amount = context.profile.kinds[name] == col.NUMBER and name not in context.reference.categories
    return seen < (2 if is_amount else 1)


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    name, keys = failure.column, evidence.keys(failure.column)
    odd = (keys != col.NULL) & _is_new(evidence.context, name, keys)
    counts = Counter(map(plain_value, evidence.sample.columns[name].filter(odd)))
    values = tuple(value for value, _ in counts.most_common())
    if not 0 < len(values) <= MOST_NAMED:
        return Symptom(
            f"{name} has values not seen before in {failure.share_of_rows}{evidence.example(name, odd)}", odd
        )
    shown = listed([quoted(value) if isinstance(value, str) else show_number(value) for value in values])
    sentence = f"{name} has the new value{'s' if len(values) > 1 else ''} {shown} in {failure.share_of_rows}"
    return Symptom(sentence, odd, (Condition(name, "in", values),))


NEW_VALUE_SHARE = Metric("new_value_share", "values", Scale.SHARE, _explain, rise=LEAST_SHARE_CHANGE, recurs=True)
METRICS = (NEW_VALUE_SHARE,)


def read(context: Context) -> Iterator[Reading]:
    for name, _ in context.columns(col.NUMBER, col.TEXT, col.BOOLEAN):
        if name in context.reference.recurring and name in context.measures:
            keys, counts = context.profile.tally(name)
            if total := counts.sum():
                yield Reading(NEW_VALUE_SHARE, name, counts[_is_new(context, name, keys)].sum() / total, total)
