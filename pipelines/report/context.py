"""One monitor, as the parts of the report see it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.report.cache import PartsCache
from oddlot.warehouse.queries.report import ReportQueries
from oddlot.warehouse.zones import to_wall_clock


@dataclass(frozen=True)
class ReportContext:
    monitor: Monitor
    queries: ReportQueries
    cache: PartsCache
    open_view: Callable[[], MonitorView]

    @cached_property
    def view(self) -> MonitorView:
        """Loading the ledger takes time, so only what the cache lacks asks for it."""
        return self.open_view()

    @cached_property
    def partitions(self) -> pa.Table:
        return self.queries.partitions()

    @cached_property
    def ordinals(self) -> dict[str, int]:
        return {partition.partition_key: ordinal for ordinal, partition in self.view.plan.filled.items()}

    def clock(self, time: datetime) -> str:
        return time.astimezone(self.monitor.calendar.zone).strftime("%Y-%m-%d %H:%M")

    def on_axis(self, times: pa.Array | pa.ChunkedArray) -> NDArray[np.int64]:
        """Milliseconds on the monitor's clock, which a browser in any zone then shows unchanged."""
        local = to_wall_clock(times, self.monitor.timezone)
        return np.asarray(local.cast(pa.int64()), dtype=np.int64) // 1000
