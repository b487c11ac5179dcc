"""What an export covers, and where it may not write."""

from pathlib import Path

from oddlot.pipelines.config.calendar import Calendar
from oddlot.pipelines.config.dates import partitions_between
from oddlot.pipelines.config.project import Project
from oddlot.warehouse.publishing.export import Range


def partition_range(calendar: Calendar, first: str | None, last: str | None) -> Range:
    """The whole partitions from one date or key to another; either end may be open."""
    low = partitions_between(calendar, first, last or first)[0] if first else None
    high = partitions_between(calendar, last, last)[-1] if last else None
    return Range(
        first=None if low is None else calendar.key(low),
        last=None if high is None else calendar.key(high),
        start=None if low is None else calendar.start(low),
        end=None if high is None else calendar.start(high + 1),
    )


def protected_paths(project: Project) -> list[Path]:
    """The project's own storage, and each source that is a plain file or folder."""
    sources = [monitor.source for monitor in project.monitors() if isinstance(monitor.source, str)]
    others = filter(None, [project.config.storage, *sources])
    return [project.home, *(project.base / Path(path).expanduser() for path in others)]
