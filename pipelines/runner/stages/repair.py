"""Notice stored files that are missing or damaged, and rebuild them from the source or from upstream results.

Dropping the record that names a file makes the plan build it again. Rows can only come from their source, so each
dropped fragment is noted until the source has been asked, and for good if it no longer has them.
"""

import json
import logging
from collections.abc import Callable, Collection, Iterable, Set
from dataclasses import asdict, replace
from typing import TypeVar

import duckdb

from oddlot.pipelines.runner.ingest.assembly import assemble_partitions
from oddlot.pipelines.runner.ingest.relabel import carry_labels
from oddlot.pipelines.runner.results import IngestResult
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.runner.stages.ingest import ingest_source
from oddlot.warehouse.errors import DamagedFile
from oddlot.warehouse.sources import Database
from oddlot.warehouse.storage import records
from oddlot.warehouse.storage.garbage_collection import referenced_files
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Fact, Record, Result, Source, SourceFragment, StoredModel

R = TypeVar("R")

# The facts that list dropped fragments: those whose source is yet to be asked, and those that it could not give.
DROPPED, LOST = "dropped fragments", "lost fragments"
SHOWN = 5
log = logging.getLogger(__name__)


def ingest_and_repair(session: Session, scope: range | None = None, *, force: bool = False) -> IngestResult:
    """Read the source, having noticed any missing file. `force` checks the content of every file too."""
    view = session.view
    view.store.create()
    # A new layout is cut from the stored rows, which are then read as a source is.
    if force or view.state.fact("layout") not in (None, view.monitor.layout_digest):
        _drop(session, _damaged(session))
    else:
        _drop(session, _referenced(session) - view.store.names().keys())
    _take_back_restored(session)
    before = session.view.state.partitions
    ingested = with_repairs(session, lambda: ingest_source(session, scope, force=force))
    ingested = _read_dropped(session) + ingested
    if carry_labels(session, before):
        assemble_partitions(session)
    return ingested


def with_repairs(session: Session, work: Callable[[], R]) -> R:
    """If the work meets a damaged file, all files are checked and mended, and it is done again."""
    try:
        return work()
    except (DamagedFile, duckdb.Error):
        if not (damaged := _damaged(session)):
            raise
    _drop(session, damaged)
    _read_dropped(session)
    assemble_partitions(session)
    return work()


def _referenced(session: Session) -> set[str]:
    with session.view.project.ledger.open() as connection:
        # A dry run's own files have absolute names.
        return {name for name in referenced_files(connection, session.view.monitor.name) if not name.startswith("/")}


def _damaged(session: Session) -> set[str]:
    store, names = session.view.store, _referenced(session)
    present = sorted(names & store.names().keys())
    intact = session.map("check", store.is_intact, present)
    return names - {name for name, is_intact in zip(present, intact, strict=True) if is_intact}


def _drop(session: Session, damaged: Set[str]) -> None:
    if not damaged:
        return
    view, changes = session.view, Changes()
    log.warning("%s: Stored files that are missing or damaged: %s.", view.monitor.name, _listed(sorted(damaged)))
    hit = {
        kind: [each for each in view.project.ledger.fetch(view.monitor.name, kind) if _files(each) & damaged]
        for kind in Record.__subclasses__()
        if kind.file_fields
    }
    for kind, found in hit.items():
        if kind not in (Source, SourceFragment, records.Forgotten):
            changes.remove(kind, [record.identity for record in found])
    models = changes.removed.get(StoredModel, ())
    changes.remove(Result, [ordinal for ordinal, result in view.state.results.items() if result.model_id in models])
    # What the user took out stays out, though it can no longer be put back.
    changes.put(*(replace(each, file=None) for each in view.state.forgotten.values() if each.file in damaged))
    fragments = [each for each in view.state.fragments.values() if each.file in damaged]
    changes.put(*(replace(each, file=None, rows=0, fingerprint="") for each in fragments))
    changes.put(*_sources_to_read(session, fragments, damaged))
    session.commit(changes.put(_note(DROPPED, [*_noted(session, DROPPED), *fragments])))
    for what, names in _beyond_repair(session, hit).items():
        if names:
            log.warning("%s: Lost, as they cannot be rebuilt: %s %s.", view.monitor.name, what, _listed(names))


