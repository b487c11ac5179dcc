"""Writing the report of every monitor, from one snapshot of the warehouse."""

from functools import partial
from pathlib import Path

from filelock import FileLock

from oddlot.pipelines.config.project import Project
from oddlot.pipelines.planning.view import MonitorView, view_monitor
from oddlot.pipelines.report.cache import PartsCache, write_whole
from oddlot.pipelines.report.context import ReportContext
from oddlot.pipelines.report.page import render
from oddlot.pipelines.report.section import Allowance, Section, section
from oddlot.warehouse.engine import Connection
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.queries.report import ReportQueries, published_monitors


def write_report(project: Project, output: Path | None = None, at_hand: MonitorView | None = None) -> Path:
    """To the home folder unless `output` is given. A view at hand saves loading its monitor's ledger again."""
    if not project.ledger.path.exists():
        raise OddlotError("Nothing has been built yet; start with `oddlot run`.")
    # The snapshot is opened under the lock, so an older page can never replace a newer one.
    with FileLock(project.home / "report.lock", poll_interval=0.02):
        made = sections(project, at_hand)
        built = {each.monitor.name for each in made}
        page = render(made, [name for name in project.config.monitors if name not in built])
        if output:
            output.write_bytes(page.encode())
        else:
            write_whole(project.report_path, page)
    return output or project.report_path


def sections(project: Project, at_hand: MonitorView | None = None) -> list[Section]:
    """One for each monitor that has been built."""
    with project.connect() as connection:
        built = list(filter(published_monitors(connection).__contains__, project.config.monitors))
        return [_section(project, connection, name, Allowance.among(len(built)), at_hand) for name in built]


def _section(
    project: Project, connection: Connection, name: str, allowance: Allowance, at_hand: MonitorView | None
) -> Section:
    monitor = project.monitor(name)
    cache = PartsCache(project.home / "report-parts" / f"{name}.json", monitor.fit_digest)
    open_view = (lambda: at_hand) if at_hand and at_hand.monitor.name == name else partial(view_monitor, project, name)
    made = section(ReportContext(monitor, ReportQueries(connection, name), cache, open_view), allowance)
    cache.save()
    return made
