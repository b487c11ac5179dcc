"""Writing the report as one file."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from oddlot.pipelines.config.project import Project
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.report import parts
from oddlot.pipelines.report.cache import write_whole
from oddlot.pipelines.report.page import render, render_page
from oddlot.pipelines.report.snapshot import Snapshot, open_snapshot
from oddlot.pipelines.report.summary import Summary
from oddlot.warehouse.errors import OddlotError

# Once the worst monitors have filled this, the others have only their line and their incidents.
MOST_CHARACTERS = 8_000_000


def write_report(
    project: Project, output: Path | None = None, at_hand: MonitorView | None = None, first: str | None = None
) -> Path:
    """To the home folder unless `output` is given. A view at hand saves loading its monitor's ledger again.

    The monitor named `first` is given in full, however many are worse.
    """
    if not project.ledger.path.exists():
        raise OddlotError("Nothing has been built yet; start with `oddlot run`.")
    # The snapshot is opened under the lock, so an older page can never replace a newer one.
    with FileLock(project.home / "report.lock", poll_interval=0.02):
        with open_snapshot(project, at_hand) as snapshot:
            summaries = snapshot.summaries()
            overview = render("parts", parts={"overview": parts.overview_part(summaries, snapshot.unbuilt)})
            in_order = sorted(summaries, key=lambda summary: summary["name"] != first)
            page = render_page([overview, *_monitors_that_fit(snapshot, in_order)])
        if output:
            output.write_bytes(page.encode())
        else:
            write_whole(project.report_path, page)
    return output or project.report_path


def _monitors_that_fit(snapshot: Snapshot, summaries: Sequence[Summary]) -> Iterator[str]:
    room = MOST_CHARACTERS
    for summary in summaries:
        if room > 0:
            html = _remembered(snapshot, summary)
            room -= len(html)
            yield html


def _remembered(snapshot: Snapshot, summary: Summary) -> str:
    """A run changes one monitor, so the others' parts are those of the last refresh."""
    name = summary["name"]
    path, heading = snapshot.cache_path(name, "html"), f"<!-- {snapshot.stamp(name)} -->"
    with suppress(FileNotFoundError, ValueError):
        if (kept := path.read_bytes().decode()).startswith(heading) and kept.endswith(heading):
            return kept
    html = render("parts", parts=_monitor_parts(snapshot, summary))
    cache = snapshot.context(name).cache
    cache.save()
    # What one refresh could not afford, the next makes.
    if cache.is_complete:
        write_whole(path, heading + html + heading)
    return html


def _monitor_parts(snapshot: Snapshot, summary: Summary) -> dict[str, str]:
    name, allowance = summary["name"], snapshot.allowance
    context = snapshot.context(name)
    incidents = parts.incident_parts(context, context.queries.incidents(allowance.explained))
    return {
        f"state/{name}": parts.state_part(context, summary, allowance),
        f"metrics/{name}": parts.metrics_part(context, allowance),
        f"scores/{name}": parts.scores_part(context, allowance),
    } | {f"incident/{incident_id}": html for incident_id, html in incidents.items()}
