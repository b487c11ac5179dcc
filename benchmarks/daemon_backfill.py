"""Time a backfill of every partition through the real Dagster daemon, launched as the UI launches it.

    PYTHONPATH=tests python benchmarks/daemon_backfill.py FOLDER_OF_DAILY_PARQUET_FILES

The files have the columns ts, id and label. The sensor looks only once, so that the backfill does the work.
"""

import sys
import tempfile
import time
from pathlib import Path

import yaml

from oddlot.pipelines.config.project import open_project
from support.daemon import eventually, running_daemon

SETTINGS = {"time": "ts", "key": "id", "label": "label", "detector": "gaussian", "transform": "none"}
WINDOWS = {"train": 28, "validate": 7, "retrain_every": 1}


def measure(days: Path, *, of_job: bool) -> str:
    files = sorted(days.resolve().glob("*.parquet"))
    with tempfile.TemporaryDirectory() as folder:
        config, landing = Path(folder, "oddlot.yaml"), Path(folder, "days")
        landing.mkdir()
        # The first and last files give the span; the others arrive after the sensor's one look.
        for file in (files[0], files[-1]):
            (landing / file.name).symlink_to(file)
        config.write_text(yaml.safe_dump({"monitors": {"bench": {"source": "days"} | SETTINGS | WINDOWS}}))
        with running_daemon(config, poll=86_400) as daemon:
            daemon.finished_runs("bench", 1)
            for file in files[1:-1]:
                (landing / file.name).symlink_to(file)
            # The definitions reload once the first run has given the span.
            eventually(lambda: len(daemon.partition_keys("bench")) == len(files))
            keys = daemon.partition_keys("bench")
            began = time.monotonic()
            outcome = daemon.backfill_outcome(daemon.launch_backfill("bench", keys, of_job=of_job))
            seconds = time.monotonic() - began
        with open_project(config).connect() as connection:
            (scored,) = connection.execute("SELECT count(*) FROM scores").fetchone()
    kind = "job" if of_job else "asset"
    return f"{kind} backfill of {len(keys)} partitions: {outcome} in {seconds:.0f} s, {scored:,} rows scored"


if __name__ == "__main__":
    for of_job in (False, True):
        print(measure(Path(sys.argv[1]), of_job=of_job), flush=True)
