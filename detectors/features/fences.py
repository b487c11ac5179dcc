"""Limits beyond which an unlabelled row is too gross to train on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Flags, Floats

DEVIATIONS = 6.0
MIN_ROWS = 12
_GAP = 1.5
_RECURRING_SHARE = 0.04


@dataclass(frozen=True)
class Fences:
    """In original units, with shape (features,)."""

    low: Floats
    high: Floats

    @staticmethod
    def learn(values: Floats, times: Floats | None) -> "Fences":
        limits = np.array([_limits(column, times) for column in values.T]).reshape(-1, 2)
        return Fences(limits[:, 0], limits[:, 1])

    def outside(self, table: pa.Table, values: Floats) -> Flags:
        return np.asarray(((values < self.low) | (values > self.high)).any(axis=1))

    def cutting(self, names: Sequence[str], ranges: Mapping[str, tuple[float, float]]) -> list[object]:
        """The fences that would cut a row of a partition with these ranges."""
        found: list[object] = []
        for name, low, high in zip(names, self.low.tolist(), self.high.tolist(), strict=True):
            least, most = ranges.get(name, (low, high))
            found += [(name, "low", low)] * (not least >= low) + [(name, "high", high)] * (not most <= high)
        return found


def _limits(column: Floats, times: Floats | None) -> tuple[float, float]:
    if not (present := np.isfinite(column)).all():
        column, times = column[present], None if times is None else times[present]
    if len(column) < MIN_ROWS:
        return -math.inf, math.inf
    ordered = np.sort(column)
    return -_upper_limit(-ordered[::-1], -column, times), _upper_limit(ordered, column, times)


def _upper_limit(ordered: Floats, column: Floats, times: Floats | None) -> float:
    """Six robust deviations up, and on from there for as long as the tail runs unbroken."""
    count = len(ordered)
    middle = ordered[count // 2]
    above = ordered[np.searchsorted(ordered, middle, side="right") :] - middle
    if not len(above):
        return math.inf
    # The second estimate serves features that mostly hold one value.
    scale = max((ordered[int(0.8 * count)] - middle) / 0.84, above[len(above) // 2] / 0.67)
    reach = DEVIATIONS * scale * (1 + 10 / count)
    heaviness = _heaviness(above, reach)
    if times is not None and _recur(column > middle + reach, times):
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


def _recur(far: Flags, times: Floats) -> bool:
    """Many far rows, all through the window, are a kind of normal row and not an incident."""
    if far.mean() < _RECURRING_SHARE:
        return False
    return bool(np.subtract(*np.quantile(times[far], [0.75, 0.25])) > 0.3 * np.ptp(times))
