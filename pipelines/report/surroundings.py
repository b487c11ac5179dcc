"""The rows around an anomaly or incident: its leading feature over time, or the run of events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.detectors.explanations.explanation import Contribution
from oddlot.pipelines.inspection.explain import shorten
from oddlot.pipelines.report.charts import coordinates
from oddlot.pipelines.report.context import ReportContext
from oddlot.pipelines.steps.ingest.partitioner import times_of
from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.hashing import hash_rows
from oddlot.warehouse.storage.ledger import microseconds

ROWS_EITHER_SIDE = 24
EVENTS_EITHER_SIDE = 6
MOST_POINTS = 300


@dataclass(frozen=True)
class Series:
    """Times are milliseconds after `origin`. `span` is the odd stretch, and `usual` the row's own usual range."""

    feature: str
    origin: int
    times: list[int]
    values: list[float | None]
    span: tuple[int, int]
    usual: tuple[float, float] | None


@dataclass(frozen=True)
class Events:
    feature: str
    values: list[str]
    own: int


class Neighbourhood:
    """Some consecutive partitions, ordered by segment and time. `kinds` names the columns to read."""

    def __init__(self, context: ReportContext, files: Sequence[str], kinds: Mapping[str, str]) -> None:
        store, self._kinds = context.view.store, kinds
        self._grouped = {name: kinds[name] for name in context.monitor.group_columns if name in kinds}
        rows = col.stack([col.conform(store.read(file, [col.TIME, *kinds]), kinds) for file in files])
        groups, times = self._groups_of(rows), times_of(rows)
        self._order = np.lexsort((times, groups)) if self._grouped else np.argsort(times, kind="stable")
        self._groups, self._times = groups[self._order], times[self._order]
        self._axis = context.on_axis(rows[col.TIME])[self._order]
        self._rows = rows

    def around(
        self, row: pa.Table, leading: Contribution, span: tuple[datetime, datetime] | None
    ) -> Series | Events | None:
        """None where the leading feature is no column, such as a count that a detector derived."""
        if (kind := self._kinds.get(leading.feature)) is None:
            return None
        group = self._groups_of(col.conform(row, self._grouped))[0] if self._grouped else np.uint64(0)
        own = range(self._groups.searchsorted(group), self._groups.searchsorted(group, "right"))
        time = int(times_of(row)[0])
        if kind != col.NUMBER:
            return self._events(leading.feature, own, self._within(own, time, time), row)
        odd = self._within(own, *(map(microseconds, span) if span else (time, time)))
        return self._series(leading, own, odd) if odd else None

    def _within(self, own: range, first: int, last: int) -> range:
        times = self._times[own.start : own.stop]
        return own[int(times.searchsorted(first)) : int(times.searchsorted(last, "right"))]

    def _series(self, leading: Contribution, own: range, odd: range) -> Series:
        margin = max(ROWS_EITHER_SIDE, len(odd))
        start, stop = max(odd.start - margin, own.start), min(odd.stop + margin, own.stop)
        values = np.asarray(self._values(leading.feature, start, stop))
        kept, origin = _extremes(values), int(self._axis[start])
        span = int(self._axis[odd[0]]) - origin, int(self._axis[odd[-1]]) - origin
        usual = None if leading.low is None or leading.high is None else (leading.low, leading.high)
        times = (self._axis[start:stop][kept] - origin).tolist()
        return Series(shorten(leading.feature), origin, times, coordinates(values[kept]), span, usual)

    def _events(self, feature: str, own: range, simultaneous: range, row: pa.Table) -> Events | None:
        value = col.conform(row, {feature: col.TEXT})[feature][0].as_py()
        candidates = self._values(feature, simultaneous.start, simultaneous.stop).to_pylist()
        if value not in candidates:
            return None
        place = simultaneous[candidates.index(value)]
        start, stop = max(place - EVENTS_EITHER_SIDE, own.start), min(place + EVENTS_EITHER_SIDE + 1, own.stop)
        values = [
            "missing" if each is None else shorten(each) for each in self._values(feature, start, stop).to_pylist()
        ]
        return Events(shorten(feature), values, place - start)

    def _groups_of(self, rows: pa.Table) -> NDArray[np.uint64]:
        return hash_rows(rows.select(list(self._grouped)))

    def _values(self, name: str, start: int, stop: int) -> pa.ChunkedArray:
        values = self._rows[name].take(self._order[start:stop])
        return values.cast(col.TYPES[col.NUMBER if self._kinds[name] == col.NUMBER else col.TEXT], safe=False)


def _extremes(values: NDArray[np.float64]) -> NDArray[np.intp]:
    """The places of all values, or where they are too many, of the lowest and highest in each stretch."""
    if len(values) <= MOST_POINTS:
        return np.arange(len(values))
    stretches = np.array_split(np.arange(len(values)), MOST_POINTS // 2)
    filled = np.where(np.isfinite(values), values, np.median(np.nan_to_num(values)))
    return np.unique([places[pick(filled[places])] for places in stretches for pick in (np.argmin, np.argmax)])
