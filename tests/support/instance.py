"""What Dagster's own classes read back from the instance in a site's home folder, and runs launched into it."""

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.orchestration import build_definitions
from oddlot.pipelines.orchestration.instance import dagster_home
from oddlot.pipelines.planning.versions import ASSETS
from support.projects import key

VALIDATION = dg.AssetCheckKey(dg.AssetKey(["m", "raw"]), "validation")


def days(first, last):
    """The tags that the UI gives a run of a range."""
    return {"dagster/asset_partition_range_start": key(first), "dagster/asset_partition_range_end": key(last)}


def instance_of(site):
    return dg.DagsterInstance.from_config(str(dagster_home(open_project(site.config))))


def partitions_of(site):
    return build_definitions(site.config).resolve_asset_graph().get(VALIDATION.asset_key).partitions_def


def history(site, asset):
    """Oldest first."""
    with instance_of(site) as instance:
        records = instance.fetch_materializations(dg.AssetKey(["m", asset]), limit=1000, ascending=True).records
    return [record.asset_materialization for record in records]


def newest(site, asset):
    return {event.partition: event for event in history(site, asset)}


def versions(site, asset):
    return {partition: event.tags["dagster/data_version"] for partition, event in newest(site, asset).items()}


def stale(site):
    graph = build_definitions(site.config).resolve_asset_graph()
    known = [(asset, day) for asset in ASSETS for day in newest(site, asset)]
    with instance_of(site) as instance:
        resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
        return {(a, day) for a, day in known if resolver.get_status(dg.AssetKey(["m", a]), day).value != "FRESH"}


def failed(site):
    """The asset partitions that the UI shows in red."""
    partitions = partitions_of(site)
    with instance_of(site) as instance:
        keys = partitions.get_partition_keys()
        shown = {
            asset: instance.get_status_by_partition(dg.AssetKey(["m", asset]), keys, partitions) for asset in ASSETS
        }
    return {
        (asset, day) for asset in ASSETS for day, status in shown[asset].items() if status and status.value == "FAILED"
    }


def check_statuses(site, check=VALIDATION):
    """By partition, as on the check's Partitions tab; those that it calls missing are left out."""
    with instance_of(site) as instance:
        state = instance.event_log_storage.get_asset_check_state([(check, partitions_of(site))])[check]
    return {day: status.value for status, subset in state.subsets.items() for day in subset.value.get_partition_keys()}


def launch(site, first, last, assets=ASSETS):
    with instance_of(site) as instance:
        chosen = [dg.AssetKey(["m", asset]) for asset in assets]
        definitions = build_definitions(site.config)
        return dg.materialize(definitions.assets, selection=chosen, instance=instance, tags=days(first, last))


def tick(site, definitions=None):
    """The run that the schedule asks for. It does not raise if it fails."""
    definitions = definitions or build_definitions(site.config)
    with instance_of(site) as instance:
        context = dg.build_schedule_context(instance, repository_def=definitions.get_repository_def())
        (request,) = definitions.resolve_schedule_def("m_schedule").evaluate_tick(context).run_requests
        job = definitions.resolve_job_def("m_job")
        return job.execute_in_process(instance=instance, tags=request.tags, raise_on_error=False)
