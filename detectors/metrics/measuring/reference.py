"""What a run of earlier partitions says about a table: its columns' roles, common values and relations."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from oddlot.detectors.core.arrays import Floats, Positions
from oddlot.detectors.metrics.calendar import FIELD_COUNT, keeps_changing
from oddlot.detectors.metrics.measuring import relations
from oddlot.detectors.metrics.measuring.common_values import CommonValues
from oddlot.detectors.metrics.profiling import columns as col
from oddlot.detectors.metrics.profiling.profile import Profile, Statistics
from oddlot.detectors.metrics.ranges.forecasts import median
from oddlot.detectors.metrics.settings import MetricSettings

# What holds in this share of the partitions is the rule.
MOSTLY = 0.75
MOST_POOLED_ROWS = 16_000
# A column's values recur if this share of its rows hold a value that another row has too.
LEAST_RECURRING = 0.8
# A value is common from this share of the rows on.
COMMON_SHARE = 0.008
MOST_COMMON = 32
# How far a drifting column's mean often lies from its usual, in deviations within a partition.
LEAST_DRIFT = 0.3
# The deviation of the logarithms from which a column is skewed.
LEAST_SKEW = 0.5
# What happens in this many partitions of a reference is routine.
ROUTINE = 2
LEAST_NULLS, MOST_NULL_COLUMNS = 10, 64


class Role(NamedTuple):
    # The calendar fields that the column has held, as bits.
    calendar_fields: int = 0
    # One changing value for each partition, like a load date.
    stamp: bool = False
    # Each partition's values lie beyond the last one's, like a serial number.
    counter: bool = False
    # How far its level wanders from partition to partition, like a sensor's; 0 if hardly at all.
    drift: float = 0.0
    # How far from the median its outermost percent of values lies, in a partition where that is far.
    tail: float = 0.0
    # The same for the distance from each end to the third value.
    top_gap: float = 0.0
    bottom_gap: float = 0.0
    # Whether its numbers span orders of magnitude, like prices or durations.
    skewed: bool = False
    # Whether one value fills most rows, like the 0 of a refund.
    sparse: bool = False


NO_ROLE = Role()


class Reference:
    def __init__(self, settings: MetricSettings, profiles: Sequence[Profile]) -> None:
        """`profiles` are in time order, and each has rows."""
        self._settings, self.profiles = settings, profiles
        self.kinds = {name: kind for each in profiles for name, kind in each.kinds.items() if kind != col.EMPTY}

    @cached_property
    def roles(self) -> dict[str, Role]:
        """Of the columns that have had values in three partitions."""
        roles = {}
        for name in self.kinds:
            past = [each.columns[name] for each in self.profiles if name in each.kinds and each.columns[name].sampled]
            if len(past) >= 3:
                roles[name] = Role(
                    calendar_fields=_calendar_fields(past),
                    stamp=_is_stamp(past),
                    counter=_is_counter(past),
                    drift=_drift(past, self.kinds[name]),
                    tail=_upper_quartile(each.tail for each in past),
                    top_gap=_upper_quartile(each.maximum - each.third_highest for each in past),
                    bottom_gap=_upper_quartile(each.third_lowest - each.minimum for each in past),
                    skewed=_is_skewed(past),
                    sparse=2 * sum(each.top_count >= MOSTLY * each.sampled for each in past) > len(past),
                )
        return roles

    def role(self, name: str) -> Role:
        return self.roles.get(name, NO_ROLE)

    @cached_property
    def _rows_each(self) -> int:
        return MOST_POOLED_ROWS // max(len(self.profiles), 1)

    @cached_property
    def pool(self) -> dict[str, col.Keys]:
        """Sampled rows of all the partitions, column by column."""
        rows = self._rows_each
        return {name: np.concatenate([each.keys(name)[:rows] for each in self.profiles]) for name in sorted(self.kinds)}

    @cached_property
    def _partitions(self) -> Positions:
        sizes = [min(each.sample.shape[1], self._rows_each) for each in self.profiles]
        return np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def _counts(self) -> dict[str, tuple[col.Keys, Positions]]:
        """The pooled values of each column that says something about its rows."""
        return {
            name: np.unique(keys[keys != col.NULL], return_counts=True)
            for name, keys in self.pool.items()
            if name in self.roles and not self.roles[name].stamp and not self.roles[name].counter
            if name not in self._settings.keys
        }

    @cached_property
    def recurring(self) -> set[str]:
        """The columns whose values come again. Those of a drifting number do, but only for a while."""
        return {
            name
            for name, (_, counts) in self._counts.items()
            if self.kinds[name] != col.TIME and not self.roles[name].drift
            if counts[counts > 1].sum() >= max(LEAST_RECURRING * counts.sum(), 1)
        }

    @cached_property
    def common(self) -> dict[str, CommonValues]:
        found = {}
        for name in self.recurring:
            keys, counts = self._counts[name]
            top = np.argsort(-counts, kind="stable")[:MOST_COMMON]
            top = np.sort(top[counts[top] >= max(COMMON_SHARE * counts.sum(), 2)])
            if len(top):
                tallies = [each.tally(name) for each in self.profiles]
                found[name] = CommonValues.of(keys[top], counts[top] / counts.sum(), tallies)
        return found

    @cached_property
    def categories(self) -> dict[str, dict[int, str]]:
        """The text of each common value, for the columns whose values name groups of rows."""
        found = {}
        for name, common in self.common.items():
            labels: dict[int, str] = {}
            labelled = [each for each in self.profiles if name in each.labels]
            for each in labelled:
                labels.update(zip(each.tally(name).keys.tolist(), each.labels[name], strict=False))
            if 2 * len(labelled) > len(self.profiles):
                found[name] = {key: labels[key] for key in common.keys.tolist() if key in labels}
        return found

    @cached_property
    def segments(self) -> set[tuple[str, ...]]:
        """Those that are large enough in a quarter of the partitions."""
        counts = Counter(tuple(segment) for each in self.profiles for segment in each.segments)
        drifting = {name for name, role in self.roles.items() if role.drift} - set(self._settings.segments)
        return {each for each, count in counts.items() if 4 * count >= len(self.profiles) and each[0] not in drifting}

    @cached_property
    def mean_strays(self) -> dict[str, dict[str, float]]:
        """For a segment column and another: how far some segment's mean routinely lies from its usual place."""

        def means(profile: Profile) -> Floats:
            return profile.segment_means - profile.statistics[:, Statistics._fields.index("quantile_50")]

        return self._strays(means)

    @cached_property
    def null_strays(self) -> dict[str, dict[str, float]]:
        """The same for the share of nulls, on the scale of shares."""
        return self._strays(lambda each: np.arccos(np.sqrt(each.segment_counts / each.segment_sizes[:, None])))

    def _strays(self, read: Callable[[Profile], Floats]) -> dict[str, dict[str, float]]:
        """One segment's history seldom shows the storm or bulk order that hits one of many segments every week."""
        segments = {segment: at for at, segment in enumerate(sorted(self.segments))}
        names = {name: at for at, name in enumerate(self.kinds)}
        if not segments:
            return {}
        # A spare row and column take what does not recur.
        values = np.full((len(segments) + 1, len(names) + 1, len(self.profiles)), np.nan)
        for at, each in enumerate(self.profiles):
            rows = np.array([segments.get(tuple(segment), -1) for segment in each.segments], np.intp)
            values[rows[:, None], [names.get(name, -1) for name in each.kinds], at] = read(each)
        distances = np.nan_to_num(np.abs(values - median(values.copy())[..., None]))
        found = {}
        for column, members in groupby(segments, lambda segment: segment[0]):
            furthest = np.sort(distances[[segments[each] for each in members]].max(axis=0), axis=-1)
            found[column] = dict(zip(names, furthest[:, -min(ROUTINE, len(self.profiles))].tolist(), strict=False))
        return found

    @cached_property
    def related(self) -> list[tuple[relations.View, relations.View]]:
        views = []
        for name, (values, _) in self._counts.items():
            if len(values) < 2 or self.roles[name].calendar_fields or self.roles[name].drift:
                continue
            if name in self.recurring:
                views.append(relations.View(name))
            if self.kinds[name] in (col.NUMBER, col.TIME) and len(values) > 2 * relations.BINS:
                views.append(relations.binned(name, self.pool[name]))
        return relations.find_relations(views, self.pool, self._partitions)

    @cached_property
    def nullable(self) -> list[str]:
        return [name for name, keys in self.pool.items() if np.count_nonzero(keys == col.NULL) >= LEAST_NULLS]

    @cached_property
    def null_partners(self) -> dict[str, str]:
        """For a column, another that is null whenever it is, and otherwise seldom."""
        names = self.nullable[:MOST_NULL_COLUMNS]
        if len(names) < 2:
            return {}
        nulls = np.array([self.pool[name] == col.NULL for name in names], np.float32)
        together = (nulls @ nulls.T).astype(float)
        totals = together.diagonal()
        score = together / totals[:, None] * (1 - totals / nulls.shape[1])
        np.fill_diagonal(score, 0)
        return {name: names[row.argmax()] for name, row in zip(names, score, strict=True) if row.max() >= 0.6}

    @cached_property
    def arrivals(self) -> Floats:
        """The usual share of a partition's rows that come before each slice's start, and then 1."""
        shares = np.mean([each.arrivals / each.rows for each in self.profiles], axis=0)
        return np.concatenate([[0], np.cumsum(shares)]).clip(0, 1)


