"""The level and spread of some features in each group of rows, such as a product or an hour of the day."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Flags, Floats, Positions, ratio
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.features.grouping import Grouping
from oddlot.detectors.stats.robust import robust_spread

MIN_GAIN = 0.25  # the share of a feature's variance that a grouping must explain, on rows left out of its means
MAX_EFFECTS = 3  # for one feature: say a product, an hour and a weekday
_FOLDS = 4
_MANY_GROUPS = 200  # a column with more can only be a feature's first effect: later it would fit noise
_MAX_FAR_SHARE = 0.001  # of rows that a cycle may newly put far out; a clock time that wraps at midnight puts more
_MIN_ROWS = 3  # the fewest whose median one outlier cannot move far
_FAR_ROWS, _FAR = 8, 2.5  # a group of so many rows at asinh(6 deviations) is worth learning, however small its share
_MIN_TIME_SPREAD = 0.1  # the deviation of a recurring group's times, in windows; evenly spread rows have 0.29
_PRIOR_ROWS = 6  # that the pooled spread counts for beside a group's own
_MIN_POOLED, _MIN_STRETCH = 0.1, 0.1  # floors, as a share of the spread before and of the pooled one
_CLIP = 4.0  # deviations at which a row stops widening its group
_MEDIAN_VARIANCE = 1.57  # that of a Gaussian sample's median, over that of its mean


@dataclass(frozen=True)
class Effect(Stored, tag="conditioning.effect"):
    """`shift` and `stretch` are (cells, features), in units of the effect before.

    Cells that are new, small or seen only in passing change nothing.
    """

    grouping: Grouping
    known: pa.Table
    features: Positions
    shift: Floats
    stretch: Floats

    @cached_property
    def _known(self) -> pa.Array:
        return self.known.column(0).combine_chunks()

    def cells(self, table: pa.Table) -> Positions:
        return self.grouping.cells(table, self._known)


@dataclass(frozen=True)
class _Groups:
    """The sample's rows under one grouping. Those that are in no recurring group share the last code."""

    grouping: Grouping
    known: pa.Array
    codes: Positions
    size: int

    @staticmethod
    def of(grouping: Grouping, table: pa.Table, times: Floats | None) -> "_Groups":
        known = grouping.known(table)
        codes, size = grouping.cells(table, known), (len(known) + 1) * grouping.span
        counts = np.bincount(codes, minlength=size).astype(float)
        recurs = counts >= _MIN_ROWS
        if times is not None:
            mean, square = (np.bincount(codes, times**power, size) / np.maximum(counts, 1) for power in (1, 2))
            recurs &= square - mean**2 > _MIN_TIME_SPREAD**2
        if grouping.segment:  # a model need not store the names of the rest
            known, size = known.filter(recurs[:-1]), int(recurs.sum()) + 1
            return _Groups(grouping, known, np.where(recurs, np.cumsum(recurs) - 1, size - 1)[codes], size)
        return _Groups(grouping, known, np.where(recurs[codes], codes, size - 1), size)

    def gain(self, damped: Floats, present: Flags, folds: Positions, first: bool) -> float:
        """The share of variance explained, each fold by the others. `damped` is centred, and 0 where absent.

        For a feature's `first` effect, one far group is just enough.
        """
        cells, size = self.codes * _FOLDS + folds, self.size * _FOLDS
        counts, sums = (np.bincount(cells, each, size).reshape(-1, _FOLDS)[:-1] for each in (present, damped))
        total_counts, total_sums = (each.sum(axis=1, keepdims=True) for each in (counts, sums))
        means = ratio(total_sums - sums, total_counts - counts)
        explained = (2 * means * sums - counts * means**2).sum(axis=1)
        gain = float(explained.sum() / max(damped @ damped, 1e-12))
        if first and gain < MIN_GAIN:
            far = (total_counts[:, 0] >= _FAR_ROWS) & (explained > total_counts[:, 0] * _FAR**2)
            return MIN_GAIN if far.any() else gain
        return gain

    def levels(self, values: Floats) -> tuple[Floats, Floats]:
        """Each group's median, and its spread shrunk toward the pooled one."""
        rows = np.flatnonzero(~np.isnan(values) & (self.codes < self.size - 1))
        codes, found = self.codes[rows], values[rows]
        counts = np.bincount(codes, minlength=self.size).astype(float)
        used = counts >= _MIN_ROWS
        middle = (self._quantiles(codes, found, 0.499) + self._quantiles(codes, found, 0.501)) / 2
        gaps = np.abs(found - middle[codes]) * np.sqrt(counts / np.maximum(counts - 1, 1))[codes]
        pooled = max(robust_spread(gaps[used[codes]]), _MIN_POOLED * min(robust_spread(found - np.median(found)), 1))
        gaps = np.minimum(gaps, _CLIP * np.maximum(self._quantiles(codes, gaps, 0.75), pooled)[codes])
        variance = (np.bincount(codes, gaps**2, self.size) + _PRIOR_ROWS * pooled**2) / (counts + _PRIOR_ROWS)
        stretch = np.sqrt(variance * (1 + _MEDIAN_VARIANCE / np.maximum(counts, 1)))
        return np.where(used, middle, 0), np.where(used, np.maximum(stretch, _MIN_STRETCH * pooled), 1)

    def _quantiles(self, codes: Positions, values: Floats, share: float) -> Floats:
        order = np.argsort(values)
        order = order[np.argsort(codes[order].astype(np.min_scalar_type(self.size)), kind="stable")]
        counts = np.bincount(codes, minlength=self.size)
        places = np.cumsum(counts) - counts + (share * counts - 1e-9).astype(np.intp)
        return np.asarray(values[order[np.minimum(places, len(order) - 1)]])


