"""The segment and calendar position of each row."""

import math
from dataclasses import dataclass
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Positions
from oddlot.detectors.core.reading import column, texts, wall_clock
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.errors import DetectorError, SettingError, suggestion

# Arrow's function for each context, and how many values it takes. The last value stands for a missing time.
CONTEXTS = {"hour": ("hour", 25), "weekday": ("day_of_week", 8), "day": ("day", 33), "month": ("month", 14)}
_SEPARATOR, _NULL = "\x1f", "\x00"


@dataclass(frozen=True)
class Grouping(Stored, tag="grouping"):
    segment: tuple[str, ...]
    context: tuple[str, ...]
    time: str | None
    timezone: str

    def __post_init__(self) -> None:
        for name in self.context:
            if name not in CONTEXTS:
                raise SettingError("context", f"{name!r} is not a context. {suggestion(name, CONTEXTS)}")
        if self.context and not self.time:
            raise SettingError("context", "A context needs `time`, the name of the timestamp column.")
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError) as error:
            raise SettingError("timezone", f"{self.timezone!r} is not a time zone.") from error

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(CONTEXTS[name][1] for name in self.context)

    @property
    def span(self) -> int:
        """The number of calendar positions. A cell is numbered segment * span + position."""
        return math.prod(self.sizes)

    def segments(self, table: pa.Table) -> pa.Array:
        import pyarrow.compute as pc

        parts = [texts(table, name).fill_null(_NULL) for name in self.segment] or [pa.repeat("", table.num_rows)]
        return parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, _SEPARATOR)

    def describe_segments(self, table: pa.Table) -> list[str]:
        title = ", ".join(self.segment)
        return [f"{title} {segment_name(key)!r}" for key in self.segments(table).to_pylist()]

    def positions(self, table: pa.Table) -> Positions:
        import pyarrow.compute as pc

        positions = np.zeros(table.num_rows, np.intp)
        for name in self.context:
            function, size = CONTEXTS[name]
            positions = positions * size + getattr(pc, function)(self._local(table)).fill_null(size - 1).to_numpy()
        return positions

    def cells(self, table: pa.Table, known: pa.Array) -> Positions:
        """Each row's cell. Segments that are not `known` all take the number after the last."""
        import pyarrow.compute as pc

        segments = pc.index_in(self.segments(table), value_set=known).fill_null(len(known)).to_numpy()
        cells: Positions = segments.astype(np.intp) * self.span + self.positions(table)
        return cells

    def known(self, table: pa.Table) -> pa.Array:
        return self.segments(table).unique().sort()

    def axes(self, cells: Positions) -> list[Positions]:
        """Cells regrouped by segment, then by each context, by segment again, and last as themselves."""
        segments, positions = np.divmod(cells, self.span)
        calendar = list(np.unravel_index(positions, self.sizes)) if self.context else []
        if not calendar:
            return [segments]
        axes = [segments, *calendar, segments] if self.segment else calendar
        return [*axes, cells] if len(axes) > 1 else axes

    def _local(self, table: pa.Table) -> pa.ChunkedArray:
        times = column(table, self.time or "")
        if pa.types.is_timestamp(times.type):
            if times.type.tz and self.timezone != "UTC":
                return pa.chunked_array([wall_clock(times, self.timezone)])
            return times.cast(pa.timestamp(times.type.unit))
        if pa.types.is_date(times.type) or pa.types.is_null(times.type):
            return times.cast(pa.timestamp("s"))
        raise DetectorError(f"Column {self.time!r} holds {times.type}, not timestamps.")


def segment_name(key: str) -> str:
    return key.replace(_SEPARATOR, ", ").replace(_NULL, "(missing)")


def locate(keys: Positions, wanted: Positions) -> Positions:
    """Positions in the sorted `keys`; len(keys) for one that is not there."""
    found = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, -1)[found] == wanted, found, len(keys))
