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


def test_a_monitor_is_four_assets_a_check_a_job_a_schedule_and_a_sensor(site):
    definitions = build_definitions(site.land_days(3).config)
    graph = definitions.resolve_asset_graph()
    edges = {node.key.to_user_string(): sorted(k.path[-1] for k in node.parent_keys) for node in graph.asset_nodes}
    assert edges == {"m/raw": [], "m/model": ["raw"], "m/epsilon": ["model", "raw"], "m/scores": ["epsilon", "raw"]}
    assert graph.asset_check_keys == {dg.AssetCheckKey(dg.AssetKey(["m", "raw"]), "validation")}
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
    partitions = graph_of(site.land_days([2, 3, 5])).get(dg.AssetKey(["m", "raw"])).partitions_def
    assert partitions.get_partition_keys() == [key(2), key(3), key(4), key(5)]


def test_start_and_end_give_the_span_of_a_source_that_is_not_there_yet(site):
    site.configure(start=key(0), end=key(2))
    assert graph_of(site).get(dg.AssetKey(["m", "raw"])).partitions_def.get_partition_keys() == [key(0), key(1), key(2)]


@pytest.mark.parametrize(
    ("settings", "cron"),
    [({}, "1 0 * * *"), ({"delay": "6.5h"}, "31 6 * * *"), ({"partition": "hour", "delay": "10m"}, "11 * * * *")],
)
def test_the_default_schedule_ticks_a_minute_after_a_partition_is_complete(settings, cron):
    assert default_schedule(monitor_with(**settings)) == cron


@pytest.mark.parametrize("cron", ["daily", "61 * * * *", "* * * *", "0 0 0 * * *", "0 0 31 2 *", ""])
def test_a_bad_schedule_is_a_config_error(cron):
    with pytest.raises(OddlotError, match=r"monitors\.m\.schedule: .* is not a cron schedule; write five fields"):
        monitor_with(schedule=cron)
