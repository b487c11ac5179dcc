"""One monitor, as the parts of the report see it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.report.cache import PartsCache
from oddlot.warehouse.queries.report import ReportQueries
from oddlot.warehouse.zones import to_wall_clock

SHOWN_MODELS = 12
SHOWN_PARTITIONS = 400


@dataclass(frozen=True)
class ReportContext:
    monitor: Monitor
    queries: ReportQueries
    cache: PartsCache
    open_view: Callable[[], MonitorView]
    # The ledger as it was published, which only the run that has just ended has.
    at_hand: MonitorView | None = None
    # A served page may show any column. A file gets passed on, so it holds only those that the model uses.
    is_served: bool = False

    @cached_property
    def view(self) -> MonitorView:
        """Loading the ledger takes time, so only what the cache lacks asks for it."""
        return self.at_hand or self.open_view()

    @cached_property
    def partitions(self) -> pa.Table:
        return self.queries.partitions()

    @cached_property
    def keys(self) -> list[str]:
        return list(self.partitions["partition_key"].to_pylist())

    @cached_property
    def rows_by_key(self) -> dict[str, int]:
        return dict(zip(self.keys, self.partitions["row_count"].to_pylist(), strict=True))

    @cached_property
    def totals(self) -> dict[str, int]:
        return dict(self.queries.totals().to_pylist()[0])

    @cached_property
    def models(self) -> pa.Table:
        """Newest first."""
        return self.queries.models(SHOWN_MODELS)

    @cached_property
    def partition_incidents(self) -> dict[str, dict[str, Any]]:
        return {row["partition_key"]: row for row in self.queries.partition_incidents(SHOWN_PARTITIONS).to_pylist()}

    @cached_property
    def failed_checks(self) -> dict[str, list[str]]:
        return {row["partition_key"]: row["checks"] for row in self.queries.failed_checks(SHOWN_PARTITIONS).to_pylist()}

    @cached_property
    def ordinals(self) -> dict[str, int]:
        return {partition.partition_key: ordinal for ordinal, partition in self.view.plan.filled.items()}

    def period(self, first_key: str, last_key: str) -> tuple[datetime, datetime]:
        """The half-open time from one partition to another."""
        calendar = self.monitor.calendar
        span = calendar.between(first_key, last_key)
        return calendar.start(span.start), calendar.start(span.stop)

    def clock(self, time: datetime) -> str:
        return time.astimezone(self.monitor.calendar.zone).strftime("%Y-%m-%d %H:%M")

    def on_axis(self, times: pa.Array | pa.ChunkedArray) -> NDArray[np.int64]:
        """Milliseconds on the monitor's clock, which a browser in any zone then shows unchanged."""
        local = to_wall_clock(times, self.monitor.timezone)
        return np.asarray(local.cast(pa.int64()), dtype=np.int64) // 1000
