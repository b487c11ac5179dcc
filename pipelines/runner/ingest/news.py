"""The sensor's question: has the source anything that a run would read?"""

from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.ingest.database import database_news
from oddlot.pipelines.runner.ingest.files import is_unread, list_files
from oddlot.warehouse.digest import digest
from oddlot.warehouse.sources import Database
from oddlot.warehouse.sources.files.access import just_modified


def source_news(view: MonitorView, last_answer: str = "") -> tuple[str, str]:
    """A name for the source's state, empty if all of it has been read; and the `last_answer` for the next look."""
    if isinstance(origin := view.monitor.origin, Database):
        return database_news(view, origin, last_answer)
    files = list_files(view)
    if not (unread := [file for file in files if is_unread(view, file)]):
        return "", ""
    # A file that looked half written is tried once more when it has settled.
    return digest([(file.name, file.stamp) for file in files], any(map(just_modified, unread))), ""
