"""The score above which a row does not belong with the rest of its table."""

import math
from dataclasses import replace

import numpy as np

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.core.batch import UNKNOWN
from oddlot.detectors.thresholds.tail import Tail
from oddlot.detectors.thresholds.validation_scores import Ranking

CHANCE_ROWS = 0.05  # how many rows of a clean table may pass the level, on average
LARGEST_ODD_SHARE = 0.22  # a larger group is a kind of row, not a fault
HEAVIEST_SHAPE = 0.12


def odd_level(scores: Floats) -> float:
    """The first score, going outwards from the bulk, that the tail of the rows under it should hardly ever pass.

    A tail fitted to all rows at once would stretch to explain the outliers.
    """
    ordered = np.sort(scores[np.isfinite(scores)])
    if not len(ordered):
        return math.inf
    level = _search_outwards(ordered, 0.75)
    return level if np.mean(ordered > level) <= LARGEST_ODD_SHARE else _search_outwards(ordered, 0.98)


def _search_outwards(ordered: Floats, start: float) -> float:
    kept = math.ceil(start * len(ordered))
    while True:
        bulk = Ranking(ordered[:kept][::-1], np.full(kept, UNKNOWN, np.int8), np.ones(kept))
        tail = Tail.fit(bulk, min(max(kept / 3, 15), 1000))
        # A heavy tail needs clear evidence; the last term allows for a scale that rests on few rows.
        shape = min(max(tail.shape - 2 * tail.shape_error, 0), HEAVIEST_SHAPE) + 2 / tail.rows
        level = replace(tail, shape=shape).level(CHANCE_ROWS / len(ordered))
        under = int(np.searchsorted(ordered, level, side="right"))
        if under <= kept:
            return max(level, float(ordered[kept - 1]))
        kept = under
