"""What oddlot relies on beyond Dagster's public API.

`check_target` is held by the check's statuses in test_events.py, and `backfill_windows` by test_daemon.py.
"""

import re
from pathlib import Path

import dagster as dg
import sqlalchemy
import yaml

from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.orchestration import internals
from oddlot.pipelines.orchestration.in_process import open_instance
from oddlot.pipelines.orchestration.instance import dagster_home
from support.instance import history, instance_of


def test_no_other_file_imports_from_inside_dagster():
    sources = Path(internals.__file__).parents[1].rglob("*.py")
    assert [path.name for path in sources if re.search(r"\bdagster\._", path.read_text())] == ["internals.py"]


def test_the_kept_open_log_stores_events_without_connecting_and_the_stock_class_reads_them(site):
    connections = []

    def count(*_):
        connections.append(1)

    with open_instance(open_project(site.config)) as instance:
        event = dg.AssetMaterialization(["m", "raw"])
        instance.report_runless_asset_event(event)
        sqlalchemy.event.listen(sqlalchemy.Engine, "connect", count)
        try:
            instance.report_runless_asset_event(event)
            assert not connections
            assert len(history(site, "raw")) == 2
            assert connections
        finally:
            sqlalchemy.event.remove(sqlalchemy.Engine, "connect", count)


def test_only_a_storage_setting_takes_the_place_of_the_kept_open_log(site):
    project = open_project(site.config)
    settings = dagster_home(project) / "dagster.yaml"
    settings.write_text(settings.read_text() + "# storage: as it comes\n")
    with open_instance(project) as instance:
        assert isinstance(instance.event_log_storage, internals.KeptOpenEventLog)
    elsewhere = {"storage": {"sqlite": {"base_dir": str(site.folder / "elsewhere")}}}
    settings.write_text(settings.read_text() + yaml.safe_dump(elsewhere))
    site.land_days(1).run()
    assert len(history(site, "raw")) == 1


def test_a_held_log_keeps_its_write_ahead_file_between_events(site):
    is_kept = []

    @dg.asset
    def probe(context: dg.AssetExecutionContext) -> None:
        def log_and_look():
            context.log_event(dg.AssetObservation("probe"))
            is_kept.append(Path(context.instance.event_log_storage.path_for_shard("index") + "-wal").exists())

        log_and_look()
        with internals.log_held_open(context):
            log_and_look()

    with instance_of(site) as instance:
        dg.materialize([probe], instance=instance)
    assert is_kept == [False, True]


def test_a_step_sees_what_the_run_selects_and_whether_others_wait():
    seen, own = [], [dg.AssetKey("first"), dg.AssetKey("second")]

    @dg.asset
    def first(context: dg.AssetExecutionContext) -> None:
        contents = internals.run_contents(context, own)
        seen.append((sorted(key.path[0] for key in contents.assets), contents.is_waited_for))

    second = dg.asset(name="second", deps=["first"])(lambda: None)
    theirs = dg.asset(name="theirs", deps=["second"])(lambda: None)
    for selection in (["first"], ["first", "second"], None):
        dg.materialize([first, second, theirs], selection=selection)
    assert seen == [(["first"], False), (["first", "second"], False), (["first", "second", "theirs"], True)]
