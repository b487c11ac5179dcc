"""Times whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ODDLOT = [sys.executable, "-m", "oddlot.pipelines"]


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of the largest process


def measure(command: list[object], folder: Path) -> Cost:
    os.sync()  # so that no run pays for the writes of the one before
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read()[-2000:]}")
    return Cost(seconds, usage.ru_maxrss / 1e6)


def write_workload(baseline: Path, folder: Path, days: int, rows: int, features: int, seed: int = 0) -> None:
    sizes = ["--days", days, "--rows", rows, "--features", features, "--seed", seed]
    folder.mkdir(parents=True, exist_ok=True)
    measure([sys.executable, baseline / "workload.py", folder / "days", *sizes], folder)


def write_config(folder: Path, home: str, settings: str = "", source: str = "days/*.parquet") -> list[str]:
    """Returns the arguments that choose it."""
    monitor = f'source: "{source}", time: ts, key: id, label: label, {settings}'
    (folder / f"{home}.yaml").write_text(f"home: {home}\nmonitors:\n  bench: {{{monitor}}}\n")
    return ["--config", f"{home}.yaml"]


SAME_JOB = "detector: gaussian, transform: none, train: 28, validate: 7, retrain_every: 1"
