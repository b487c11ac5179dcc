"""A database as the source: the complete partitions whose checksum has changed are read."""

import json
import re
import time
from dataclasses import replace

from oddlot.pipelines.planning.span import last_complete
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.ingest.files import list_files, record_presence
from oddlot.pipelines.runner.ingest.reading import fragments_by_source, read, tasks_for
from oddlot.pipelines.runner.results import IngestResult
from oddlot.pipelines.runner.session import Session
from oddlot.warehouse.digest import digest
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources import Database, SourceFile
from oddlot.warehouse.sources.databases.checksums import checksums, file_stamp
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Source, SourceFragment

# By partition, its rows and the sum of their hashes.
Checksums = dict[int, tuple[int, int]]

# Stands for the rows that have no time, which come with every range.
NO_TIME = -(1 << 62)
NO_ROWS = (0, 0)
WORD = 1 << 64
# A database is named by its URL, a space, and its table or query.
DATABASE_NAME = re.compile(r"(postgres|sqlite|duckdb)[\w+]*://|\$\{\w+\} |database ")
# Above this many rows in the look-back, the sensor counts them and leaves edits in place to the schedule.
MOST_ROWS_HASHED_BY_SENSOR = 1_000_000
# Dagster cuts a tick off at 60 s, and a look takes a connection and two queries.
SENSOR_SECONDS = 20.0


def read_database(session: Session, database: Database, scope: range | None, *, force: bool) -> IngestResult:
    view = session.view
    (file,) = list_files(view)
    relation = json.dumps([database.table, database.query])
    earlier = view.state.fact("database_relation") or relation
    edited = earlier != relation or bool(_other_versions(view, file.name))
    is_whole = edited or (scope is None and not _was_read_whole(view))
    first, stop = _whole_range(view) if is_whole else _usual_range(view, scope)
    if first is not None and first >= stop:
        return IngestResult()
    written = file_stamp(database, view.project.base) or ""
    found = _checksums(view, _ranged(view, file, first, stop)) or {}
    _adopt_other_versions(session, file.name)
    held = _held(session.view, file.name, first, stop)
    found = dict.fromkeys([NO_TIME, *held], NO_ROWS) | found
    is_known = file.name in view.state.sources and not view.state.sources[file.name].error
    result, known = IngestResult(), _known(view)
    due = _changed(found, known, held, stop) if is_known and not (is_whole or force) else None
    if due is None or due:
        ranged = _ranged(view, file, due.start, due.stop) if due else _ranged(view, file, first, stop)
        (task,) = tasks_for(session, [ranged])
        task = replace(task, margin=max(view.monitor.lookback, view.monitor.calendar.length), edited=edited)
        if earlier != relation and database.query:
            task = replace(task, earlier_version=replace(ranged, database=Database(database.url, *json.loads(earlier))))
        result = read(session, [task])
    record_presence(session, {file.name})
    if not session.view.errors:
        outside = {o: each for o, each in known.items() if o >= stop or (first is not None and o < first)}
        facts = {"database_relation": relation, "database_checksums": json.dumps(sorted((outside | found).items()))}
        if is_whole or scope is None:
            facts |= {"read_whole": _identity(view), "database_file": written, "database_read_until": str(stop)}
        session.commit(Changes().put(*session.view.state.changed_facts(**facts)))
    return result


def database_news(view: MonitorView, database: Database, last_answer: str) -> tuple[str, str]:
    """For a sensor: a name for what a run would find to read, empty if nothing; and the `last_answer` for next time.

    A database in a file is not opened unless it was written since the last run and the last look: a reader locks
    DuckDB's writers out. One that is too slow to answer is left to the schedule until the next hour.
    """
    if last_answer == (too_slow := f"slow-{view.now:%Y-%m-%dT%H}"):
        return "", too_slow
    written, known = file_stamp(database, view.project.base), _known(view)
    if not _was_read_whole(view):
        return digest(_identity(view), written), ""
    first, stop = _usual_range(view, None)
    if written == view.state.fact("database_file"):
        return "" if view.state.fact("database_read_until") == str(stop) else str(stop), ""
    question = digest(written, first, stop, view.state.fact("database_checksums"))
    if written is not None and last_answer.startswith(question):
        return last_answer.removeprefix(question), last_answer
    known = {o: each for o, each in known.items() if o == NO_TIME or ((first is None or first <= o) and o < stop)}
    counts_only = sum(rows for rows, _ in known.values()) > MOST_ROWS_HASHED_BY_SENSOR
    (file,) = list_files(view)
    file, started = replace(_ranged(view, file, first, stop), time_limit=SENSOR_SECONDS), time.monotonic()
    try:
        found = _checksums(view, file, counts_only=counts_only)
    except OddlotError:
        if time.monotonic() - started < SENSOR_SECONDS:
            raise
        return "", too_slow
    expected = {o: (rows, 0 if counts_only else total) for o, (rows, total) in known.items() if rows}
    news = "" if found is None or found == expected else digest(sorted(found.items()))
    return news, "" if written is None else question + news


