import os
import random
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime

import dagster as dg
import pytest

from oddlot.pipelines.config.loading import parse_config
from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.orchestration import build_definitions
from oddlot.pipelines.orchestration.partitions import partitions_for
from oddlot.pipelines.orchestration.triggers import default_schedule
from oddlot.pipelines.planning.windows import window_of
from oddlot.warehouse.errors import OddlotError
from support.projects import key

# Clocks in Santiago change at midnight, and those on Lord Howe by half an hour.
ZONES = ["UTC", "Europe/Berlin", "America/Santiago", "Asia/Kathmandu", "Australia/Adelaide", "Australia/Lord_Howe"]
SIZES = ["hour", "day", "week", "month"]


def monitor_with(**settings):
    return parse_config({"monitors": {"m": {"source": "in", "time": "ts"} | settings}}, "oddlot.yaml").monitors["m"]


def graph_of(site):
    return build_definitions(site.config).resolve_asset_graph()


def parent_keys(graph, child, partition_key, parent):
    found = graph.get_parent_partition_keys_for_child(
        partition_key, dg.AssetKey(["m", parent]), dg.AssetKey(["m", child])
    )
    return list(found.partitions_subset.get_partition_keys())


def test_a_monitor_is_four_assets_two_checks_a_job_a_schedule_and_a_sensor(site):
    definitions = build_definitions(site.land_days(3).config)
    graph = definitions.resolve_asset_graph()
    edges = {node.key.to_user_string(): sorted(k.path[-1] for k in node.parent_keys) for node in graph.asset_nodes}
    assert edges == {"m/raw": [], "m/model": ["raw"], "m/epsilon": ["model", "raw"], "m/scores": ["epsilon", "raw"]}
    assert graph.asset_check_keys == {
        dg.AssetCheckKey(dg.AssetKey(["m", asset]), name)
        for asset, name in (("raw", "validation"), ("scores", "incidents"))
    }
    assert all(node.description for node in graph.asset_nodes)
    named = [*definitions.jobs, *definitions.schedules, *definitions.sensors]
    assert [each.name for each in named] == ["m_job", "m_schedule", "m_sensor"]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("zone", ZONES)
def test_dagster_and_the_calendar_agree_on_a_year_of_keys(size, zone):
    monitor = monitor_with(partition=size, timezone=zone)
    calendar = monitor.calendar
    span = calendar.between("2024-01-01", "2024-12-31")
    partitions = partitions_for(monitor, span, span.stop + 1)
    assert partitions.get_partition_keys() == [calendar.key(ordinal) for ordinal in span]
    offsets = {ordinal: calendar.start(ordinal).astimezone(calendar.zone).utcoffset() for ordinal in span}
    changes = [ordinal for ordinal in span[1:] if offsets[ordinal] != offsets[ordinal - 1]]
    for ordinal in (span[0], span[-1], *(change + step for change in changes for step in (-2, -1, 0, 1))):
        window = partitions.time_window_for_partition_key(calendar.key(ordinal))
        assert window.start.astimezone(UTC) == calendar.start(ordinal)
        assert calendar.covering(*window) == range(ordinal, ordinal + 1)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    ("zone", "moment"),
    [
        ("Europe/Berlin", "2024-03-31 06:00"),
        ("Europe/Berlin", "2024-10-27 05:00"),
        ("Australia/Adelaide", "2024-04-07 05:00"),
        ("Asia/Kolkata", "2024-06-01 00:00"),
    ],
)
def test_window_dependencies_are_the_planners_own_across_clock_changes(site, size, zone, moment):
    site.configure(partition=size, timezone=zone, start="2022-01-01" if size != "hour" else "2024-03-01")
    graph, calendar = graph_of(site), open_project(site.config).monitor("m").calendar
    ordinal = calendar.ordinal(datetime.fromisoformat(moment))
    own, before = calendar.key(ordinal), [calendar.key(ordinal - back) for back in range(6, 0, -1)]
    assert parent_keys(graph, "model", own, "raw") == before[:4]
    assert parent_keys(graph, "epsilon", own, "raw") == before[4:]
    assert parent_keys(graph, "epsilon", own, "model") == [own]
    assert parent_keys(graph, "scores", own, "raw") == parent_keys(graph, "scores", own, "epsilon") == [own]


