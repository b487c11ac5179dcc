"""A batch and its past, laid out entity by entity in time order."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.detectors.core.arrays import Flags, Floats, Positions
from oddlot.detectors.core.batch import ANOMALOUS, Batch
from oddlot.detectors.core.reading import column, group_codes, numbers, texts
from oddlot.detectors.errors import DetectorError, SettingError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Timeline:
    """A place is a position in the layout. Rows at the same time, or with no time column, keep their order."""

    tables: tuple[pa.Table, ...]
    order: Positions  # the row at each place, counting through the tables
    starts: Positions  # for each place, the first place of its entity
    places: Positions  # for each row of the batch
    anomalous: Flags  # by place
    times: NDArray[np.int64] | None  # by place, in microseconds

    @staticmethod
    def of(batch: Batch, entity: Sequence[str], time: str | None) -> "Timeline":
        tables = (batch.table,) if batch.past is None else (batch.past, batch.table)
        count = sum(table.num_rows for table in tables)
        times = np.concatenate([_microseconds(table, time) for table in tables]) if time else None
        order = np.arange(count) if times is None else np.argsort(times, kind="stable")
        starts = np.zeros(count, np.intp)
        if entity:
            codes = group_codes(pa.table({name: _texts(tables, name) for name in entity}), entity)
            order = order[np.argsort(codes[order], kind="stable")]
            sizes = np.bincount(codes)
            starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
        places = np.empty(count, np.intp)
        places[order] = np.arange(count)
        earlier = np.zeros(count - len(batch)) if batch.past_labels is None else batch.past_labels
        anomalous = np.concatenate([earlier == ANOMALOUS, batch.labels == ANOMALOUS])[order]
        return Timeline(
            tables, order, starts, places[len(earlier) :], anomalous, None if times is None else times[order]
        )

    def numbers(self, names: Sequence[str]) -> Floats:
        return np.concatenate([numbers(table, names).T for table in self.tables], axis=1).take(self.order, axis=1).T

    def texts(self, name: str) -> pa.Array:
        return _texts(self.tables, name).take(self.order)

    def reach(self, places: Positions, rows: int) -> Positions:
        """Where the last `rows` rows up to each place begin, or its entity if that is shorter."""
        return np.maximum(places - rows + 1, self.starts[places])

    def follows_anomaly(self, rows: int) -> Flags:
        """For each row of the batch, whether one before it among its last `rows` is labelled anomalous."""
        seen = np.concatenate([[0], np.cumsum(self.anomalous)])
        return np.asarray(seen[self.places] > seen[self.reach(self.places, rows)])

    def span(self, first: int, last: int) -> tuple[datetime, datetime] | None:
        if self.times is None:
            return None
        start, end = (_EPOCH + timedelta(microseconds=int(self.times[place])) for place in (first, last))
        return start, end


def _texts(tables: Sequence[pa.Table], name: str) -> pa.Array:
    return pa.concat_arrays([texts(table, name) for table in tables])


def _microseconds(table: pa.Table, name: str) -> NDArray[np.int64]:
    values = column(table, name)
    if values.null_count:
        raise DetectorError(f"Rows are put in order by {name!r}, which is missing from {values.null_count} of them.")
    try:
        instants = values.cast(pa.timestamp("us", getattr(values.type, "tz", None)), safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise DetectorError(f"Column {name!r} holds {values.type}, which cannot be read as times.") from error
    return np.asarray(np.from_dlpack(instants.cast(pa.int64()).combine_chunks()), np.int64)


def entity_columns(setting: object) -> tuple[str, ...]:
    names = [setting] if isinstance(setting, str) else setting or []
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise SettingError("entity", f"entity must be a column or a list of columns, not {setting!r}.")
    return tuple(names)
