"""Bring the stored rows in line with the source."""

import json
import logging
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from functools import partial

from oddlot.pipelines.config.loading import suggest
from oddlot.pipelines.planning.inputs import unassembled
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.results import IngestResult
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.steps.ingest.assemble import assemble
from oddlot.pipelines.steps.ingest.fragments import Ingested, IngestTask, column_names, ingest
from oddlot.pipelines.steps.ingest.partitioner import Partitioner
from oddlot.warehouse.columns import kinds_in
from oddlot.warehouse.digest import digest
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources import Database, FileNotReady, SourceFile, list_source
from oddlot.warehouse.storage import records
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Replaced, Source, SourceFragment, StoredProfile, ValueRanges

log = logging.getLogger(__name__)
FILES_PER_COMMIT = 500
PARTITIONED = (
    records.Partition,
    ValueRanges,
    StoredProfile,
    records.Validation,
    records.Check,
    records.Result,
    records.Episode,
)


def ingest_source(session: Session, scope: range | None = None, *, force: bool = False) -> IngestResult:
    """Read what changed. A file must be read to learn its partitions, so `scope` narrows only databases and `force`."""
    session.view.store.create()
    _recut_if_layout_changed(session)
    files = list_files(session.view, scope)
    if not files and not session.view.state.sources:
        raise OddlotError(
            f"No files match the source {session.view.monitor.source!r} (looked from {session.view.project.base})."
        )
    read = _read(
        session,
        [file for file in files if is_unread(session.view, file) or (force and _touches(session.view, file, scope))],
    )
    listed, changes = {file.name for file in files}, Changes()
    for source in session.view.state.sources.values():
        if source.present != (source.name in listed):
            changes.put(replace(source, present=not source.present))
    if isinstance(session.view.monitor.origin, Database) and scope is None and not session.view.errors:
        changes.put(*session.view.state.changed_facts(read_whole=_database_identity(session.view)))
    session.commit(changes)
    assembled = assemble_partitions(session)
    _refuse_unknown_columns(session.view)
    return read + assembled


def list_files(view: MonitorView, scope: range | None = None) -> list[SourceFile]:
    monitor, project = view.monitor, view.project
    since, until = _database_range(view, scope) if isinstance(monitor.origin, Database) else (None, None)
    files = list_source(
        monitor.origin,
        project.base,
        monitor.read_options,
        since=since,
        until=until,
        s3_endpoint=project.config.s3_endpoint,
        skip=project.home,
    )
    return [file for file in files if file.name != project.config_path.name]


def is_unread(view: MonitorView, file: SourceFile) -> bool:
    known = view.state.sources.get(file.name)
    return known is None or known.stamp != _stamp(view, file)


def assemble_partitions(session: Session) -> IngestResult:
    view, changes, changed, rejected = session.view, Changes(), set(), 0
    tasks = unassembled(view.monitor, view.state)
    for partition, ranges in session.map("assemble", partial(assemble, view.store), tasks):
        changes.put(partition, ValueRanges(partition.ordinal, json.dumps(ranges)))
        if (old := view.state.partitions.get(partition.ordinal)) is None or old.fingerprint != partition.fingerprint:
            changed.add(partition.ordinal)
        rejected += partition.rejected
    session.commit(changes)
    return IngestResult(rejected=rejected, changed=frozenset(changed))


def _refuse_unknown_columns(view: MonitorView) -> None:
    """A name that no file has ever had is a mistake in the config, not a fault of one partition."""
    seen = sorted(set(_stored_columns(view)))
    for setting, names in view.monitor.named_columns.items() if seen else ():
        for name in names:
            if name not in seen:
                raise OddlotError(f"`{setting}` names {name!r}, and no file has that column.{suggest(name, seen)}")


def _stored_columns(view: MonitorView) -> list[str]:
    layouts = dict.fromkeys(fragment.columns for fragment in view.state.fragments.values())
    return [name for described in layouts for name in kinds_in(described)]


def _stamp(view: MonitorView, file: SourceFile) -> str:
    return f"{view.monitor.reading_digest} {file.stamp}"


def _touches(view: MonitorView, file: SourceFile, scope: range | None) -> bool:
    return scope is None or any(ordinal in scope for ordinal in view.state.sources[file.name].covers)


def _database_identity(view: MonitorView) -> str:
    return digest(view.monitor.reading_digest, view.monitor.start, repr(view.monitor.origin))


def _database_range(view: MonitorView, scope: range | None) -> tuple[datetime | None, datetime | None]:
    """Whole partitions: a backfill's and their history, else all of them once, and then the look-back."""
    monitor, calendar = view.monitor, view.monitor.calendar
    if history := view.plan.with_history(scope):
        return calendar.start(history.start), calendar.start(history.stop)
    if view.state.fact("read_whole") == _database_identity(view) and (held := view.plan.within(None)):
        return calendar.start(calendar.ordinal(calendar.start(held[-1]) - monitor.lookback)), None
    return (calendar.start(calendar.between(monitor.start, monitor.start)[0]) if monitor.start else None), None