def _files(record: Record) -> set[str]:
    return {getattr(record, field) for field in record.file_fields}


def _sources_to_read(session: Session, dropped: Collection[SourceFragment], damaged: Set[str]) -> list[Source]:
    """Any source of a partition may hold a copy of its rows."""
    ordinals, sources = {fragment.ordinal for fragment in dropped}, {}
    for source in session.view.state.sources.values():
        if source.rejects_file in damaged:
            sources[source.name] = replace(source, stamp="", rejects_file=None)
        elif not ordinals.isdisjoint(source.covers):
            sources[source.name] = replace(source, stamp="")
    for fragment in dropped:
        source = sources.get(fragment.source, session.view.state.sources[fragment.source])
        # Storing more rows than it last gave is how a source is known to move forward.
        sources[source.name] = replace(source, stamp="", rows=max(0, source.rows - fragment.rows))
    return list(sources.values())


def _beyond_repair(session: Session, hit: dict[type[Record], list[Record]]) -> dict[str, list[str]]:
    gone = {name for name, source in session.view.state.sources.items() if not source.present}
    return {
        "the replaced rows in": sorted(each.identity for each in hit[records.Replaced]),
        "the rejected lines of": sorted(each.identity for each in hit[Source] if each.identity in gone),
    }


def _read_dropped(session: Session) -> IngestResult:
    """Ask the source for the dropped fragments' partitions, and say what it could not give."""
    if not (dropped := _noted(session, DROPPED)):
        return IngestResult()
    ordinals = [fragment.ordinal for fragment in dropped]
    # A database has no stamp to clear; its checksums would show nothing new.
    force = isinstance(session.view.monitor.origin, Database)
    ingested = ingest_source(session, range(min(ordinals), max(ordinals) + 1), force=force)
    lost = [fragment for fragment in dropped if _rows_short(session, fragment)]
    session.commit(Changes().put(_note(DROPPED, []), _note(LOST, [*_noted(session, LOST), *lost])))
    if lost:
        what = [f"{_rows_short(session, each):,} of {each.partition_key} from {each.source}" for each in lost]
        log.warning(
            "%s: Rows that are lost, as the source no longer has them: %s. "
            "To have them back, restore %s to %s from a backup, and run again.",
            session.view.monitor.name,
            _listed(what),
            _listed([fragment.file or "" for fragment in lost]),
            session.view.store.root,
        )
    return ingested


def _rows_short(session: Session, dropped: SourceFragment) -> int:
    state = session.view.state
    now = state.fragments.get(dropped.fragment_id)
    return max(0, dropped.rows - (now.rows if now else 0))


def _take_back_restored(session: Session) -> None:
    lost, state = _noted(session, LOST), session.view.state
    if back := [
        each for each in lost if each.fragment_id in state.fragments and session.view.store.is_intact(each.file or "")
    ]:
        sources = {each.source: replace(state.sources[each.source], stamp="") for each in back}
        still_lost = _note(LOST, [each for each in lost if each not in back])
        session.commit(Changes().put(*back, *sources.values(), still_lost))


def _noted(session: Session, fact: str) -> list[SourceFragment]:
    return [SourceFragment(**fields) for fields in json.loads(session.view.state.fact(fact) or "[]")]


def _note(fact: str, fragments: Iterable[SourceFragment]) -> Fact:
    return Fact(fact, json.dumps([asdict(fragment) for fragment in fragments]))


def _listed(names: list[str]) -> str:
    return ", ".join(names[:SHOWN]) + (f" and {len(names) - SHOWN:,} more" if len(names) > SHOWN else "")
