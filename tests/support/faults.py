"""Real `oddlot` processes to kill, interrupt and starve.

They are forked from a server that has done the slow imports, so that a fault lands in the work.
"""

import gc
import multiprocessing
import os
import resource
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb

from support.projects import CURRENT_RESULTS, Site, day_rows, with_values

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        "great_expectations",
        "oddlot.pipelines.orchestration.in_process",
        "oddlot.pipelines.cli",
        "pyarrow.dataset",
        "oddlot.pipelines.report.writing",
        "dagster._daemon.daemon",
        "dagster._core.storage.runs.sqlite.sqlite_run_storage",
        "alembic.command",
        "rich.table",
    ]
)
ASSETS = ("raw", "model", "epsilon", "scores")
DAYS = 9


@dataclass(frozen=True)
class Outcome:
    code: int
    output: str
    cpu_seconds: float
    # The project's files on the main thread's stack when the signal was sent, outermost first.
    stack: list[str]


class Command:
    """Starts at once. `signalled` is a signal and the CPU seconds after which it is sent."""

    def __init__(self, site, *arguments, signalled=None, file_size=None):
        self._notes = Path(tempfile.mkdtemp(prefix="oddlot-faults-"))
        line = ["oddlot", *arguments, "--config", str(site.config)]
        self._process = FORKS.Process(target=_be_command, args=(line, self._notes, signalled, file_size), daemon=True)
        self._process.start()

    def has_said(self, words):
        return words in self._note("output")

    def wait(self):
        self._process.join(300)
        self._process.kill()
        outcome = Outcome(
            self._process.exitcode, self._note("output"), float(self._note("cpu") or 0), self._note("stack").split()
        )
        shutil.rmtree(self._notes)
        return outcome

    def _note(self, name):
        return (self._notes / name).read_text() if (self._notes / name).exists() else ""


def _be_command(line, notes, signalled, file_size):
    from oddlot.pipelines.cli import main

    # Sweeping the imported objects would copy all their pages.
    gc.freeze()
    output = os.open(notes / "output", os.O_WRONLY | os.O_CREAT)
    for descriptor in (1, 2):
        os.dup2(output, descriptor)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if file_size:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size))
    sys.argv, start = line, time.process_time()
    if signalled:
        threading.Thread(target=_signal, args=(notes, signalled[0], start + signalled[1]), daemon=True).start()
    threading.Thread(target=_note_cpu, args=(notes, start), daemon=True).start()
    main()


def _note_cpu(notes, start):
    # All along, as the command ends without unwinding.
    note = os.open(notes / "cpu", os.O_WRONLY | os.O_CREAT)
    while True:
        with suppress(OSError):
            os.pwrite(note, b"%10.3f" % (time.process_time() - start), 0)
        time.sleep(0.02)


def _signal(notes, number, cpu_time):
    # By CPU time, so that a busy machine does not bunch the faults at the start.
    while time.process_time() < cpu_time:
        time.sleep(0.002)
    frames = traceback.walk_stack(sys._current_frames()[threading.main_thread().ident])
    modules = [frame.f_globals.get("__name__", "") for frame, _ in frames][::-1]
    (notes / "stack").write_text(" ".join(name for name in modules if name.startswith("oddlot")))
    os.kill(os.getpid(), number)


def succeed(site, *arguments):
    outcome = Command(site, *arguments).wait()
    assert outcome.code == 0, outcome.output
    return outcome


def read_results(connection, monitor="m"):
    connection.execute(f"USE {monitor}")
    return {
        name: connection.sql(f"FROM ({query}) ORDER BY ALL").to_arrow_table().to_pylist()
        for name, query in CURRENT_RESULTS.items()
    }


def seen_by_a_client(site, monitor="m"):
    """The results through plain DuckDB, which mends nothing. None before the first are published."""
    if not (path := site.home / "warehouse.duckdb").exists():
        return None
    with duckdb.connect(path, read_only=True) as connection:
        return read_results(connection, monitor)


def told_to_dagster(site):
    """Each asset partition's latest data version, the number of checked partitions, and the runs left unfinished."""
    import dagster as dg
    from dagster._core.storage.runs.migration import REQUIRED_DATA_MIGRATIONS

    with dg.DagsterInstance.from_config(str(site.home / "dagster")) as instance:
        assert all(map(instance.run_storage.has_built_index, REQUIRED_DATA_MIGRATIONS))
        versions, checks = {}, instance.event_log_storage.get_asset_check_execution_history
        for asset in ASSETS:
            key = dg.AssetKey(["m", asset])
            for record in instance.fetch_materializations(key, limit=1000, ascending=True).records:
                versions[asset, record.partition_key] = record.asset_materialization.tags["dagster/data_version"]
            assert instance.get_materialized_partitions(key) == {day for name, day in versions if name == asset}
        evaluated = checks(dg.AssetCheckKey(dg.AssetKey(["m", "raw"]), "validation"), limit=1000)
        checked = {each.partition for each in evaluated if each.evaluation and each.status.name != "PLANNED"}
        return versions, checked, [run.status for run in instance.get_runs() if not run.is_finished]


def leftovers(site):
    return [path for path in site.home.rglob("*") if "draft" in path.name or path.name.startswith("unfinished")]


def land(site):
    site.land_days(DAYS).land("008.parquet", with_values(day_rows(8), "x", [50], 40.0))
    return site


def correct(site):
    """Changes a training day and a scored day, and adds a day."""
    site.land("002.parquet", day_rows(2, seed=1))
    site.land("008.parquet", with_values(day_rows(8), "y", [70], -40.0))
    return site.land_days([DAYS])


class Scenario:
    """A first build or a repair, with what a client sees before it and after a clean build."""

    def __init__(self, folder, *, is_repair):
        self.site, self._saved = land(Site(folder / "site")), folder / "saved"
        if is_repair:
            succeed(self.site, "run")
            correct(self.site)
            shutil.copytree(self.site.home, self._saved)
        self.old, self.cpu_seconds = seen_by_a_client(self.site), succeed(self.site, "run").cpu_seconds
        if is_repair:
            shutil.rmtree(self.site.home)
            succeed(self.site, "run")
        self.new, self.told = seen_by_a_client(self.site), told_to_dagster(self.site)
        assert len(self.told[0]) == len(ASSETS) * (DAYS + is_repair) == len(ASSETS) * len(self.told[1])
        assert self.cpu_seconds and self.new["anomalies"] and self.new != self.old

    def reset(self, mount=None):
        """Put the home folder back. `mount` is a context to enter while it is empty."""
        shutil.rmtree(self.site.home, ignore_errors=True)
        self.site.home.mkdir()
        stack = ExitStack()
        if mount:
            stack.enter_context(mount)
        if self._saved.exists():
            shutil.copytree(self._saved, self.site.home, dirs_exist_ok=True)
        return stack

    def check_recovery(self):
        """Call it after a fault. Returns which result a client saw then."""
        seen = seen_by_a_client(self.site)
        assert seen in (self.old, self.new), "a client saw half a run"
        succeed(self.site, "run")
        assert seen_by_a_client(self.site) == self.new, "the warehouse differs from a clean build"
        for found, clean in zip(told_to_dagster(self.site), self.told, strict=True):
            assert found == clean, f"Dagster has {found}, and after a clean build {clean}"
        assert not leftovers(self.site), leftovers(self.site)
        return "old" if seen == self.old else "new"