def test_dependencies_cover_the_windows_of_a_model_that_serves_several_partitions(site):
    site.configure(retrain_every=3, start=key(0))
    graph, monitor = graph_of(site), open_project(site.config).monitor("m")
    first = monitor.calendar.between(key(0), key(0))[0]
    for ordinal in range(first + 6, first + 15):
        window, own = window_of(ordinal, first, [], monitor.windows), monitor.calendar.key(ordinal)
        for child, used in (("model", window.train), ("epsilon", window.validate)):
            declared = parent_keys(graph, child, own, "raw")
            assert {monitor.calendar.key(each) for each in used} <= set(declared)
            assert max(declared) < own


def test_a_source_that_ended_gets_its_own_span_and_no_trail(site):
    site.land_days([2, 3, 5]).build()
    partitions = graph_of(site).get(dg.AssetKey(["m", "raw"])).partitions_def
    assert partitions.get_partition_keys() == [key(2), key(3), key(4), key(5)]


def test_loading_the_definitions_of_a_monitor_that_never_ran_writes_nothing(site):
    graph_of(site.land_days(3))
    assert not site.home.exists()


def test_definitions_load_from_a_home_folder_that_cannot_be_written_even_if_it_has_moved(site):
    site.land_days(3).run()
    moved = site.folder.rename(site.folder.with_name("moved"))
    for path in (moved, *moved.rglob("*")):
        path.chmod(path.stat().st_mode & ~0o222)
    # Root may write anywhere, until it gives up that right.
    unprivileged = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    script = """if True:
        import pathlib, pytest
        from oddlot.pipelines.orchestration import build_definitions
        with pytest.raises(PermissionError):
            pathlib.Path("oddlot-data/ledger.lock").open("a")
        print(*build_definitions().resolve_job_def("m_job").partitions_def.get_partition_keys())"""
    loaded = subprocess.run([*unprivileged, sys.executable, "-c", script], cwd=moved, capture_output=True, text=True)
    assert loaded.stdout.split() == [key(0), key(1), key(2)], loaded.stderr


def test_start_and_end_give_the_span_of_a_source_that_is_not_there_yet(site):
    site.configure(start=key(0), end=key(2))
    assert graph_of(site).get(dg.AssetKey(["m", "raw"])).partitions_def.get_partition_keys() == [key(0), key(1), key(2)]


@pytest.mark.parametrize(
    ("settings", "cron"),
    [({}, "1 0 * * *"), ({"delay": "6.5h"}, "31 6 * * *"), ({"partition": "hour", "delay": "10m"}, "11 * * * *")],
)
def test_the_default_schedule_ticks_a_minute_after_a_partition_is_complete(settings, cron):
    assert default_schedule(monitor_with(**settings)) == cron


@pytest.mark.parametrize("cron", ["daily", "61 * * * *", "* * * *", "0 0 0 * * *", "0 0 31 2 *", "", "0 0 * * 5L"])
def test_a_bad_schedule_is_a_config_error(cron):
    with pytest.raises(OddlotError, match=r"monitors\.m\.schedule: .* is not a cron schedule; write five fields"):
        monitor_with(schedule=cron)


def test_every_schedule_that_the_config_takes_is_one_that_dagster_takes():
    common = ["*", "*", "*", "1", "2", "*/2", "1-5", "1-5/2", "5/2", "1,2", "5-1"]
    days = [*common, "30", "31", "30,31", "L", "l", "1,L", "LW", "15W"]
    months = [*common, "feb", "JUL", "jan-mar"]
    weekdays = [*common, "0", "7", "6-7", "WED", "mon-fri", "5L", "FRIL", "L5", "5#2", "5#2,1#1", "5#2,1"]
    choose, taken = random.Random(0).choice, set()
    for _ in range(1500):
        cron = " ".join(map(choose, (common, common, days, months, weekdays)))
        with suppress(OddlotError):
            dg.ScheduleDefinition(job_name="job", cron_schedule=monitor_with(schedule=cron).schedule)
            taken.update(cron.split())
    assert taken >= {"L", "JUL", "WED", "mon-fri", "5#2", "5#2,1#1", "31"}


def test_reading_a_schedule_does_not_load_dagster(site):
    site.configure(schedule="30 6 * * *")
    script = """if True:
        import sys
        from oddlot.pipelines.config.project import open_project
        open_project("oddlot.yaml")
        print(*sys.modules)"""
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=site.folder, text=True).split()
    assert "cronsim" in modules and "dagster" not in modules
