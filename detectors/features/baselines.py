"""A mean and spread for each group, shrunk toward the overall ones by empirical Bayes.

Values are standardised by their segment, what remains by each context in turn, and last by the whole cell.
So a cell with few rows borrows its level from its segment and its daily shape from all the others.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Flags, Floats, Positions, ratio
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.features.cells import Cells, GroupMoments
from oddlot.detectors.features.grouping import Grouping, locate, segment_name
from oddlot.detectors.stats.moments import Moments

MIN_ROWS_FOR_CONTEXT = 20  # with fewer, a segment's level cannot be told from the hours at which it was seen
_PRIOR_ROWS = 5  # a group of equal values halves its assumed variance after this many repeats
_SIGNIFICANT_NATS = 9.0  # a log likelihood ratio that chance gives about once in 8,000 tries
_ROUNDING = 1e-22  # a standardised variance under this is floating-point error


@dataclass(frozen=True)
class Level(Stored, tag="baseline_level"):
    """Corrections for each of `keys`, in units of the level before. A last row changes nothing, for new keys."""

    keys: Positions
    shift: Floats
    stretch: Floats


@dataclass(frozen=True)
class Baselines(Stored, tag="baselines"):
    grouping: Grouping
    segments: pa.Table
    settled: Positions  # segments with rows enough to place them before context is applied
    levels: tuple[Level, ...]
    groups: tuple[GroupMoments, ...]  # as observed, for each segment and each context

    @staticmethod
    def learn(grouping: Grouping, cells: Cells, overall: Moments) -> "Baselines":
        observed = cells.moments
        axes = grouping.axes(observed.keys)
        groups = tuple(observed.pooled(axis) for axis in axes[: bool(grouping.segment) + len(grouping.context)])
        settled = np.zeros(1, np.intp)
        if grouping.segment:
            settled = groups[0].keys[groups[0].count.max(axis=1) >= MIN_ROWS_FOR_CONTEXT]
        rest, levels = observed.standardised(overall.centre, overall.spread), []
        for depth in range(len(axes)):
            axis = grouping.axes(rest.keys)[depth]
            level = _shrunk(rest.pooled(axis), overall)
            rows = locate(level.keys, axis)
            rest = rest.standardised(level.shift[rows], level.stretch[rows])
            rest = rest.where(np.flatnonzero(np.isin(rest.keys // grouping.span, settled)))
            levels.append(level)
        return Baselines(grouping, cells.segments, settled, tuple(levels), groups)

    @cached_property
    def _known(self) -> pa.Array:
        return self.segments.column(0).combine_chunks()

    def adjust(self, table: pa.Table, centre: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """The overall centre and spread, made each row's own."""
        cells, cell_of_row = np.unique(self.grouping.cells(table, self._known), return_inverse=True)
        unsettled = locate(self.settled, cells // self.grouping.span) == len(self.settled)
        for depth, (level, axis) in enumerate(zip(self.levels, self.grouping.axes(cells), strict=True)):
            rows = locate(level.keys, np.where(unsettled, -2, axis) if depth else axis)
            centre, spread = centre + spread * level.shift[rows], spread * level.stretch[rows]
        return centre.T.take(cell_of_row, axis=1).T, spread.T.take(cell_of_row, axis=1).T

    def named_groups(self) -> list[tuple[list[str], GroupMoments]]:
        titles = (None, *self.grouping.context) if self.grouping.segment else self.grouping.context
        return [(self._names(title, group.keys), group) for title, group in zip(titles, self.groups, strict=True)]

    def describe(self, table: pa.Table) -> list[str]:
        """Each row's group in words."""
        grouping = self.grouping
        parts = []
        if grouping.segment:
            parts.append(grouping.describe_segments(table))
        if grouping.context:
            calendar = np.unravel_index(grouping.positions(table), grouping.sizes)
            parts += [self._names(title, axis) for title, axis in zip(grouping.context, calendar, strict=True)]
        return [", ".join(words) for words in zip(*parts, strict=True)]

    def _names(self, context: str | None, keys: Positions) -> list[str]:
        if context is None:
            return [segment_name(key) for key in self._known.take(keys).to_pylist()]
        if context == "weekday":
            return [_WEEKDAYS[key] for key in keys]
        return [f"{context} {key}" for key in keys]


_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday", "no weekday")


def _shrunk(groups: GroupMoments, overall: Moments) -> Level:
    seen = (groups.count > 0) & ~overall.constant
    variance = _variances(groups, _ROUNDING * (1 + (overall.mean / overall.spread) ** 2 / 1e6))
    noise = variance / np.maximum(groups.count, 1)
    weight = _shrinkage_weight(
        groups.mean, noise, seen, np.maximum(groups.count - 1, 0) / 2 * np.log1p(groups.mean**2 / variance)
    )
    shift = np.where(seen, weight * groups.mean, 0)
    stretch = np.where(seen, np.sqrt(variance + weight * noise), 1)
    unchanged = np.zeros((1, shift.shape[1]))
    return Level(groups.keys, np.concatenate([shift, unchanged]), np.concatenate([stretch, unchanged + 1]))


def _variances(groups: GroupMoments, rounding: Floats) -> Floats:
    """Shrunk on a log scale, since groups may differ a thousandfold, and widened by what stays uncertain."""
    freedom = np.maximum(groups.count - 1, 1)
    varies = groups.squares > rounding * freedom
    # The bias and variance of the log of a sample variance, as series in 1 / freedom.
    logs = np.log(np.where(varies, groups.squares / freedom, 1)) + 1 / freedom + 0.27 / freedom**2
    noise = 2 / freedom + 3 / freedom**2
    weights = varies / (noise + 0.1)
    typical = ratio((weights * logs).sum(axis=0), weights.sum(axis=0))
    departure = np.maximum(logs - typical, -2 * freedom)  # a few rows are often close together by chance
    weight = _shrinkage_weight(departure, noise, varies, freedom / 2 * (np.expm1(departure) - departure))
    shrunk = np.exp(typical + weight * (departure + np.minimum(noise, 2)))
    repeats = np.maximum(groups.count - 1, 0)
    # A lone row says nothing of spread, and equal rows say more the more there are.
    pooled = np.where(repeats.any(axis=0), ratio(groups.squares.sum(axis=0), repeats.sum(axis=0)), 1)
    fallback = np.where(repeats > 0, np.minimum(np.exp(typical), pooled), pooled)
    fallback = np.maximum(fallback, 1e-6) * _PRIOR_ROWS / (_PRIOR_ROWS + repeats)
    return np.asarray(np.where(varies, shrunk, fallback))


def _shrinkage_weight(departure: Floats, noise: Floats, seen: Flags, evidence: Floats) -> Floats:
    """How much of a group's departure is real, judged by all groups unless its own `evidence` (nats) is ample."""
    rough = ratio((departure**2 * seen).sum(axis=0), seen.sum(axis=0) * 1.0)
    weights = seen / (noise + rough) ** 2
    between = ratio(((departure**2 - noise) * weights).sum(axis=0), weights.sum(axis=0))
    signal = np.maximum(between, departure**2 * (evidence > _SIGNIFICANT_NATS))
    return ratio(signal, signal + noise)
