"""Monitors between a user's own assets."""

import dagster as dg
import pytest
import yaml

from oddlot.pipelines.orchestration import build_definitions
from oddlot.warehouse.errors import OddlotError
from support.instance import days
from support.projects import FIRST_DAY, day_rows, key, with_values

pytestmark = pytest.mark.slow
SCORES = dg.AssetKey(["m", "scores"])
DAILY = dg.DailyPartitionsDefinition(start_date=str(FIRST_DAY))


def counter_of_scores(site, **options):
    @dg.asset(deps=[SCORES], **options)
    def counted():
        return dg.MaterializeResult(metadata={"rows": site.value("SELECT count(*) FROM scores")})

    return counted


def execute(definitions, **options):
    dg.Definitions.validate_loadable(definitions)
    return definitions.resolve_implicit_global_asset_job_def().execute_in_process(**options)


def counts(result):
    return [event.metadata["rows"].value for event in result.asset_materializations_for_node("counted")]


def test_one_run_goes_from_the_users_table_through_the_monitor_to_their_next_asset(site):
    @dg.asset
    def orders() -> None:
        site.land_days(8)

    site.configure(start=key(0))
    own = dg.Definitions([orders, counter_of_scores(site)])
    result = execute(dg.Definitions.merge(own, build_definitions(site.config, {"m": [orders]})), tags=days(0, 7))
    assert counts(result) == [400]


def test_a_partitioned_asset_may_feed_a_day_beyond_the_data_so_far(site):
    @dg.asset(partitions_def=DAILY)
    def orders(context: dg.AssetExecutionContext) -> None:
        site.land_days([DAILY.get_partition_keys().index(context.partition_key)])

    site.land_days(7).configure(start=key(0))
    own = dg.Definitions([orders, counter_of_scores(site, partitions_def=DAILY)])
    result = execute(dg.Definitions.merge(own, build_definitions(site.config, {"m": ["orders"]})), partition_key=key(7))
    assert counts(result) == [200]
    assert site.column("SELECT DISTINCT partition_key FROM scores") == [key(7)]


@pytest.mark.parametrize("is_given", [True, False], ids=["given", "taken from deps"])
def test_a_job_of_all_assets_holds_the_users_daily_assets_and_the_monitors(site, is_given):
    @dg.asset(partitions_def=DAILY)
    def orders() -> None:
        site.land_days(8)

    own = dg.Definitions([orders, counter_of_scores(site, partitions_def=DAILY)], jobs=[dg.define_asset_job("all")])
    options = {"deps": {"m": ["orders"]}, "partitions_def": DAILY} if is_given else {"deps": {"m": [orders]}}
    definitions = dg.Definitions.merge(own, build_definitions(site.config, **options))
    dg.Definitions.validate_loadable(definitions)
    result = definitions.resolve_job_def("all").execute_in_process(partition_key=key(7))
    assert counts(result) == [200]
    assert [event.partition for event in result.asset_materializations_for_node("m_scores")].count(key(7)) == 1


@pytest.mark.parametrize(
    "partitions",
    [
        dg.HourlyPartitionsDefinition("2024-01-01-00:00"),
        dg.DailyPartitionsDefinition("2024-01-01", timezone="Europe/Berlin"),
        dg.DailyPartitionsDefinition("2024-01-01", hour_offset=6),
        dg.DailyPartitionsDefinition("20240101", fmt="%Y%m%d"),
        dg.StaticPartitionsDefinition(["north", "south"]),
    ],
)
def test_partitions_that_do_not_fit_the_monitor_are_refused_with_those_that_would(site, partitions):
    with pytest.raises(OddlotError, match=r"does not fit the monitor 'm'.*Pass DailyPartitionsDefinition.*'UTC'"):
        build_definitions(site.config, partitions_def={"m": partitions})


@pytest.mark.parametrize(
    ("size", "partitions"),
    [
        ("hour", dg.HourlyPartitionsDefinition("2024-01-01-00:00", timezone="Asia/Tokyo")),
        ("week", dg.WeeklyPartitionsDefinition("2024-01-01", day_offset=1, timezone="Asia/Tokyo")),
        ("month", dg.MonthlyPartitionsDefinition("2024-01-01", timezone="Asia/Tokyo")),
    ],
)
def test_the_partitions_that_the_refusal_suggests_do_fit(site, size, partitions):
    site.configure(partition=size, timezone="Asia/Tokyo")
    graph = build_definitions(site.config, partitions_def=partitions).resolve_asset_graph()
    assert graph.get(SCORES).partitions_def == partitions


