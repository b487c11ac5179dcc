"""What a diagnosis works from: the failed metrics, a sample of the partition's rows, and earlier profiles."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Flags
from oddlot.detectors.explanations.conditions import Condition, plain_value, select
from oddlot.detectors.explanations.explanation import show_number
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import Metric, Reading, Symptom
from oddlot.detectors.metrics.profiling import columns as col
from oddlot.detectors.metrics.profiling.profile import Profile, Segment
from oddlot.detectors.metrics.profiling.sample import Sample
from oddlot.detectors.metrics.settings import Period
from oddlot.detectors.metrics.wording import percent, quoted, usually


class Failure(NamedTuple):
    reading: Reading
    value: float
    expected: float
    # The end of the range that the value passed.
    bound: float
    position: int

    @property
    def metric(self) -> Metric:
        return self.reading.metric

    @property
    def column(self) -> str:
        """For the share of a category, that category's column."""
        if self.reading.column is None:
            return self.reading.segment.column if self.reading.segment else ""
        return self.reading.column

    @property
    def rose(self) -> bool:
        return self.value > self.bound

    @property
    def excess(self) -> float:
        """The distance from the expected value, in widths of the range."""
        return abs(self.value - self.expected) / max(abs(self.bound - self.expected), 1e-100)

    @property
    def where(self) -> str:
        return where(self.reading.segment)

    @property
    def share_of_rows(self) -> str:
        return f"{percent(self.value)} of the rows{self.where} ({usually(self.expected)})"


def where(segment: Segment | None) -> str:
    return "" if segment is None else f" where {segment.column} is {segment.value}"


@dataclass(frozen=True)
class Evidence:
    context: Context
    period: Period
    sample: Sample
    # Every metric that has a range: its expected value and upper bound, by its label.
    ranges: dict[tuple[str, str | None, str | None], tuple[float, float]]
    _keys: dict[str, col.Keys] = field(default_factory=dict)
    _symptoms: dict[int, Symptom] = field(default_factory=dict)

    @property
    def profile(self) -> Profile:
        return self.context.profile

    @cached_property
    def rows(self) -> pa.Table:
        return pa.table(self.sample.columns)

    def keys(self, name: str) -> col.Keys:
        if name not in self._keys:
            self._keys[name] = self.sample.keys(name)
        return self._keys[name]

    def past(self, name: str) -> col.Keys:
        """A column of the rows sampled from earlier partitions."""
        return self.context.reference.pool.get(name, np.empty(0, np.uint32))

    def symptom(self, failure: Failure) -> Symptom:
        if failure.position not in self._symptoms:
            self._symptoms[failure.position] = failure.metric.explain(failure, self)
        return self._symptoms[failure.position]

    def selecting(self, sentence: str, *conditions: Condition) -> Symptom:
        return Symptom(sentence, select(conditions, self.rows), conditions)

    def condition(self, segment: Segment) -> Condition:
        return Condition(segment.column, "=", segment.value)

    def subject(self, name: str) -> str:
        if self.profile.kinds[name] == col.TIME:
            return f"{name}, in hours after {self.context.settings.time or 'the row'},"
        return name

    def example(self, name: str, odd: Flags) -> str:
        """An odd value beside a normal one, to end a sentence."""
        shown = list(self._firsts(name, odd, ~odd & (self.keys(name) != col.NULL))) if odd.any() else []
        return ", such as " + " beside ".join(shown) if shown else ""

    def _firsts(self, name: str, *masks: Flags) -> Iterator[str]:
        for mask in masks:
            if mask.any():
                value = plain_value(self.sample.columns[name][int(mask.argmax())])
                yield quoted(value) if isinstance(value, str) else show_number(value)

    def clock(self, edge: int) -> str:
        """The local time at which a slice of the period starts."""
        settings = self.context.settings
        start, end = (each.astimezone(ZoneInfo(settings.timezone)) for each in (self.period.start, self.period.end))
        length = self.period.end - self.period.start if settings.partition == "hour" else end - start
        moment = start + length * edge / len(self.profile.arrivals)
        return moment.strftime("%H:%M" if settings.partition in ("hour", "day") else "%Y-%m-%d %H:%M")
