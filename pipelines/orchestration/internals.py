"""Every use of Dagster beyond its public API, each with what it gains. See `test_internals.py` after an upgrade."""

import logging
import sqlite3
from collections.abc import Iterator, Sequence, Set
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.noop_compute_log_manager import NoOpComputeLogManager

BUSY_SECONDS = 60

# Ctrl-C in a query closes its connection, and SQLAlchemy would print a traceback about the cursor.
logging.getLogger("sqlalchemy.pool").addHandler(logging.NullHandler())


def check_target(record: dg.EventLogRecord | None) -> AssetCheckEvaluationTargetMaterializationData | None:
    """The materialisation that a check judged. Without it the UI counts every evaluated partition as missing."""
    if record is None:
        return None
    return AssetCheckEvaluationTargetMaterializationData(
        storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
    )


@dataclass(frozen=True)
class RunContents:
    """`is_waited_for` says whether another asset or check in the run rests on one of the monitor's assets."""

    assets: Set[dg.AssetKey]
    checks: Set[dg.AssetCheckKey]
    is_waited_for: bool


def run_contents(context: dg.AssetExecutionContext, own: Sequence[dg.AssetKey]) -> RunContents:
    """A step's context shows only its own selection. Knowing the run's, a monitor publishes once and not four times."""
    layer = context.job_def.asset_layer
    assets, checks = set(layer.executable_asset_keys), layer.asset_graph.asset_check_keys
    steps = layer.asset_graph.assets_defs_for_keys([*assets, *checks])
    others = (step for step in steps if not any(key in own for key in step.node_keys_by_output_name.values()))
    needed = {key for step in others for key in step.keys_by_input_name.values()}
    return RunContents(assets, checks, not needed.isdisjoint(own))


def backfill_windows(
    instance: dg.DagsterInstance, backfill_id: str, keys: Sequence[dg.AssetKey]
) -> dict[dg.AssetKey, tuple[datetime, datetime]]:
    """The time that an asset backfill wants of each asset; nothing if one's is in several pieces.

    It lets the first run build all of it. Dagster would start a run for each asset in turn, 30 s apart, and starts
    none for partitions that one of the backfill's runs has materialised. A year took 51 s in place of 110 s
    (`benchmarks/daemon_backfill.py`, 500 rows a day).
    """
    backfill = instance.get_backfill(backfill_id)
    if backfill is None or backfill.asset_backfill_data is None:
        return {}
    subsets: Any = backfill.asset_backfill_data.target_subset.partitions_subsets_by_asset_key
    windows = {key: subsets[key].included_time_windows for key in keys if key in subsets}
    if any(len(pieces) > 1 for pieces in windows.values()):
        return {}
    return {key: (pieces[0].start, pieces[0].end) for key, pieces in windows.items() if pieces}


@contextmanager
def log_held_open(context: dg.AssetExecutionContext) -> Iterator[None]:
    """Dagster connects anew for each event, and SQLite rewrites its file whenever the last connection closes.

    Held open, an event takes 6.4 ms of CPU and 15 ms in all, in place of 8.6 and 33 (the mean of 200, on busy cores).
    """
    log = context.instance.event_log_storage
    with ExitStack() as stack:
        if type(log) is SqliteEventLogStorage:
            for path in map(log.path_for_shard, ("index", context.run.run_id)):
                stack.enter_context(closing(sqlite3.connect(path))).execute("PRAGMA schema_version").fetchall()
        yield


def command_line_settings(folder: Path) -> dict[str, Any]:
    """Overrides for a stock instance: the faster event log, and no capture of the terminal's output."""
    event_log = _configured(KeptOpenEventLog) | {"config": {"base_dir": str(folder / "history" / "runs")}}
    return {"event_log_storage": event_log, "compute_logs": _configured(NoOpComputeLogManager)}


def _configured(kind: type) -> dict[str, Any]:
    return {"module": kind.__module__, "class": kind.__name__}


class KeptOpenEventLog(SqliteEventLogStorage):
    """The stock SQLite event log with its connections kept. The UI and the daemon read the same files.

    An event takes 1.1 ms of CPU in place of 8.6 ms (the mean of 200 materialisations).
    """

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._connections: dict[str, sqlalchemy.Connection] = {}
        self._answers: dict[str, bool] = {}
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "KeptOpenEventLog":
        return cls(config_value["base_dir"], inst_data)

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        if shard not in self._connections:
            with super()._connect(shard):
                arguments = {"timeout": BUSY_SECONDS, "check_same_thread": False}
                connection = sqlalchemy.create_engine(
                    self.conn_string_for_shard(shard), connect_args=arguments
                ).connect()
            # In WAL mode this cannot corrupt the file; a power cut may lose the last events.
            connection.exec_driver_sql("PRAGMA synchronous = NORMAL")
            connection.commit()
            self._connections[shard] = connection
        with self._db_lock, self._connections[shard].begin():
            yield self._connections[shard]

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._answers:
            self._answers[table_name] = super().has_table(table_name)
        return self._answers[table_name]

    def _has_asset_key_index_cols_on_connection(self, conn: sqlalchemy.Connection) -> bool:
        if "index columns" not in self._answers:
            self._answers["index columns"] = super()._has_asset_key_index_cols_on_connection(conn)
        return self._answers["index columns"]

    def dispose(self) -> None:
        for connection in self._connections.values():
            connection.close()
            connection.engine.dispose()
        self._connections.clear()
        super().dispose()