def _calendar_fields(past: Sequence[Statistics]) -> int:
    bits = np.array([int(each.calendar_fields) for each in past])[:, None] >> np.arange(FIELD_COUNT) & 1
    return int(((bits.mean(axis=0) >= MOSTLY) << np.arange(FIELD_COUNT)).sum())


def _is_stamp(past: Sequence[Statistics]) -> bool:
    past = [each for each in past if each.sampled > 1]
    constants = [each.top_key for each in past if each.distinct == 1]
    return len(constants) >= 0.9 * len(past) and keeps_changing(np.array(constants))


def _drift(past: Sequence[Statistics], kind: str) -> float:
    if kind != col.NUMBER:
        return 0.0
    means, spreads, sizes = np.array([(each.mean, each.deviation, each.sampled) for each in past]).T
    usual_distance = np.quantile(np.abs(means - np.median(means)), MOSTLY)
    return float(usual_distance) if usual_distance > np.median(spreads * (LEAST_DRIFT + 2 / np.sqrt(sizes))) else 0.0


def _upper_quartile(values: Iterable[float]) -> float:
    """Of those above zero, and 0 if none is."""
    ordered = sorted(value for value in values if value > 0)
    return ordered[int(MOSTLY * (len(ordered) - 1))] if ordered else 0.0


def _is_skewed(past: Sequence[Statistics]) -> bool:
    # One or two values show no deviation.
    deviations = [each.log_deviation for each in past if each.distinct > 2]
    return 2 * sum(each >= LEAST_SKEW for each in deviations) > len(deviations)


def _is_counter(past: Sequence[Statistics]) -> bool:
    rises = [later.quantile_10 > earlier.quantile_90 for earlier, later in pairwise(past)]
    return sum(rises) >= MOSTLY * len(rises) and all(each.whole == each.sampled or each.sampled > 1 for each in past)
