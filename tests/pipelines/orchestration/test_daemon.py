"""One real `oddlot ui` that the tests share, in order. Only the monitors to backfill or check have run before."""

import os
import socket
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import psutil
import pytest
import yaml

from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.orchestration.command_line import bring_up_to_date
from oddlot.pipelines.orchestration.execution import BACKFILL
from oddlot.pipelines.planning.versions import ASSETS
from oddlot.pipelines.runner.session import open_session
from support.browser import chromium, served_page
from support.daemon import UNDER_WAY, eventually, running_daemon
from support.projects import SETTINGS, Site, day_rows, key, with_values

pytestmark = [pytest.mark.server, pytest.mark.usefixtures("real_clock")]
LIVE = datetime.now(UTC).date() - timedelta(days=7)
BACKFILLED = ("filled", "refilled")
GAP = 4
UNREADABLE = b"PAR1 is all that it has of Parquet PAR1"
# A code location of the user's own, with a daily asset on each side of a monitor and a job of them all.
USERS_PROJECT = """
import pathlib
import dagster as dg
from oddlot.pipelines.orchestration import build_definitions

daily = dg.DailyPartitionsDefinition("2023-12-01")
orders = dg.asset(name="orders", partitions_def=daily)(lambda: None)
digest = dg.asset(name="digest", partitions_def=daily, deps=[["m", "scores"]])(lambda: None)
config = pathlib.Path(__file__).with_name("oddlot.yaml")
defs = dg.Definitions.merge(
    dg.Definitions([orders, digest], jobs=[dg.define_asset_job("everything")]),
    build_definitions(config, {"m": ["orders"]}, partitions_def=daily),
)
"""
OLD_DAYS = [day for day in range(10) if day != GAP]


class Shop(Site):
    """Monitors that each read the files named after them. `ticking` has no source at first."""

    def __init__(self, folder):
        super().__init__(folder)
        names = ("watched", "filled", "refilled", "broken", "ticking", "checked")
        self.monitors = {name: SETTINGS | {"source": f"landing/{name}-*"} for name in names}
        self.own = Site(folder / "own").land_days(8)
        self.change("ticking", schedule="* * * * *")

    def change(self, monitor, **settings):
        self.monitors[monitor] |= settings
        draft = self.config.with_suffix(".draft")
        draft.write_text(yaml.safe_dump({"monitors": self.monitors}))
        draft.replace(self.config)

    def deliver(self, monitor, days, strange=(), **options):
        """Whole, at once, and long settled, so that one delivery is one fragment of work."""
        tables = {day: day_rows(day, **options) for day in days}
        tables.update((day, with_values(tables[day], "x", slice(None), 500)) for day in strange)
        self._settle([self.land(f".{monitor}-{day}.parquet", table) for day, table in tables.items()])

    def deliver_unreadable(self, monitor):
        (draft := self.folder / "landing" / f".{monitor}-unreadable.parquet").write_bytes(UNREADABLE)
        self._settle([draft])
        return draft.with_name(draft.name[1:])

    def _settle(self, drafts):
        for draft in drafts:
            os.utime(draft, (0, 0))
        for draft in drafts:
            draft.rename(draft.with_name(draft.name[1:]))

    def scored(self, monitor):
        return self.column(f"SELECT DISTINCT partition_key FROM {monitor}.scores ORDER BY 1")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"))
    shop.deliver("watched", OLD_DAYS)
    for name in BACKFILLED:
        shop.deliver(name, [0, 9])
    shop.deliver("checked", range(11), strange=[9])
    for name in (*BACKFILLED, "checked"):
        project = open_project(shop.config)
        with open_session(project, project.monitor(name)) as session:
            bring_up_to_date(session)
    with (shop.home / "dagster" / "dagster.yaml").open("a") as settings:
        settings.write("run_queue: {dequeue_interval_seconds: 1}\n")
    shop.deliver_unreadable("broken")
    return shop


@pytest.fixture(scope="module")
def daemon(shop):
    (location := shop.own.folder / "own.py").write_text(USERS_PROJECT)
    with running_daemon(shop.config, poll=3, beside=location) as daemon:
        # These wait on Dagster's own slow clocks, so they begin now and are judged later.
        for name in ("ticking", *BACKFILLED):
            daemon.switch_off(f"{name}_sensor")
        # The daemon may have chosen to tick them just before. Another sensor's later tick shows that it is past that.
        switched_off = time.time()
        eventually(lambda: any(t["timestamp"] > switched_off + 3 for t in daemon.trigger("checked_sensor")["ticks"]))
        for name in ("ticking", *BACKFILLED):
            daemon.wait_for_tick_to_end(f"{name}_sensor")
        shop.deliver("ticking", range(7), first=LIVE)
        for name in BACKFILLED:
            shop.deliver(name, OLD_DAYS[1:-1])
        daemon.backfills = {
            "filled": daemon.launch_backfill("filled", [key(day) for day in range(3, 10)]),
            "refilled": daemon.launch_backfill("refilled", [key(day) for day in range(3, 10)], of_job=True),
        }
        yield daemon


