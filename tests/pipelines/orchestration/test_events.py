"""What Dagster's own classes read back from the instance in the home folder."""

import os
import socket
from collections import Counter
from datetime import date
from functools import partial
from math import exp

import dagster as dg
import pytest

from oddlot.pipelines.orchestration import build_definitions
from oddlot.pipelines.planning.versions import ASSETS
from support.instance import check_statuses, failed, history, instance_of, launch, newest, stale, tick, versions
from support.projects import Site, day_rows, key, with_values

pytestmark = pytest.mark.slow
DAYS = 14
STRANGE_DAY, ODD_DAY = 9, 12


def fact(site, asset, name):
    return {day: event.metadata[name].value for day, event in newest(site, asset).items() if name in event.metadata}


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
    outcomes = dict(built.rows("SELECT partition_key, validation FROM partitions"))
    assert len(outcomes) == DAYS and outcomes[key(STRANGE_DAY)] != "passed" == outcomes[key(STRANGE_DAY - 1)]
    assert check_statuses(built) == {
        day: "SUCCEEDED" if each == "passed" else "FAILED" for day, each in outcomes.items()
    }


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
    assert check_statuses(site).keys() == {key(day) for day in range(DAYS) if day != 4}
    assert key(4) not in newest(site, "scores")


def test_a_ranged_run_logs_every_partition_once_even_where_no_model_can_be_made(site):
    site.land_days([0, 1, 2, 3, 5, 6, 7], x=None, y=None).configure(start=key(0))
    launch(site, 0, 7)
    for asset in ASSETS:
        assert [event.partition for event in history(site, asset)] == [key(day) for day in range(8)]
    statuses = fact(site, "scores", "status")
    assert [statuses[key(day)] for day in (0, 4, 7)] == ["warming_up", "no rows", "blocked"]


def test_a_scheduled_run_goes_beyond_the_partitions_that_were_loaded(site):
    site.land_days(7).run()
    definitions = build_definitions(site.config)
    site.land_days([7, 8])
    assert len(tick(site, definitions).get_step_success_events()) == len(ASSETS)
    assert [event.partition for event in history(site, "scores")] == [key(day) for day in (*range(7), 6, 7, 8)]
    assert not stale(site)


def test_a_partition_that_is_complete_only_by_oddlots_clock_is_recorded(site, monkeypatch):
    monkeypatch.setenv("ODDLOT_NOW", "2150-01-03")
    site.land_days(2, first=date(2150, 1, 1)).run()
    assert [event.partition for event in history(site, "scores")] == ["2150-01-01", "2150-01-02"]


def test_the_first_run_of_a_monitor_records_its_rows_and_not_the_partition_that_it_had_to_name(site):
    assert tick(site.land_days(7)).success
    assert list(newest(site, "scores")) == list(check_statuses(site)) == [key(day) for day in range(7)]


def test_a_failed_run_leaves_its_assets_failed_until_any_later_run_succeeds(site):
    site.land_days([0, 1, 2, 3, 5, 6]).run()
    definitions = build_definitions(site.config)
    site.land_days([4, 7])
    (broken := site.folder / "landing" / "broken.parquet").write_bytes(b"PAR1 is all that it has of Parquet PAR1")
    os.utime(broken, (0, 0))
    assert not tick(site, definitions).success
    assert failed(site) == {(asset, key(6)) for asset in ASSETS}
    assert {key(4), key(7)} <= newest(site, "scores").keys()
    broken.unlink()
    assert tick(site).success
    assert not failed(site)
    assert check_statuses(site) == {key(day): "SUCCEEDED" for day in range(8)}


def test_a_run_that_fails_before_it_reads_a_row_is_made_good_by_the_command_line(site):
    site.land_days(3).run()
    site.configure(features=["absent"])
    assert not tick(site).success
    assert failed(site) == {(asset, key(2)) for asset in ASSETS}
    site.configure(features=None)
    site.run()
    assert not failed(site)


def test_remarks_are_in_the_log_of_the_run(site):
    site.land_days(2).run()
    site.land_days([2])
    tick(site)
    with instance_of(site) as instance:
        logs = [[entry.user_message for entry in instance.all_logs(run.run_id)] for run in instance.get_runs()]
    assert [sum("m: Warming up" in message for message in log) for log in logs] == [1, 1]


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


def test_the_sensor_asks_once_for_a_new_file_and_names_the_newest_partition(site):
    site.land_days(2).configure(start=key(0), end=key(1))
    definitions = build_definitions(site.config)
    sensor = definitions.resolve_sensor_def("m_sensor")
    with instance_of(site) as instance:
        context = partial(dg.build_sensor_context, instance, definitions=definitions)
        first = sensor.evaluate_tick(context())
        assert [request.partition_key for request in first.run_requests] == [key(1)]
        assert not sensor.evaluate_tick(context(cursor=first.cursor)).run_requests
