"""The range that a reason gives as usual: values that training rows really had."""

from dataclasses import dataclass

import numpy as np

from oddlot.detectors.core.arrays import Flags, Floats
from oddlot.detectors.core.scorer import Points
from oddlot.detectors.core.serialisation import Stored

_ENDS = np.array([[0.025], [0.975]])  # the middle 95% of the rows
_MAX_VALUES = 1000  # kept of a feature whose range differs from row to row


@dataclass(frozen=True)
class UsualRanges(Stored, tag="usual_ranges"):
    """`ends` is (2, features), in z. An end is shown as the nearest of its feature's `values`, in original units."""

    ends: Floats
    values: tuple[Floats, ...]
    whole: Flags

    @staticmethod
    def learn(points: Points, original: Floats, relative: Flags) -> "UsualRanges":
        """`relative` marks the features for which each row has its own baseline."""
        counts = np.count_nonzero(~np.isnan(points.values), axis=0)
        places, columns = (_ENDS * counts).astype(np.intp), np.arange(len(counts))
        ordered, z = np.sort(original, axis=0), np.sort(np.where(np.isnan(points.values), np.nan, points.z), axis=0)
        values = list(ordered[places, columns].T)
        for feature in np.flatnonzero(relative & (counts > 0)):
            distinct = np.unique(ordered[: counts[feature], feature])
            values[feature] = distinct[np.unique(np.linspace(0, len(distinct) - 1, _MAX_VALUES).astype(np.intp))]
        whole = np.count_nonzero(np.nan_to_num(ordered) % 1, axis=0) == 0
        return UsualRanges(z[places, columns], tuple(values), whole)

    def nearest(self, feature: int, ends: Floats) -> Floats:
        values = self.values[feature]
        return values[np.searchsorted(values[:-1] / 2 + values[1:] / 2, ends)]

    def rounded(self, feature: int, ends: Floats) -> Floats:
        """For a level that has moved on from the values in training."""
        ends = ends.round() + 0.0 if self.whole[feature] else ends
        return np.maximum(ends, 0) if self.values[feature][0] >= 0 else ends
