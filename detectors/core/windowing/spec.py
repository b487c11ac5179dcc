"""Rows seen with their past: as sliding windows, against a trailing baseline, or both."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Flags, Floats, Positions
from oddlot.detectors.core.batch import Batch
from oddlot.detectors.core.reading import texts
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.core.timeline import Timeline
from oddlot.detectors.explanations.explanation import Explanation
from oddlot.detectors.features.encoding import Encoder, Features


@dataclass(frozen=True)
class WindowSpec(Stored, tag="window.spec"):
    """How a row and its past become one point. `groups` are the entity and segment columns, which keep pasts apart.

    `counted` is for rows without numbers: the values of each categorical feature that are counted in a window.
    """

    features: Features
    size: int
    trailing: timedelta | None
    groups: tuple[str, ...]
    time: str | None
    counted: Mapping[str, tuple[str | None, ...]]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.features.columns, *self.groups)))

    @property
    def needs(self) -> int:
        """Earlier rows without which a row cannot be scored."""
        return max(self.size - 1, 1 if self.trailing else 0)


class WindowedBatch(ABC):
    """The rows of one batch, each with its window, as the points that a point detector scores."""

    def __init__(self, spec: WindowSpec, batch: Batch) -> None:
        self.spec, self.batch = spec, batch
        self.timeline = Timeline.of(batch, spec.groups, spec.time)
        self.earlier = self.timeline.places - self.timeline.starts[self.timeline.places]

    @staticmethod
    @abstractmethod
    def names(spec: WindowSpec) -> tuple[str, ...]:
        """The features of the points."""

    @abstractmethod
    def features(self, rows: Positions) -> list[Floats | pa.Array]: ...

    @abstractmethod
    def explain_row(self, encoder: Encoder, row: int, explanation: Explanation) -> Explanation:
        """The explanation of a point, restated for its row, in original units."""

    @cached_property
    def ready(self) -> Flags:
        return self.earlier >= self.spec.needs

    @property
    def overlaps_anomaly(self) -> Flags:
        """Rows whose window holds an earlier, labelled anomaly: neither normal nor anomalies of their own."""
        return self.timeline.follows_anomaly(self.spec.size)

    def points(self, rows: Positions) -> Batch:
        """For rows that are ready."""
        spec, table = self.spec, self.batch.table
        columns = {name: texts(table, name).take(rows) for name in spec.groups}
        columns |= zip(self.names(spec), self.features(rows), strict=True)
        if spec.time and self.timeline.times is not None:
            columns[spec.time] = pa.array(self.timeline.times[self.timeline.places[rows]], pa.timestamp("us", "UTC"))
        return Batch(pa.table(columns), self.batch.labels[rows], self.batch.ranks[rows])

    def explain_unscored(self, row: int) -> Explanation:
        within = f" of the same {' and '.join(self.spec.groups)}" if self.spec.groups else ""
        needed = "an earlier row" if self.spec.needs == 1 else f"{self.spec.needs} earlier rows"
        return Explanation(f"not scored: it needs {needed}{within}, and has {self.earlier[row] or 'none'}", ())

    def window(self, row: int) -> Positions:
        """The places of a row's window, oldest first."""
        return np.arange(1 - self.spec.size, 1) + int(self.timeline.places[row])
