"""What a set of odd rows shares, that normal rows do not.

A greedy search for a short conjunction, as in separate-and-conquer rule learning. Each step takes the condition
that keeps most of the odd rows and best tells them from the normal ones, by the G statistic of their 2×2 table.
"""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Flags, Floats
from oddlot.detectors.explanations.conditions import Condition, plain_value

MOST_CONDITIONS = 3
# All conditions together hold for at least this share of the odd rows.
LEAST_COVERAGE = 0.8
# Each leaves at most this share of the normal rows that were left.
MOST_NORMAL_LEFT = 0.6
# G is chi-squared with one degree of freedom, so chance passes this once in 20,000 tries. More columns need more.
LEAST_EVIDENCE = 16.4
# A threshold is fitted to the odd rows, and says less than a value does. It must be clearly better.
THRESHOLD_DISCOUNT = 0.7


class _Candidate(NamedTuple):
    condition: Condition
    holds: Flags
    weight: float = 1.0


def shared_values(
    rows: pa.Table, odd: Flags, *, ignored: Collection[str] = (), thresholds: bool = True, most: int = MOST_CONDITIONS
) -> tuple[Condition, ...]:
    """Conditions that nearly all `odd` rows meet and few of the other `rows` do, the most telling first.

    Without `thresholds`, only single values and nulls are tried. The order of the rows does not matter.
    """
    if odd.sum() < 2 or odd.all():
        return ()
    names = sorted(set(rows.column_names) - set(ignored))
    candidates = [each for name in names for each in _candidates(name, rows[name].combine_chunks(), odd, thresholds)]
    needed = LEAST_EVIDENCE + 2 * math.log(max(len(names), 1))
    chosen: list[Condition] = []
    left = np.ones(len(rows), bool)
    while candidates and len(chosen) < most:
        scores = [each.weight * _evidence(each.holds, left, odd) for each in candidates]
        best = candidates[int(np.argmax(scores))]
        if max(scores) < needed:
            break
        chosen.append(best.condition)
        left &= best.holds
        candidates = [each for each in candidates if each is not best]
    return tuple(chosen)


def _candidates(name: str, values: pa.Array, odd: Flags, thresholds: bool) -> Iterator[_Candidate]:
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    table, type_ = pa.table({name: values}), values.type
    missing = Condition(name, "is missing")
    absent = missing.mask(table)
    yield _Candidate(missing, absent)
    numeric = pa.types.is_integer(type_) or pa.types.is_floating(type_) or pa.types.is_decimal(type_)
    textual = pa.types.is_string(type_) or pa.types.is_large_string(type_)
    if not (numeric or textual or pa.types.is_boolean(type_)) or not (odd & ~absent).any():
        return
    encoded = values.dictionary_encode()
    codes = encoded.indices.fill_null(0).to_numpy()
    top = int(np.bincount(codes[odd & ~absent]).argmax())
    holds = (codes == top) & ~absent
    # Where a name and a number select the same rows, the name is the better explanation.
    yield _Candidate(Condition(name, "=", plain_value(encoded.dictionary[top])), holds, 0.95 if numeric else 1.0)
    if numeric and thresholds:
        numbers = np.where(absent, np.nan, values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
        for cut in _cuts(numbers, odd):
            yield _Candidate(Condition(name, ">", cut), numbers > cut, THRESHOLD_DISCOUNT)
        for cut in _cuts(-numbers, odd):
            yield _Candidate(Condition(name, "<", 0.0 - cut), numbers < -cut, THRESHOLD_DISCOUNT)


def _cuts(numbers: Floats, odd: Flags) -> Iterator[float]:
    """Round numbers just below all, and below nearly all, of the odd values."""
    ordered = np.sort(numbers[odd & ~np.isnan(numbers)])
    for edge in dict.fromkeys(ordered[[0, len(ordered) // 20, len(ordered) // 6]].tolist()):
        below = numbers[numbers < edge]
        if len(below):
            yield round_between(float(below.max()), edge)


def round_between(low: float, high: float) -> float:
    """A number with few digits that is at least `low` and less than `high`."""
    digits = -math.floor(math.log10(high / 2 - low / 2 or 1))
    rounded = (round(low / 2 + high / 2, places) for places in range(digits - 1, digits + 2))
    return next((number for number in rounded if low <= number < high), low)


def _evidence(holds: Flags, left: Flags, odd: Flags) -> float:
    kept = holds & left
    odd_left, odd_kept = np.count_nonzero(left & odd), np.count_nonzero(kept & odd)
    normal_left, normal_kept = np.count_nonzero(left) - odd_left, np.count_nonzero(kept) - odd_kept
    if odd_kept < LEAST_COVERAGE * np.count_nonzero(odd) or normal_kept >= MOST_NORMAL_LEFT * normal_left:
        return 0.0
    table = np.array([[odd_kept, odd_left - odd_kept], [normal_kept, normal_left - normal_kept]], float)
    by_chance = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    seen = table > 0
    return float(2 * (table[seen] * np.log(table[seen] / by_chance[seen])).sum())
