"""What in a monitor needs a person: its active incidents, and the partitions and files that are held up."""

from collections.abc import Iterator

from oddlot.pipelines.planning.view import MonitorView
from oddlot.warehouse.storage.records import ACTIVE, SEVERITIES, Incident

NAMED_FILES = 3
# The statuses that a person or a run has to mend, most urgent first.
HELD_UP = ("late", "blocked", "stale", "pending")


def active_incidents(view: MonitorView) -> list[Incident]:
    """The most severe first, and of those the newest."""
    active = (incident for incident in view.state.incidents.values() if incident.status in ACTIVE)
    return sorted(active, key=lambda each: (SEVERITIES.index(each.severity), each.ended_at), reverse=True)


def hold_ups(view: MonitorView) -> Iterator[str]:
    """A sentence for the unreadable files, and one for each status that is held up."""
    state = view.state
    if files := sorted(name for name, source in state.sources.items() if source.error and source.present):
        more = f" and {len(files) - NAMED_FILES:,} more" if len(files) > NAMED_FILES else ""
        yield f"Unreadable: {', '.join(files[:NAMED_FILES])}{more}."
    ordered = [state.statuses[ordinal] for ordinal in sorted(state.statuses)]
    for name in HELD_UP:
        if held := [status for status in ordered if status.status == name]:
            first, last = held[0].partition_key, held[-1].partition_key
            which = first if len(held) == 1 else f"{len(held):,} partitions from {first} to {last}"
            newest = "" if len({status.detail for status in held}) == 1 else "in the newest, "
            advice = " `oddlot run` catches up." if name in ("stale", "pending") else ""
            yield f"{name.capitalize()}: {which} ({newest}{held[-1].detail.rstrip('.')}).{advice}"
