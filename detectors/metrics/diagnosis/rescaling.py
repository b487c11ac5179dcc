"""Whether a column's numbers were multiplied or moved as a whole, in the table or in one segment."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.explanations.explanation import show_number
from oddlot.detectors.metrics.diagnosis.evidence import Evidence
from oddlot.detectors.metrics.profiling import columns as col
from oddlot.detectors.metrics.profiling.profile import Segment

LEAST_VALUES = 5
_LEVELS = (0.15, 0.3, 0.5, 0.7, 0.85)


class Comparison(NamedTuple):
    """A column's values in some rows, now and in earlier partitions."""

    now: Floats
    before: Floats

    @property
    def possible(self) -> bool:
        return min(len(self.now), len(self.before)) >= LEAST_VALUES


def compare(evidence: Evidence, name: str, segment: Segment | None, inside: bool = True) -> Comparison:
    now, before = evidence.sample.numbers[name], col.key_numbers(evidence.past(name))
    if segment is not None:
        rows = evidence.condition(segment).mask(evidence.rows)
        keys, past = evidence.keys(segment.column)[rows], evidence.past(segment.column)
        if not len(keys) or len(past) != len(before):
            return Comparison(now[:0], before[:0])
        now, before = now[rows == inside], before[(past == keys[0]) == inside]
    return Comparison(now[np.isfinite(now)], before[np.isfinite(before)])


def shifted_segment(evidence: Evidence, name: str, candidates: Iterable[Segment]) -> Segment | None:
    """The candidate that accounts for most of a change in level, if the other rows have changed far less."""
    whole = compare(evidence, name, None)
    if not whole.possible:
        return None
    # On this scale a factor moves large and small values alike.
    unit = float(np.abs(whole.before).mean()) / 10 or 1.0

    def shift(values: Comparison) -> float:
        if not values.possible:
            return 0.0
        return float(np.arcsinh(values.now / unit).mean() - np.arcsinh(values.before / unit).mean())

    inside = {each: compare(evidence, name, each) for each in candidates}
    best = max(inside, key=lambda each: len(inside[each].now) * shift(inside[each]) ** 2, default=None)
    if best is None:
        return None
    within, elsewhere = shift(inside[best]), shift(compare(evidence, name, best, inside=False))
    rest = len(whole.now) - len(inside[best].now)
    return best if within and rest >= LEAST_VALUES and elsewhere / within < 0.4 else None


def describe_rescaling(values: Comparison) -> str | None:
    """Such as "is 1.6 times its usual level", if all quantiles moved by about one factor or one amount."""
    if not values.possible:
        return None
    now, before = (np.quantile(each, _LEVELS) for each in values)
    factor, amount = _common_factor(now, before), _common_amount(now, before)
    # Far from zero a factor and an amount look alike, but only a factor changes the spread.
    width, usual_width = now[-1] - now[0], before[-1] - before[0]
    if factor and (not amount or abs(width - abs(factor) * usual_width) <= abs(width - usual_width)):
        return f"is {rounded(factor, 3 if 1 < factor < 1.5 else 2)} times its usual level"
    if amount:
        return f"is {rounded(abs(amount), 3)} {'above' if amount > 0 else 'below'} its usual level"
    return None


def _common_factor(now: Floats, before: Floats) -> float | None:
    factors = now[before != 0] / before[before != 0]
    if len(factors) < 3 or not (np.all(factors > 0) or np.all(factors < 0)):
        return None
    factor = float(np.median(factors))
    change, disagreement = abs(np.log(abs(factor))), np.abs(np.log(factors / factor)).max()
    return factor if (factor < 0 or change > 0.15) and disagreement <= max(change / 2, 0.1) else None


def _common_amount(now: Floats, before: Floats) -> float | None:
    amount = float(np.median(now - before))
    large = abs(amount) > (before[-1] - before[0]) / 4
    return amount if large and np.abs(now - before - amount).max() <= abs(amount) / 4 else None


def rounded(value: float, digits: int) -> str:
    return show_number(float(f"{value:.{digits}g}"))
