"""Monitors between a user's own assets."""

import dagster as dg
import pytest
import yaml

from oddlot.pipelines.orchestration import build_definitions
from oddlot.warehouse.errors import OddlotError
from support.projects import FIRST_DAY, key

SCORES = dg.AssetKey(["m", "scores"])
DAILY = dg.DailyPartitionsDefinition(start_date=str(FIRST_DAY))


def days(first, last):
    return {"dagster/asset_partition_range_start": key(first), "dagster/asset_partition_range_end": key(last)}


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

    site.land_days(7)
    own = dg.Definitions([orders, counter_of_scores(site, partitions_def=DAILY)])
    result = execute(dg.Definitions.merge(own, build_definitions(site.config, {"m": ["orders"]})), partition_key=key(7))
    assert counts(result) == [200]
    assert site.column("SELECT DISTINCT partition_key FROM scores") == [key(7)]


def test_the_component_loads_from_yaml_in_a_defs_folder_and_runs(site, monkeypatch):
    package = site.folder / "shop"
    (folder := package / "defs" / "monitors").mkdir(parents=True)
    for each in (package, package / "defs"):
        (each / "__init__.py").touch()
    (package / "defs" / "own.py").write_text(
        "import dagster as dg\n"
        "@dg.asset(key=['shop', 'orders'])\ndef orders() -> None: ...\n"
        "@dg.asset(deps=[['m', 'scores']])\ndef digest() -> None: ...\n"
    )
    attributes = {"config": "../../../oddlot.yaml", "deps": {"m": ["shop/orders"]}}
    component = {"type": "oddlot.pipelines.orchestration.OddlotComponent", "attributes": attributes}
    (folder / "defs.yaml").write_text(yaml.safe_dump(component))
    (site.folder / "pyproject.toml").write_text(
        '[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "shop"\n'
    )
    monkeypatch.syspath_prepend(site.land_days(8).folder)

    definitions = dg.load_from_defs_folder(path_within_project=site.folder)
    events = execute(definitions, tags=days(0, 7)).get_asset_materialization_events()
    order = list(dict.fromkeys(event.asset_key.to_user_string() for event in events))
    assert order == ["shop/orders", "m/raw", "m/model", "m/epsilon", "m/scores", "digest"]
    assert site.value("SELECT count(*) FROM scores") == 400


def test_deps_for_a_monitor_that_does_not_exist_are_refused(site):
    with pytest.raises(OddlotError, match=r"There is no monitor 'mm'\. Did you mean `m`"):
        build_definitions(site.config, {"mm": ["orders"]})
