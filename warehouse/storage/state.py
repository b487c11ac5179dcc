"""One monitor's small records, held in memory for planning and kept in step with the ledger."""

from typing import Any

from oddlot.warehouse.storage.ledger import Changes, Ledger, select
from oddlot.warehouse.storage.records import (
    Fact,
    Label,
    Partition,
    Record,
    Reported,
    Result,
    Source,
    SourceFragment,
    Status,
    StoredFit,
    StoredModel,
    StoredSummary,
    Validation,
)

HELD = (
    Fact,
    Source,
    SourceFragment,
    Partition,
    Validation,
    StoredSummary,
    StoredFit,
    StoredModel,
    Result,
    Label,
    Status,
    Reported,
)


class State:
    def __init__(self, ledger: Ledger, monitor: str) -> None:
        self.ledger, self.monitor = ledger, monitor
        with ledger.open() as connection:
            self._held: dict[type[Record], dict[Any, Any]] = {
                kind: {record.identity: record for record in select(connection, monitor, kind)} for kind in HELD
            }
        self.sources: dict[str, Source] = self._held[Source]
        self.fragments: dict[str, SourceFragment] = self._held[SourceFragment]
        self.partitions: dict[int, Partition] = self._held[Partition]
        self.validations: dict[int, Validation] = self._held[Validation]
        self.summaries: dict[str, StoredSummary] = self._held[StoredSummary]
        self.fits: dict[str, StoredFit] = self._held[StoredFit]
        self.models: dict[str, StoredModel] = self._held[StoredModel]
        self.results: dict[int, Result] = self._held[Result]
        self.labels: dict[str, Label] = self._held[Label]
        self.statuses: dict[int, Status] = self._held[Status]
        self.reported: dict[int, Reported] = self._held[Reported]

    def fact(self, name: str) -> str | None:
        fact = self._held[Fact].get(name)
        return fact.value if fact else None

    def changed_facts(self, **values: str) -> list[Fact]:
        return [Fact(name, value) for name, value in values.items() if self.fact(name) != value]

    def commit(self, changes: Changes) -> None:
        self.ledger.commit(self.monitor, changes)
        for kind in changes.kinds.intersection(HELD):
            held = self._held[kind]
            for key in changes.removed.get(kind, ()):
                held.pop(key, None)
            held.update((record.identity, record) for record in changes.written.get(kind, ()))