def _fragments_by_source(view: MonitorView) -> dict[str, dict[int, SourceFragment]]:
    fragments: dict[str, dict[int, SourceFragment]] = defaultdict(dict)
    for fragment in view.state.fragments.values():
        fragments[fragment.source][fragment.ordinal] = fragment
    return fragments


def _step(view: MonitorView) -> partial[Ingested | OddlotError]:
    return partial(ingest, view.store, _partitioner(view))


def _partitioner(view: MonitorView) -> Partitioner:
    return Partitioner(view.monitor.calendar, view.monitor.read_options)


def _spellings(session: Session, files: list[SourceFile]) -> tuple[str, ...]:
    """The config's spelling of each column, else the stored rows', else the first file's."""
    names = _stored_columns(session.view)
    if not names and len(files) > 1:
        (names,) = session.workers.map(partial(column_names, _partitioner(session.view)), files[:1])
    return tuple({name.casefold(): name for name in [*names, *session.view.monitor.read_options.named]}.values())


def _read(session: Session, files: list[SourceFile]) -> IngestResult:
    fragments, known, changes = _fragments_by_source(session.view), session.view.state.sources, Changes()
    spellings, read = _spellings(session, files), IngestResult()
    tasks = [
        IngestTask(f.name, _stamp(session.view, f), (f,), known.get(f.name), fragments[f.name], spellings)
        for f in files
    ]
    for number, (task, outcome) in enumerate(
        zip(tasks, session.map("ingest", _step(session.view), tasks), strict=True), 1
    ):
        if isinstance(outcome, Ingested):
            _accept(session.view, task, outcome, changes)
            read += IngestResult(files=1, rows=outcome.source.rows, rejected=outcome.source.rejected)
        elif isinstance(outcome, FileNotReady):
            log.warning("%s: %s", session.view.monitor.name, outcome)
        else:
            failed = replace(task.previous or Source(task.name, "", True), stamp="", error=str(outcome))
            if failed != task.previous:
                changes.put(failed)
        if number % FILES_PER_COMMIT == 0 or number == len(tasks):
            session.commit(changes)
            changes = Changes()
    return read


def _accept(view: MonitorView, task: IngestTask, ingested: Ingested, changes: Changes) -> None:
    source, fragments = ingested.source, ingested.fragments
    held_one = task.previous.covers if task.previous and len(task.previous.covers) == 1 else []
    if not (source.rows or source.rejected or isinstance(view.monitor.origin, Database)):
        fragments = [
            replace(task.previous_fragments[ordinal], file=None, rows=0, fingerprint="") for ordinal in held_one
        ]
    changes.put(source)
    for fragment in fragments:
        old = task.previous_fragments.get(fragment.ordinal)
        if old != fragment:
            changes.put(fragment)
        if old and old.file and old.fingerprint != fragment.fingerprint:
            changes.put(Replaced(old.file, old.source, old.columns, view.now))


def _recut_if_layout_changed(session: Session) -> None:
    """New partitions, keys or times are cut from the stored rows, as their source may be long gone."""
    state = session.view.state
    changes = Changes().put(*state.changed_facts(layout=session.view.monitor.layout_digest))
    if not changes.kinds:
        return
    stored = _fragments_by_source(session.view)
    tasks = [IngestTask(name, "", _as_source_files(session.view, fragments)) for name, fragments in stored.items()]
    for task, outcome in zip(tasks, session.map("recut", _step(session.view), tasks), strict=True):
        if isinstance(outcome, OddlotError) or outcome.source.rejected:
            cause = outcome if isinstance(outcome, OddlotError) else f"{outcome.source.rejected:,} rows would be lost"
            raise OddlotError(
                f"The stored rows of {task.name} do not fit the new `time`, `key` or `label`: {cause}. "
                "Nothing was changed; restore the setting, or give the monitor a new name."
            )
        changes.put(
            replace(state.sources[task.name], covers=outcome.source.covers, first_time=None), *outcome.fragments
        )
    changes.remove(SourceFragment, state.fragments)
    for kind in (*PARTITIONED, records.Status, records.Reported):
        changes.remove(kind, {*state.partitions, *state.statuses})
    session.commit(changes)


def _as_source_files(view: MonitorView, fragments: dict[int, SourceFragment]) -> tuple[SourceFile, ...]:
    urls = [view.store.url(fragment.file) for _, fragment in sorted(fragments.items()) if fragment.file]
    find = partial(list_source, base=view.project.base, options=view.monitor.read_options)
    return tuple(find(url, s3_endpoint=view.project.config.s3_endpoint)[0] for url in urls)