def _identity(view: MonitorView) -> str:
    return digest(view.monitor.reading_digest, view.monitor.start, repr(view.monitor.origin))


def _was_read_whole(view: MonitorView) -> bool:
    return view.state.fact("read_whole") == _identity(view)


def _whole_range(view: MonitorView) -> tuple[int | None, int]:
    """The first partition, if there is a limit, and the first that is not complete."""
    monitor = view.monitor
    first = monitor.calendar.between(monitor.start, monitor.start)[0] if monitor.start else None
    return first, last_complete(monitor, view.now) + 1


def _usual_range(view: MonitorView, scope: range | None) -> tuple[int | None, int]:
    """A backfill's partitions and their history, or else the look-back."""
    calendar, (first, stop) = view.monitor.calendar, _whole_range(view)
    if history := view.plan.with_history(scope):
        return history.start, min(history.stop, stop)
    if held := view.plan.within(None):
        return calendar.ordinal(calendar.start(held[-1]) - view.monitor.lookback), stop
    return first, stop


def _ranged(view: MonitorView, file: SourceFile, first: int | None, stop: int) -> SourceFile:
    start = view.monitor.calendar.start
    return replace(file, since=None if first is None else start(first), until=start(stop))


def _checksums(view: MonitorView, file: SourceFile, *, counts_only: bool = False) -> Checksums | None:
    if (quarters := checksums(file, view.monitor.read_options, counts_only=counts_only)) is None:
        return None
    found: Checksums = {}
    for quarter in quarters:
        ordinal = NO_TIME if quarter.start is None else view.monitor.calendar.ordinal(quarter.start)
        rows, total = found.get(ordinal, NO_ROWS)
        found[ordinal] = rows + quarter.rows, (total + quarter.total) % WORD
    return found


def _known(view: MonitorView) -> Checksums:
    stored = json.loads(view.state.fact("database_checksums") or "[]")
    return {ordinal: (rows, total) for ordinal, (rows, total) in stored}


def _held(view: MonitorView, name: str, first: int | None, stop: int) -> dict[int, int]:
    """The stored rows of each partition in the range."""
    fragments = fragments_by_source(view)[name]
    return {o: each.rows for o, each in fragments.items() if (first is None or first <= o) and o < stop}


def _changed(found: Checksums, known: Checksums, held: dict[int, int], stop: int) -> range:
    """From the first partition that has changed to the last."""
    changed = [ordinal for ordinal, each in found.items() if known.get(ordinal, (-1, 0)) != each]
    if not changed:
        return range(0)
    # Rows that were missing from the end, and were kept, may now have newer ones after them.
    oldest = min((o for o, (rows, _) in found.items() if rows and o != NO_TIME), default=stop)
    lacking = [ordinal for ordinal, rows in held.items() if ordinal > oldest and found[ordinal][0] < rows]
    due = [ordinal for ordinal in [*changed, *lacking] if ordinal != NO_TIME] or [max(held, default=stop - 1)]
    return range(min(due), max(due) + 1)


def _other_versions(view: MonitorView, name: str) -> list[Source]:
    return [each for each in view.state.sources.values() if each.name != name and DATABASE_NAME.match(each.name)]


def _adopt_other_versions(session: Session, name: str) -> None:
    """The rows that were read under another URL, table or query are this source's, for the next reading to settle."""
    state, others = session.view.state, _other_versions(session.view, name)
    if not others:
        return
    names = {source.name for source in others}
    # Format 1 kept each version apart, so several may hold a partition. The fullest is taken.
    owned = sorted((each for each in state.fragments.values() if each.source in {name, *names}), key=lambda f: f.rows)
    fullest = {each.ordinal: replace(each, fragment_id=f"{each.ordinal} {name}", source=name) for each in owned}
    latest = state.sources.get(name) or max(others, key=lambda source: source.present)
    changes = Changes().remove(Source, names).remove(SourceFragment, [each.fragment_id for each in owned])
    changes.put(*(replace(each, source=name) for each in state.forgotten.values() if each.source in names))
    session.commit(changes.put(replace(latest, name=name), *fullest.values()))
