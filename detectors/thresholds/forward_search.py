"""The score above which a row does not belong with the rest of its table, when there are no validation rows."""

import math
from dataclasses import replace

import numpy as np

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.core.batch import UNKNOWN
from oddlot.detectors.thresholds.tail import CHANCE_ROWS, Tail
from oddlot.detectors.thresholds.validation_scores import MIN_TOP, Ranking

LARGEST_ODD_SHARE = 0.22  # a larger group is a kind of row, not a fault
HEAVIEST_SHAPE = 0.12  # a heavier tail would explain the outliers away
_START, _LATE_START = 0.75, 0.98  # the share of rows first taken as normal; the second if the first leaves too many odd
_MIN_TAIL_ROWS = 15  # so that a small table's scale does not rest on a few rows


def forward_search(scores: Floats) -> float:
    """The first score, going outwards from the bulk, that the tail of the rows under it should hardly ever pass.

    A tail fitted to all rows at once would stretch to explain the outliers.
    """
    ordered = np.sort(scores[np.isfinite(scores)])
    if not len(ordered):
        return math.inf
    level = _search_outwards(ordered, _START)
    return level if np.mean(ordered > level) <= LARGEST_ODD_SHARE else _search_outwards(ordered, _LATE_START)


def _search_outwards(ordered: Floats, start: float) -> float:
    kept = math.ceil(start * len(ordered))
    while True:
        bulk = Ranking(ordered[:kept][::-1], np.full(kept, UNKNOWN, np.int8), np.ones(kept))
        tail = Tail.fit(bulk, min(max(kept / 3, _MIN_TAIL_ROWS), MIN_TOP))
        # A heavy tail needs clear evidence; the last term allows for a scale that rests on few rows.
        shape = min(tail.least_shape, HEAVIEST_SHAPE) + 2 / tail.rows
        level = replace(tail, shape=shape).level(CHANCE_ROWS / len(ordered))
        under = int(np.searchsorted(ordered, level, side="right"))
        if under <= kept:
            return max(level, float(ordered[kept - 1]))
        kept = under
