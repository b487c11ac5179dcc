"""A real scheduler, two worker processes and an S3 server, shared by all these tests."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import cloudpickle
import pyarrow.parquet as pq
import pytest

from oddlot.pipelines.runner import cluster as dask_path
from oddlot.pipelines.runner.run import compute
from oddlot.pipelines.runner.stages import finish as finishing
from oddlot.pipelines.runner.stages.ingest import ingest_source
from oddlot.pipelines.runner.workers import Workers
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources import s3_filesystem
from oddlot.warehouse.storage.store import Store
from support.cluster import running_cluster
from support.daemon import eventually
from support.projects import Site, day_rows, key, with_values
from support.seaweed import BUCKET, KEY, SECRET, VARIABLES, s3_server

pytestmark = pytest.mark.server
DAYS, BLOCKED_DAY = 16, 14
SETTINGS = {
    "detector": "auto",
    "retrain_every": 4,
    "expectations": [{"type": "expect_column_values_to_be_between", "column": "y", "max_value": 50, "blocking": True}],
}


def rows_of(day):
    return with_values(day_rows(day), "y", [5], 99.0 if day == BLOCKED_DAY else 9.0 if day == 12 else 0.0)


def landed(folder, top=None):
    site = Site(folder, top, **SETTINGS)
    for day in range(DAYS):
        site.land(f"{day:03}.parquet", rows_of(day))
    return site


@contextmanager
def closed_port():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield deaf.getsockname()[1]


def build_with(site, on_progress):
    with site.open() as session:
        session.progress = on_progress
        compute(session, None, ingest_source(session))
        finishing.publish(session)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in VARIABLES.items():
            patch.setenv(name, value)
        # The product's own limit is short, so that a wrong address is reported soon.
        patch.setattr(dask_path, "CONNECT_SECONDS", 120)
        with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
            yield cluster


@pytest.fixture(scope="module")
def endpoint():
    with s3_server() as endpoint:
        for day in range(DAYS):
            pq.write_table(rows_of(day), f"{BUCKET}/landing/{day:03}.parquet", filesystem=s3_filesystem(endpoint))
        yield endpoint


@pytest.fixture(scope="module")
def local_results(tmp_path_factory):
    site = landed(tmp_path_factory.mktemp("local"))
    site.build()
    assert site.statuses()[key(BLOCKED_DAY)] == "blocked"
    assert "12000005" in site.column("SELECT row_key FROM anomalies")
    return site.results()


def on_s3(folder, cluster, endpoint):
    top = {"scheduler": cluster.address, "storage": f"s3://{BUCKET}/{folder.name}", "s3_endpoint": endpoint}
    return Site(folder, top, source=f"s3://{BUCKET}/landing/", **SETTINGS)


@pytest.fixture(scope="module")
def remote(tmp_path_factory, cluster, endpoint):
    """Built through Dagster, with every task that was sent and every bulk read by the coordinator on record."""
    site, sent = on_s3(tmp_path_factory.mktemp("remote"), cluster, endpoint), dask_path.Cluster.map
    site.sent, site.read_here = [], []

    def recorded(self, step, tasks):
        site.sent.append(cloudpickle.dumps((step, tasks)))
        return sent(self, step, tasks)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dask_path.Cluster, "map", recorded)
        for name in ("read", "batches"):
            patch.setattr(Store, name, lambda _, file, *columns: site.read_here.append(file))
        # The report is a reader like any analyst, and looks at the rows around a few anomalies.
        patch.setattr(finishing, "_refresh_report", lambda view: None)
        site.run()
    return site


def test_source_and_storage_on_s3_give_the_local_results(remote, local_results):
    assert remote.results() == local_results
    assert not list(remote.home.rglob("*.parquet"))


def test_the_coordinator_reads_no_rows_not_even_for_users_expectations(remote):
    assert remote.read_here == []
    assert any(b"validate_partition" in message for message in remote.sent)


def test_the_report_reads_from_s3(remote, tmp_path):
    assert remote.command("report", "--output", tmp_path / "page.html").returncode == 0
    assert "12000005" in (tmp_path / "page.html").read_text()


def test_sql_reads_the_views_over_s3(remote):
    answer = remote.command("sql", "SELECT count(*) AS n FROM raw JOIN scores USING (row_key)", "--format", "csv")
    assert answer.stdout.split() == ["n", str((DAYS - 6 - 1) * 200)], answer.stderr


def test_no_credential_is_in_a_task_the_home_folder_or_a_log(remote, cluster):
    files = [cluster.log, *(path for path in remote.home.rglob("*") if path.is_file())]
    assert {"ledger.duckdb", "warehouse.duckdb", "runs.db"} <= {path.name for path in files}
    for content in [*remote.sent, *(path.read_bytes() for path in files)]:
        assert KEY.encode() not in content and SECRET.encode() not in content


def test_an_unreachable_store_is_a_clear_error_and_loses_nothing(remote, local_results):
    reachable = remote.top
    with closed_port() as port:
        remote.top = reachable | {"s3_endpoint": f"http://127.0.0.1:{port}"}
        remote.configure()
        failed = remote.command("run")
    remote.top = reachable
    remote.configure()
    assert failed.returncode == 1
    assert f"The storage at {reachable['storage']}/m cannot be used" in " ".join(failed.stderr.split())
    assert not any(text in failed.stderr for text in ("Traceback", KEY, SECRET))
    assert remote.build().ingested.files == 0
    assert remote.results() == local_results


def test_an_unreachable_scheduler_is_a_clear_error_and_loses_nothing(tmp_path):
    site = Site(tmp_path).land_days(7)
    site.build()
    before = site.land_days([7]).results()
    with closed_port() as port:
        site.top = {"scheduler": f"tcp://127.0.0.1:{port}"}
        site.configure()
        failed = site.command("run")
    assert failed.returncode == 1
    assert f"The Dask scheduler at tcp://127.0.0.1:{port} cannot be used" in " ".join(failed.stderr.split())
    assert "Traceback" not in failed.stderr
    assert site.results() == before


def test_what_comes_back_is_far_smaller_than_the_rows(tmp_path, cluster, monkeypatch):
    sent, largest = dask_path.Cluster.map, {}

    def measured(self, step, tasks):
        for result in sent(self, step, tasks):
            largest[count] = max(largest.get(count, 0), len(cloudpickle.dumps(result)))
            yield result

    monkeypatch.setattr(dask_path.Cluster, "map", measured)
    for count in (10_000, 100_000):
        site = Site(tmp_path / str(count), {"scheduler": cluster.address}).land_days(7, count=count)
        assert len(site.build().scores.scored) == 1
    one_column = 100_000 * 8
    assert largest[100_000] < min(3 * largest[10_000], one_column / 4)


def test_results_keep_the_order_of_their_tasks_and_come_from_other_processes(cluster):
    with Workers(None, cluster.address) as workers:
        results = list(workers.map(lambda number: (number, os.getpid()), range(50)))
    assert [number for number, _ in results] == list(range(50))
    assert {pid for _, pid in results} <= {worker.pid for worker in cluster.workers}


def test_a_worker_killed_midway_changes_nothing_in_a_shared_folder(tmp_path, cluster, local_results):
    site, victim = landed(tmp_path, {"scheduler": cluster.address, "storage": "shared"}), cluster.workers[0]
    build_with(site, lambda step, done, _: (step, done) == ("ingest", 2) and victim.kill())
    assert victim.wait() < 0
    assert site.results() == local_results


def test_a_cluster_that_loses_its_last_worker_is_reported_and_the_next_run_resumes(
    tmp_path, cluster, local_results, monkeypatch
):
    monkeypatch.setattr(dask_path, "WORKERLESS_SECONDS", 1)
    site = landed(tmp_path, {"scheduler": cluster.address})
    with pytest.raises(OddlotError, match="has had no workers"):
        build_with(site, lambda step, *_: step == "fit" and [worker.kill() for worker in cluster.workers])
    site.top = {}
    site.configure()
    assert site.build().ingested.files == 0
    assert site.results() == local_results


def test_a_cluster_that_starts_workers_only_for_waiting_tasks_is_given_them(tmp_path):
    def scale_up():
        with empty.client() as client:
            eventually(lambda: client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)), every=0.1)
        empty.add_workers(1)

    with (
        running_cluster(tmp_path, workers=0) as empty,
        ThreadPoolExecutor() as pool,
        Workers(None, empty.address) as workers,
    ):
        scaling = pool.submit(scale_up)
        assert list(workers.map(abs, [-1, -2])) == [1, 2]
        scaling.result()


def test_a_scheduler_that_dies_midway_is_reported(cluster, monkeypatch):
    monkeypatch.setattr(dask_path, "CONNECT_SECONDS", 5)
    cluster.add_workers(1)
    with Workers(None, cluster.address) as workers, pytest.raises(OddlotError, match="the connection was lost"):
        assert list(workers.map(abs, [-1])) == [1]
        cluster.scheduler.kill()
        list(workers.map(abs, [-2]))