@pytest.fixture(scope="module")
def page(daemon):
    with chromium() as browser, served_page(browser, daemon.url) as page:
        yield page


def wait_for_texts(page, *texts):
    for text in texts:
        page.get_by_text(text).first.wait_for()


def open_check_partitions(page, monitor):
    page.goto(f"/assets/{monitor}/raw?view=checks")
    page.get_by_role("tab", name="Execution history").wait_for()
    page.get_by_role("tab", name="Partitions").last.click()


def failed_partitions(daemon, monitor):
    return [
        daemon.asset(monitor, asset, "partitionStats { numFailed }")["partitionStats"]["numFailed"] for asset in ASSETS
    ]


def sensed(daemon, monitor):
    return [run["status"] for run in daemon.runs(monitor) if "dagster/sensor_name" in run]


def wait_for_sensed_run(daemon, monitor, count):
    eventually(lambda: len(statuses := sensed(daemon, monitor)) >= count and statuses[-1] in ("SUCCESS", "FAILURE"))
    assert sensed(daemon, monitor)[-1] == "SUCCESS", daemon.log.read_text()[-5000:]


def logged(daemon, monitor, asset):
    """Newest first."""
    return daemon.asset(monitor, asset, "assetMaterializations(limit: 500) { partition runId }")[
        "assetMaterializations"
    ]


def test_a_monitor_that_never_ran_is_built_although_another_fails(shop, daemon):
    wait_for_sensed_run(daemon, "watched", 1)
    assert shop.scored("watched") == [key(day) for day in range(6, 10)]
    eventually(lambda: daemon.partition_keys("watched") == [key(day) for day in range(10)])
    assert daemon.finished_runs("broken", 1)[0]["status"] == "FAILURE"


def test_the_sensor_picks_up_a_late_file(shop, daemon):
    shop.deliver("watched", [GAP])
    wait_for_sensed_run(daemon, "watched", 2)
    assert shop.value(f"SELECT count(*) FROM watched.lineage WHERE partition_key = '{key(GAP)}'") == 4


def test_the_sensor_picks_up_a_label(shop, daemon):
    assert shop.command("label", "anomalous", "--row", 8_000_005, "--monitor", "watched").returncode == 0
    wait_for_sensed_run(daemon, "watched", 3)
    newest = f"SELECT validation_anomalies FROM watched.models WHERE is_current AND first_partition = '{key(9)}'"
    assert shop.value(newest) == 1


def test_a_schedule_tick_scores_a_new_partition_of_a_source_that_was_not_there(shop, daemon):
    ticked = eventually(lambda: [run for run in daemon.runs("ticking") if run["status"] == "SUCCESS"])
    daemon.switch_off("ticking_schedule")
    assert ticked[0]["dagster/schedule_name"] == "ticking_schedule"
    assert shop.scored("ticking") == [key(6, LIVE)]
    eventually(lambda: key(0, LIVE) in daemon.partition_keys("ticking"))


def test_the_sensor_picks_up_a_changed_setting(shop, daemon):
    shop.change("watched", threshold={"score": 7.5})
    wait_for_sensed_run(daemon, "watched", 4)
    assert shop.column("SELECT DISTINCT threshold FROM watched.scores") == [7.5]


def test_a_source_that_ended_years_ago_grows_by_a_new_file(shop, daemon):
    shop.deliver("watched", [10])
    wait_for_sensed_run(daemon, "watched", 5)
    assert shop.scored("watched")[-1] == key(10)
    eventually(lambda: daemon.partition_keys("watched")[-1] == key(10))
    for asset in ASSETS:
        assert daemon.asset("watched", asset, "staleStatusByPartition")["staleStatusByPartition"] == ["FRESH"] * 11


def test_an_assets_page_shows_its_description_schema_and_facts(page):
    page.goto("/assets/watched/scores")
    wait_for_texts(page, "A verdict for every row", "is_anomaly", "model id")


def test_the_checks_partitions_tab_shows_what_the_command_line_and_the_daemon_found(shop, daemon, page):
    open_check_partitions(page, "checked")
    wait_for_texts(page, "Passed (10)", "Failed (1)", "Missing (0)")
    shop.deliver("checked", [11, 12], strange=[12])
    wait_for_sensed_run(daemon, "checked", 1)
    eventually(lambda: daemon.partition_keys("checked")[-1] == key(12))
    open_check_partitions(page, "checked")
    wait_for_texts(page, "Passed (11)", "Failed (2)", "Missing (0)")


