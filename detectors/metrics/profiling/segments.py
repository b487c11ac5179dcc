"""The common values of columns that have few, and every column's nulls and mean within each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddlot.detectors.core.arrays import Flags, Floats, Positions
from oddlot.detectors.metrics.profiling import columns as col
from oddlot.detectors.metrics.profiling.profile import Counts, Segment
from oddlot.detectors.metrics.profiling.sample import Sample

# A segment has at least this many sampled rows, and this share of them.
LEAST_ROWS, LEAST_SHARE = 8, 0.005
# For one column, and for segments times columns.
MOST_SEGMENTS, MOST_CELLS = 32, 1200
# A column makes segments if its common values hold this share of the rows.
LEAST_COVERAGE = 0.4


class SegmentStatistics(NamedTuple):
    segments: list[Segment]
    sizes: Counts
    counts: Counts
    means: Floats


def profile_segments(sample: Sample, categories: dict[str, col.Texts], required: Sequence[str]) -> SegmentStatistics:
    names = list(sample.kinds)
    chosen = _choose(sample, categories, required)
    segments = [
        Segment(name, value)
        for name, top in chosen.items()
        for value in categories[name].distinct.take(top).to_pylist()
    ]
    sizes = np.zeros(len(segments), np.int64)
    counts, means = np.zeros((len(segments), len(names)), np.int64), np.full((len(segments), len(names)), np.nan)
    if not segments:
        return SegmentStatistics(segments, sizes, counts, means)
    present = np.array([_present(sample, name) for name in names])
    numeric = [position for position, name in enumerate(names) if name in sample.numbers]
    numbers = np.array(list(sample.numbers.values())).reshape(len(numeric), len(sample))
    order = np.argsort(numbers, axis=1)
    ordered, at = np.take_along_axis(numbers, order, axis=1), 0
    for name, top in chosen.items():
        texts, here = categories[name], slice(at, at + len(top))
        lookup = np.full(len(texts.distinct) + 1, len(top), np.uint8)
        lookup[top] = np.arange(len(top))
        groups, sizes[here] = lookup[texts.codes], texts.counts[top]
        starts, total = np.cumsum(sizes[here]) - sizes[here], sizes[here].sum()
        grouped = present.take(np.argsort(groups, kind="stable")[:total], axis=1)
        counts[here] = np.add.reduceat(grouped, starts, axis=1, dtype=np.int64).T
        by_group = np.take_along_axis(ordered, np.argsort(groups[order], axis=1, kind="stable")[:, :total], axis=1)
        means[here, numeric] = _winsorised_means(by_group, starts, sizes[here], counts[here, numeric].T).T
        at = here.stop
    return SegmentStatistics(segments, sizes, counts, means)


def _present(sample: Sample, name: str) -> Flags:
    return ~np.isnan(sample.numbers[name]) if name in sample.numbers else sample.texts[name].codes >= 0


def _choose(sample: Sample, categories: dict[str, col.Texts], required: Sequence[str]) -> dict[str, Positions]:
    """The monitor's own segment columns come first, then text before numbers, and few values before many."""

    def priority(name: str) -> tuple[bool, bool, int, str]:
        return name not in required, name in sample.numbers, len(categories[name].distinct), name

    chosen, room = {}, max(MOST_CELLS // max(len(sample.kinds), 1), 4)
    for name in sorted(categories, key=priority):
        counts = categories[name].counts
        top = np.argsort(-counts, kind="stable")[: min(MOST_SEGMENTS, room)]
        top = top[counts[top] >= max(LEAST_ROWS, LEAST_SHARE * len(sample))]
        divides = len(counts) > 1 and counts[top].sum() >= LEAST_COVERAGE * counts.sum()
        if len(top) and (divides or name in required):
            chosen[name], room = top, room - len(top)
    return chosen


def _winsorised_means(values: Floats, starts: Positions, sizes: Counts, counts: Counts) -> Floats:
    """With a third pulled in at each end, so that only a change in most of a segment's rows moves it.

    `values` is (columns, rows), sorted within each group with NaN last; `counts` is (columns, groups).
    """
    cut = counts // 3
    low = np.take_along_axis(values, starts + cut, axis=1)
    high = np.take_along_axis(values, starts + np.maximum(counts - 1 - cut, 0), axis=1)
    floor = np.repeat(low, sizes, axis=1)
    above = np.fmax(np.minimum(values, np.repeat(high, sizes, axis=1)) - floor, 0)
    means: Floats = low + np.add.reduceat(above, starts, axis=1) / np.maximum(counts, 1)
    return means