def test_a_range_that_others_wait_for_still_ends_with_each_partitions_own_version(site):
    site.land_days(8).configure(start=key(0))
    own = dg.Definitions([counter_of_scores(site)])
    result = execute(dg.Definitions.merge(own, build_definitions(site.config)), tags=days(0, 7))
    latest = {e.partition: e.tags["dagster/data_version"] for e in result.asset_materializations_for_node("m_raw")}
    assert latest == dict(site.rows("SELECT partition_key, fingerprint FROM partitions"))


def test_the_users_own_check_on_the_scores_runs_after_a_range(site):
    @dg.asset_check(asset=SCORES)
    def has_rows():
        return dg.AssetCheckResult(passed=site.value("SELECT count(*) FROM scores") == 400)

    site.land_days(8).configure(start=key(0))
    own = dg.Definitions(asset_checks=[has_rows])
    result = execute(dg.Definitions.merge(own, build_definitions(site.config)), tags=days(0, 7))
    assert [each.passed for each in result.get_asset_check_evaluations() if each.check_name == "has_rows"] == [True]


@pytest.mark.parametrize(
    ("settings", "day", "is_stopped"),
    [
        ({"block_downstream": "medium"}, 6, True),
        ({"block_downstream": "medium"}, 7, False),
        ({"block_downstream": "high"}, 6, False),
        ({"block_downstream": "medium", "mute": {"column": "x"}}, 6, False),
        ({}, 6, False),
    ],
)
def test_an_open_incident_stops_the_users_next_asset_where_the_monitor_says_so(site, settings, day, is_stopped):
    site.configure(**settings)
    site.land_days(8).land("006.parquet", with_values(day_rows(6), "x", [3, 4], 40))
    own = dg.Definitions([counter_of_scores(site, partitions_def=DAILY)])
    definitions = dg.Definitions.merge(own, build_definitions(site.config, partitions_def=DAILY))
    result = execute(definitions, partition_key=key(day), raise_on_error=False)
    assert result.success != is_stopped
    assert len(counts(result)) == (0 if is_stopped else 1)


@pytest.mark.parametrize(
    ("name", "partitions"),
    [("shop", {"type": "daily", "start_date": FIRST_DAY}), ("store", {"m": "{{ daily }}"})],
    ids=["written out", "a template variable"],
)
def test_the_component_loads_from_yaml_in_a_defs_folder_and_runs(site, monkeypatch, name, partitions):
    package = site.folder / name
    (folder := package / "defs" / "monitors").mkdir(parents=True)
    for each in (package, package / "defs"):
        (each / "__init__.py").touch()
    (package / "defs" / "own.py").write_text(
        "import dagster as dg\n"
        f"DAILY = dg.DailyPartitionsDefinition('{FIRST_DAY}')\n"
        "@dg.template_var\ndef daily(): return DAILY\n"
        "everything = dg.define_asset_job('everything')\n"
        "@dg.asset(key=['shop', 'orders'], partitions_def=DAILY)\ndef orders() -> None: ...\n"
        "@dg.asset(deps=[['m', 'scores']])\ndef digest() -> None: ...\n"
    )
    attributes = {"config": "../../../oddlot.yaml", "deps": {"m": ["shop/orders"]}, "partitions_def": partitions}
    component = {"type": "oddlot.pipelines.orchestration.OddlotComponent", "attributes": attributes}
    (folder / "defs.yaml").write_text(yaml.safe_dump(component | {"template_vars_module": f"{name}.defs.own"}))
    (site.folder / "pyproject.toml").write_text(
        f'[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "{name}"\n'
    )
    monkeypatch.syspath_prepend(site.land_days(8).folder)

    definitions = dg.load_from_defs_folder(path_within_project=site.folder)
    result = definitions.resolve_job_def("everything").execute_in_process(tags=days(0, 7))
    events = result.get_asset_materialization_events()
    order = list(dict.fromkeys(event.asset_key.to_user_string() for event in events))
    assert order == ["shop/orders", "m/raw", "m/model", "m/epsilon", "m/scores", "digest"]
    assert site.value("SELECT count(*) FROM scores") == 400


def test_deps_for_a_monitor_that_does_not_exist_are_refused(site):
    with pytest.raises(OddlotError, match=r"There is no monitor 'mm'\. Did you mean `m`"):
        build_definitions(site.config, {"mm": ["orders"]})