def learn_effects(groupings: Sequence[Grouping], table: pa.Table, z: Floats, times: Floats | None) -> list[Effect]:
    """For each feature, the grouping that explains most, then the one that explains most of what is left, and so on.

    `z` is NaN where a value is missing, and `times` run from 0 to 1.
    """
    candidates = [_Groups.of(grouping, table, times) for grouping in groupings]
    candidates = [groups for groups in candidates if groups.codes.min() < groups.size - 1]
    # Rows that are close in time are alike, so they must not vouch for each other.
    folds = np.arange(len(z)) % _FOLDS if times is None else np.minimum(times * _FOLDS, _FOLDS - 1).astype(np.intp)
    effects: dict[tuple[int, int], Effect] = {}
    for feature, values in enumerate(z.T if candidates else ()):
        unused = dict(enumerate(candidates))
        for depth in range(MAX_EFFECTS):
            if not unused or (best := _best(unused, values, folds, not depth)) is None:
                break
            groups = unused.pop(best)
            shift, stretch = groups.levels(values)
            left = (values - shift[groups.codes]) / stretch[groups.codes]
            if groups.grouping.context and _far_share(left) > _far_share(values) + _MAX_FAR_SHARE:
                break
            values = left
            unused = {place: each for place, each in unused.items() if not is_fine(each.grouping, each.size)}
            none = np.empty((groups.size, 0))
            effect = effects.get((depth, best)) or Effect(
                groups.grouping, pa.table({"known": groups.known}), np.empty(0, np.intp), none, none
            )
            effects[depth, best] = replace(
                effect,
                features=np.append(effect.features, feature),
                shift=np.column_stack([effect.shift, shift]),
                stretch=np.column_stack([effect.stretch, stretch]),
            )
    return [effects[key] for key in sorted(effects)]


def is_fine(grouping: Grouping, groups: int) -> bool:
    return bool(grouping.segment) and groups > _MANY_GROUPS


def _far_share(values: Floats) -> float:
    return float(np.mean(np.abs(values) > np.sinh(_FAR)))


def damp(values: Floats) -> tuple[Floats, Flags]:
    """Centred asinh values, in which no outlier weighs much, with 0 for those that are missing; and which are not."""
    present = ~np.isnan(values)
    damped = np.where(present, np.arcsinh(values), 0)
    return (damped - damped.sum() / max(int(present.sum()), 1)) * present, present


def _best(candidates: dict[int, _Groups], values: Floats, folds: Positions, first: bool) -> int | None:
    damped, present = damp(values)
    gains = {place: groups.gain(damped, present, folds, first) for place, groups in candidates.items()}
    best = max(gains, key=gains.__getitem__)
    return best if gains[best] >= MIN_GAIN else None
