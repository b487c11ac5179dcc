"""Read source files into fragments, and record what each reading gave."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from heapq import nlargest

from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.results import IngestResult
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.steps.ingest.file_periods import files_in_series
from oddlot.pipelines.steps.ingest.fragments import column_names, ingest
from oddlot.pipelines.steps.ingest.partitioner import Partitioner
from oddlot.pipelines.steps.ingest.task import Ingested, IngestTask
from oddlot.warehouse.columns import kinds_in
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources import FileNotReady, SourceFile
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Source, SourceFragment

log = logging.getLogger(__name__)
FILES_PER_COMMIT = 500


def stamp_of(view: MonitorView, file: SourceFile) -> str:
    return f"{view.monitor.reading_digest} {file.stamp}"


def stored_columns(view: MonitorView) -> list[str]:
    layouts = dict.fromkeys(fragment.columns for fragment in view.state.fragments.values())
    return [name for described in layouts for name in kinds_in(described)]


def fragments_by_source(view: MonitorView) -> dict[str, dict[int, SourceFragment]]:
    fragments: dict[str, dict[int, SourceFragment]] = defaultdict(dict)
    for fragment in view.state.fragments.values():
        fragments[fragment.source][fragment.ordinal] = fragment
    return fragments


def ingest_step(view: MonitorView) -> partial[Ingested | OddlotError]:
    return partial(ingest, view.store, _partitioner(view))


def tasks_for(session: Session, files: Sequence[SourceFile]) -> list[IngestTask]:
    if not files:
        return []
    view, state = session.view, session.view.state
    fragments, in_series = fragments_by_source(view), files_in_series(state.sources.values())
    newest = tuple(state.partitions[o] for o in nlargest(2, (o for o, each in state.partitions.items() if each.rows)))
    forgotten = defaultdict(set)
    for record in state.forgotten.values():
        forgotten[record.source].add(record.fingerprint)
    spellings = _spellings(session, files)
    return [
        IngestTask(
            file.name,
            stamp_of(view, file),
            (file,),
            previous := state.sources.get(file.name),
            fragments[file.name],
            spellings,
            view.monitor.changes,
            in_series=file.name in in_series,
            same_content=previous is not None and previous.stamp.partition(" ")[2] == file.stamp,
            newest_partitions=newest,
            forgotten=frozenset(forgotten[file.name]),
        )
        for file in files
    ]


def read(session: Session, tasks: Sequence[IngestTask]) -> IngestResult:
    changes, result = Changes(), IngestResult()
    # A renamed or copied file brings no new rejects.
    known_rejects = {source.rejects_digest for source in session.view.state.sources.values()}
    outcomes = session.map("ingest", ingest_step(session.view), tasks)
    for number, (task, outcome) in enumerate(zip(tasks, outcomes, strict=True), 1):
        if isinstance(outcome, Ingested):
            source, known = outcome.source, task.previous_fragments
            changes.put(source, *(each for each in outcome.fragments if each != known.get(each.ordinal)))
            rejected = outcome.new_rejects if task.previous or source.rejects_digest not in known_rejects else 0
            kept = (f"{task.name} {outcome.doubt}",) if outcome.doubt else ()
            result += IngestResult(files=1, rows=source.rows, rejected=rejected, kept_in_doubt=kept)
            known_rejects.add(source.rejects_digest)
        elif isinstance(outcome, FileNotReady):
            log.warning("%s: %s", session.view.monitor.name, outcome)
        else:
            failed = replace(task.previous or Source(task.name, "", True), stamp="", error=str(outcome))
            if failed != task.previous:
                changes.put(failed)
        if number % FILES_PER_COMMIT == 0 or number == len(tasks):
            session.commit(changes)
            changes = Changes()
    return result


def _partitioner(view: MonitorView) -> Partitioner:
    return Partitioner(view.monitor.calendar, view.monitor.read_options)


def _spellings(session: Session, files: Sequence[SourceFile]) -> tuple[str, ...]:
    """The config's spelling of each column, else the stored rows', else the first file's."""
    names = stored_columns(session.view)
    if not names and len(files) > 1:
        (names,) = session.workers.map(partial(column_names, _partitioner(session.view)), files[:1])
    return tuple({name.casefold(): name for name in [*names, *session.view.monitor.read_options.named]}.values())
