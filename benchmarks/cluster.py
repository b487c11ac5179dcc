"""What a task costs the coordinator when a Dask scheduler and two workers, on loopback, do the work.

    PYTHONPATH=tests python benchmarks/cluster.py

Costs are the coordinator's own CPU time, which does not depend on how fast the workers are. Each is the
difference between a long and a short history, so that starting up does not count.
"""

import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import cloudpickle
import numpy as np

from oddlot.pipelines.runner.cluster import Cluster
from oddlot.pipelines.runner.workers import Workers
from support.cluster import running_cluster
from support.projects import Site, day_rows

EMPTY_TASKS = 1000
SHORT, LONG, FEATURES = 40, 100, 10
WINDOWS = {"train": 28, "validate": 7, "retrain_every": 7}


def empty_task(address: str) -> float:
    with Workers(None, address) as workers:
        list(workers.map(abs, [0]))
        began = time.process_time()
        list(workers.map(abs, range(EMPTY_TASKS)))
        return (time.process_time() - began) / EMPTY_TASKS


def whole_run(folder: Path, address: str, days: int, rows: int, detector: str) -> Counter:
    site, spent, on_cluster = Site(folder, {"scheduler": address}, detector=detector, **WINDOWS), Counter(), Cluster.map
    for day in range(days):
        values = np.random.default_rng(day).normal(size=(FEATURES - 2, rows))
        site.land(f"{day:03}.parquet", day_rows(day, rows, **{f"f{at}": each for at, each in enumerate(values)}))

    def counted(cluster, step, tasks):
        for result in on_cluster(cluster, step, tasks):
            spent.update(tasks=1, bytes=len(cloudpickle.dumps(result)))
            yield result

    with patch.object(Cluster, "map", counted):
        began = time.process_time()
        site.run()
        spent["seconds"] = time.process_time() - began
    return spent


def main() -> None:
    with tempfile.TemporaryDirectory() as name, running_cluster(folder := Path(name)) as cluster:
        print(f"an empty task: {1000 * empty_task(cluster.address):.2f} ms")
        whole_run(folder / "warm", cluster.address, SHORT, 100, "gaussian")
        for detector, rows in (("gaussian", 2_000), ("gaussian", 50_000), ("auto", 50_000)):
            short, long = (
                whole_run(folder / f"{detector}-{rows}-{days}", cluster.address, days, rows, detector)
                for days in (SHORT, LONG)
            )
            each = {name: (long[name] - short[name]) / (LONG - SHORT) for name in long}
            cost = f"{1000 * each['seconds']:.0f} ms, {each['tasks']:.1f} tasks, {each['bytes'] / 1000:.0f} kB returned"
            print(f"a partition of {rows:,} rows, {detector}: {cost}", flush=True)


if __name__ == "__main__":
    main()