def test_a_daemon_runs_log_has_the_remarks(daemon):
    assert any(f"checked: {key(12)}, incident" in each for each in daemon.messages(daemon.runs("checked")[-1]))


def test_execute_all_evaluates_the_check_and_leaves_the_asset_as_it_was(daemon, page):
    def executed():
        return [run["status"] for run in daemon.runs(None, job="__ASSET_JOB") if BACKFILL not in run]

    before = logged(daemon, "checked", "raw")
    page.goto("/assets/checked/raw?view=checks")
    page.get_by_text("Execute all").click()
    eventually(lambda: {"SUCCESS", "FAILURE"} & set(executed()))
    assert executed() == ["SUCCESS"]
    open_check_partitions(page, "checked")
    wait_for_texts(page, "Passed (11)", "Failed (2)", "Missing (0)")
    assert logged(daemon, "checked", "raw") == before
    assert failed_partitions(daemon, "checked") == [0] * 4


def test_a_failed_sensor_run_shows_its_assets_as_failed_until_the_cause_is_gone(shop, daemon, page):
    unreadable = shop.deliver_unreadable("checked")
    eventually(lambda: sensed(daemon, "checked")[-1] == "FAILURE")
    assert failed_partitions(daemon, "checked") == [1] * 4
    page.goto("/assets/checked/scores?view=partitions")
    wait_for_texts(page, "Failed (1)", "Materialized (12)")
    unreadable.unlink()
    wait_for_sensed_run(daemon, "checked", 3)
    assert failed_partitions(daemon, "checked") == [0] * 4


@pytest.mark.parametrize("monitor", BACKFILLED, ids=["of assets", "of the job"])
def test_a_backfill_completes_over_missing_and_warming_up_partitions(shop, daemon, monitor):
    assert daemon.backfill_outcome(daemon.backfills[monitor]) == "COMPLETED_SUCCESS"
    assert shop.scored(monitor) == [key(day) for day in range(6, 10)]
    earlier = daemon.runs(monitor)[0]["id"]
    events = Counter(each["partition"] for each in logged(daemon, monitor, "scores") if each["runId"] != earlier)
    assert events == {key(day): 1 for day in range(1, 10)}
    assert len({logged(daemon, monitor, asset)[0]["runId"] for asset in ASSETS}) == 1


def test_sensors_ask_once_for_each_change_and_once_for_work_that_fails(daemon):
    for monitor, runs in (("watched", ["SUCCESS"] * 5), ("broken", ["FAILURE"])):
        eventually(lambda m=monitor: daemon.trigger(f"{m}_sensor")["ticks"][0]["skipReason"] == "Nothing has changed.")
        assert sensed(daemon, monitor) == runs


def test_a_users_job_of_all_assets_loads_and_runs(shop, daemon, page):
    wait_for_sensed_run(daemon, "m", 1)
    job = {"repositoryLocationName": "own", "repositoryName": "__repository__", "jobName": "everything"}
    tags = [{"key": "dagster/partition", "value": key(7)}]
    query = "mutation($run: ExecutionParams!) { launchRun(executionParams: $run) { __typename } }"
    launched = daemon.ask(query, run={"selector": job, "executionMetadata": {"tags": tags}})
    assert launched["__typename"] == "LaunchRunSuccess"
    eventually(lambda: daemon.runs(None, job="everything")[0]["status"] not in UNDER_WAY)
    assert daemon.runs(None, job="everything")[0]["status"] == "SUCCESS"
    assert shop.own.column("SELECT DISTINCT partition_key FROM scores") == [key(6), key(7)]
    assert daemon.runs(None, job="everything")[0]["id"] == logged(daemon, "m", "scores")[0]["runId"]
    page.goto("/assets/digest?view=partitions")
    wait_for_texts(page, "Materialized (1)")


def test_a_second_ui_is_refused_clearly(shop, daemon):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} cannot be used: Address already in use" in shop.command("ui", "--port", port).stderr
    assert "already running for this project" in shop.command("ui", "--port", port).stderr


def test_it_listens_on_loopback_only_and_ctrl_c_ends_every_process(daemon):
    processes = daemon.processes()
    listening = [link for link in psutil.net_connections() if link.status == "LISTEN"]
    assert {link.laddr.ip for link in listening if link.pid in {each.pid for each in processes}} == {"127.0.0.1"}
    daemon.press_ctrl_c()
    assert daemon.process.wait(200) == 0
    eventually(lambda: not any(each.is_running() and each.status() != "zombie" for each in processes))
    assert "Traceback" not in daemon.log.read_text().partition("KeyboardInterrupt received")[2]
