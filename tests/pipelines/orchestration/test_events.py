"""What Dagster's own classes read back from the instance in the home folder."""

import socket
from collections import Counter
from math import exp

import dagster as dg
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.orchestration import build_definitions
from oddlot.pipelines.orchestration.graph import ASSETS
from oddlot.pipelines.orchestration.instance import dagster_home
from support.projects import Site, day_rows, key, with_values

DAYS = 14
STRANGE_DAY, ODD_DAY = 9, 12


def instance_of(site):
    return dg.DagsterInstance.from_config(str(dagster_home(open_project(site.config))))


def history(site, asset):
    """Oldest first."""
    with instance_of(site) as instance:
        records = instance.fetch_materializations(dg.AssetKey(["m", asset]), limit=1000, ascending=True).records
    return [record.asset_materialization for record in records]


def newest(site, asset):
    return {event.partition: event for event in history(site, asset)}


def versions(site, asset):
    return {partition: event.tags["dagster/data_version"] for partition, event in newest(site, asset).items()}


def fact(site, asset, name):
    return {day: event.metadata[name].value for day, event in newest(site, asset).items() if name in event.metadata}


def stale(site):
    graph = build_definitions(site.config).resolve_asset_graph()
    known = [(asset, day) for asset in ASSETS for day in newest(site, asset)]
    with instance_of(site) as instance:
        resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
        return {(a, day) for a, day in known if resolver.get_status(dg.AssetKey(["m", a]), day).value != "FRESH"}


def launch(site, first, last, assets=ASSETS):
    """A ranged run with only the tags that the UI gives it."""
    tags = {"dagster/asset_partition_range_start": key(first), "dagster/asset_partition_range_end": key(last)}
    with instance_of(site) as instance:
        chosen = [dg.AssetKey(["m", asset]) for asset in assets]
        return dg.materialize(build_definitions(site.config).assets, selection=chosen, instance=instance, tags=tags)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("built"), label="bad")
    site.land_days(DAYS, bad=[0] * 200)
    site.land(f"{STRANGE_DAY:03}.parquet", with_values(day_rows(STRANGE_DAY, bad=[0] * 200), "x", slice(None), 500))
    odd = day_rows(ODD_DAY, bad=[0] * 200, id=[f"![](x) | {row}" for row in range(200)])
    site.land(f"{ODD_DAY:03}.parquet", with_values(odd, "y", [7], 9.0))
    assert site.command("backfill", key(0), key(7)).returncode == 0
    site.scored_by_backfill = set(newest(site, "scores"))
    site.run()
    return site


def test_a_backfill_and_then_a_run_log_each_partition_once(built):
    assert built.scored_by_backfill == {key(day) for day in range(8)}
    for asset in ASSETS:
        assert Counter(event.partition for event in history(built, asset)) == {key(day): 1 for day in range(DAYS)}


def test_data_versions_are_the_warehouses_fingerprints_and_model_ids(built):
    assert versions(built, "raw") == dict(built.rows("SELECT partition_key, fingerprint FROM partitions"))
    scored = dict(built.rows("SELECT DISTINCT partition_key, model_id FROM scores"))
    assert versions(built, "epsilon") == {key(day): "warming_up" for day in range(6)} | scored


def test_each_partition_has_its_own_facts(built):
    assert fact(built, "raw", "dagster/partition_row_count") == {key(day): 200 for day in range(DAYS)}
    assert fact(built, "scores", "anomalies") == dict(
        built.rows("SELECT partition_key, sum(is_anomaly::INT)::INT FROM scores GROUP BY 1")
    )
    thresholds = dict(built.rows("SELECT DISTINCT partition_key, threshold FROM scores"))
    assert fact(built, "epsilon", "epsilon") == pytest.approx({day: exp(-cut) for day, cut in thresholds.items()})
    assert fact(built, "model", "training partitions")[key(6)] == f"4 from {key(0)} to {key(3)}"


def test_the_preview_leads_with_the_strangest_row_and_keeps_its_key_as_text(built):
    assert fact(built, "scores", "top anomalies")[key(ODD_DAY)].splitlines()[2].startswith("| `![](x) 7` |")


def test_the_latest_event_describes_the_whole_table(built):
    raw, scores = history(built, "raw")[-1].metadata, history(built, "scores")[-1].metadata
    assert [column.name for column in raw["dagster/column_schema"].value.columns][:4] == ["id", "ts", "x", "y"]
    assert raw["dagster/row_count"].value == built.value("SELECT count(*) FROM raw")
    assert scores["dagster/row_count"].value == built.value("SELECT count(*) FROM scores")
    assert [dep.column_name for dep in scores["dagster/column_lineage"].value.deps_by_column["score"]] == ["x", "y"]


def test_the_check_has_a_result_for_each_partition(built):
    with instance_of(built) as instance:
        check = dg.AssetCheckKey(dg.AssetKey(["m", "raw"]), "validation")
        records = instance.event_log_storage.get_asset_check_execution_history(check, limit=1000)
    outcomes = sorted((record.partition, record.status.value) for record in records)
    assert outcomes == [(key(day), "FAILED" if day == STRANGE_DAY else "SUCCEEDED") for day in range(DAYS)]


def test_a_partition_looks_stale_only_while_a_change_has_not_reached_it(site):
    site.configure(retrain_every=3)
    site.land_days([day for day in range(DAYS) if day != 4]).run()
    before = versions(site, "raw")
    assert not stale(site)
    launch(site, 0, 3)
    assert versions(site, "raw") == before
    assert not stale(site)
    site.land("002.parquet", day_rows(2, seed=1))
    launch(site, 2, 2, ["raw"])
    assert {("scores", key(2)), ("model", key(7))} <= stale(site)
    site.run()
    assert not stale(site)


def test_a_ranged_run_logs_every_partition_once_even_where_no_model_can_be_made(site):
    site.land_days([0, 1, 2, 3, 5, 6, 7], x=None, y=None)
    launch(site, 0, 7)
    for asset in ASSETS:
        assert [event.partition for event in history(site, asset)] == [key(day) for day in range(8)]
    statuses = fact(site, "scores", "status")
    assert [statuses[key(day)] for day in (0, 4, 7)] == ["warming_up", "no rows", "blocked"]


def test_a_scheduled_run_goes_beyond_the_partitions_that_were_loaded(site):
    site.land_days(7).run()
    definitions = build_definitions(site.config)
    site.land_days([7, 8])
    with instance_of(site) as instance:
        request = definitions.resolve_schedule_def("m_schedule")(dg.build_schedule_context(instance))
        definitions.resolve_job_def("m_job").execute_in_process(instance=instance, tags=request.tags)
    assert [event.partition for event in history(site, "scores")] == [key(day) for day in range(9)]


def test_a_failed_run_says_why_without_the_databases_password(site):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"postgresql://reader:hunter2@127.0.0.1:{deaf.getsockname()[1]}/shop"
        site.configure(source={"database": url, "table": "orders"}, start=key(0))
        with pytest.raises(dg.Failure, match="Connection refused"):
            launch(site, 0, 1)
    stored = b"".join(path.read_bytes() for path in site.home.rglob("*") if path.is_file())
    assert b"Connection refused" in stored
    assert b"hunter2" not in stored
