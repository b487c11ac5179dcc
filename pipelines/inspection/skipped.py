"""The files that a monitor's source matches, but that are not taken for data."""

from pathlib import PurePath

from oddlot.pipelines.planning.view import MonitorView
from oddlot.warehouse.sources import list_source

SHOWN = 20


def skipped_files(view: MonitorView) -> list[str]:
    """The first of them, and a count of the rest. Hidden files, which are seldom a surprise, come last."""
    monitor, project, names = view.monitor, view.project, list[str]()
    if isinstance(monitor.origin, str):
        endpoint = project.config.s3_endpoint
        list_source(
            monitor.origin,
            project.base,
            monitor.read_options,
            s3_endpoint=endpoint,
            skip=project.home,
            passed_over=names,
        )
    names = [name for name in names if name != project.config_path.name]
    names.sort(key=lambda name: (PurePath(name).name.startswith((".", "_SUCCESS")), name))
    return names if len(names) <= SHOWN else [*names[:SHOWN], f"and {len(names) - SHOWN:,} more"]
