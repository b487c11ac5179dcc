"""What an export covers, and where it may not write."""

from pathlib import Path

from oddlot.pipelines.calendar import Calendar
from oddlot.pipelines.project import Project
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.export import Range


def partition_range(calendar: Calendar, first: str | None, last: str | None) -> Range:
    """The whole partitions from one date or key to another; either end may be open."""
    low = _partitions(calendar, first)[0] if first else None
    high = _partitions(calendar, last)[-1] if last else None
    if low is not None and high is not None and low > high:
        raise OddlotError(f"--from {first} is after --to {last}.")
    return Range(
        first=None if low is None else calendar.key(low),
        last=None if high is None else calendar.key(high),
        start=None if low is None else calendar.start(low),
        end=None if high is None else calendar.start(high + 1),
    )


def _partitions(calendar: Calendar, text: str) -> range:
    try:
        return calendar.between(text, text)
    except (ValueError, OverflowError):
        raise OddlotError(f"{text!r} is not a date; write it like 2024-01-31 or 2024-01-31 09:00.") from None


def protected_paths(project: Project) -> list[Path]:
    """The project's own storage, and each source that is a plain file or folder."""
    sources = [monitor.source for monitor in project.monitors() if isinstance(monitor.source, str)]
    others = filter(None, [project.config.storage, *sources])
    return [project.home, *(project.base / Path(path).expanduser() for path in others)]
