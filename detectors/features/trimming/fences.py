"""Limits beyond which an unlabelled row is too extreme to train on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Flags, Floats

DEVIATIONS = 6.0  # robust ones; about one Gaussian row in a billion lies farther out on a side
MIN_ROWS = 12  # with fewer, quantiles say too little of the spread
SPREAD_QUANTILE, SPREAD_Z = 0.8, 0.84  # this quantile of a Gaussian lies so many deviations above the median
_QUARTILE_Z = 0.67  # and the upper quartile so many
_SMALL_SAMPLE_ROWS = 10  # fences widen by this over the row count, as the spread of few rows is uncertain
_GAP = 1.5  # the ratio between neighbouring distances from the median that breaks a light tail
_RECURRING_SHARE = 0.04  # of the rows: a far cluster this large may be a kind of normal row
_RECURRING_SPAN = 0.3  # of the window, spanned by the middle half of such a cluster; evenly spread rows span 0.5


@dataclass(frozen=True)
class Fences:
    """The lowest and highest value of each feature that may train. In original units, with shape (features,)."""

    low: Floats
    high: Floats

    @staticmethod
    def learn(values: Floats, times: Floats | None, recurring_share: float = _RECURRING_SHARE) -> "Fences":
        limits = np.array([_limits(column, times, recurring_share) for column in values.T]).reshape(-1, 2)
        return Fences(limits[:, 0], limits[:, 1])

    def outside(self, table: pa.Table, values: Floats) -> Flags:
        return np.asarray(((values < self.low) | (values > self.high)).any(axis=1))

    def cache_key(self, names: Sequence[str], ranges: Mapping[str, tuple[float, float]]) -> list[object]:
        """The fences that would cut a row of a partition with these ranges."""
        found: list[object] = []
        for name, low, high in zip(names, self.low.tolist(), self.high.tolist(), strict=True):
            least, most = ranges.get(name, (low, high))
            if not least >= low:  # also where it is NaN
                found.append((name, "low", low))
            if not most <= high:
                found.append((name, "high", high))
        return found


def _limits(column: Floats, times: Floats | None, recurring_share: float) -> tuple[float, float]:
    if not (present := np.isfinite(column)).all():
        column, times = column[present], None if times is None else times[present]
    if len(column) < MIN_ROWS:
        return -math.inf, math.inf
    ordered = np.sort(column)
    return -_upper_limit(-ordered[::-1], -column, times, recurring_share), _upper_limit(
        ordered, column, times, recurring_share
    )


def _upper_limit(ordered: Floats, column: Floats, times: Floats | None, recurring_share: float) -> float:
    """Six robust deviations up, and on from there for as long as the tail runs unbroken."""
    count = len(ordered)
    middle = ordered[count // 2]
    above = ordered[np.searchsorted(ordered, middle, side="right") :] - middle
    if not len(above):
        return math.inf
    # The second estimate serves features that mostly hold one value.
    scale = max((ordered[int(SPREAD_QUANTILE * count)] - middle) / SPREAD_Z, above[len(above) // 2] / _QUARTILE_Z)
    reach = DEVIATIONS * scale * (1 + _SMALL_SAMPLE_ROWS / count)
    heaviness = _heaviness(above, reach)
    if times is not None and _recur(column > middle + reach, times, recurring_share):
        reach = _GAP * np.quantile(above[above > reach], 0.9)
    above = above[np.searchsorted(above, reach / max(_GAP, math.exp(heaviness))) :]  # nearer rows extend nothing
    # A heavy tail leaves wide gaps among its last few rows, and those are not breaks.
    gaps = np.maximum(_GAP, np.exp(heaviness / np.maximum(np.arange(len(above))[::-1], 1)))
    reaches = np.maximum.accumulate(np.concatenate([[reach], above * gaps]))
    reach = reaches[np.argmax(np.append(above, math.inf) > reaches)]
    # A coarse grid lets refits on similar rows agree, and so share summaries.
    step = 2.0 ** math.floor(math.log2(reach / 4))
    return float(np.ceil((middle + reach) / step) * step)


def _heaviness(above: Floats, reach: float) -> float:
    """The log of the widest likely last gap, from how fast rows thin out inside the reach; 0 for a Gaussian."""
    inner, outer = np.diff(np.searchsorted(above, [reach / 4, reach / 2, reach]))
    shape = math.log(2) / math.log(max((inner + 10) / (outer + 0.1), 2))
    return 6 * max(shape - 0.2, 0)


def _recur(far: Flags, times: Floats, least_share: float) -> bool:
    """Many far rows, all through the window, are a kind of normal row and not an incident."""
    if far.mean() < least_share:
        return False
    return bool(np.subtract(*np.quantile(times[far], [0.75, 0.25])) > _RECURRING_SPAN * np.ptp(times))
