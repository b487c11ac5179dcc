"""One monitor's small records, held in memory for planning."""

from collections.abc import Mapping
from typing import Any, Self

from oddlot.warehouse.storage import records
from oddlot.warehouse.storage.ledger import Changes, Ledger, select

Held = Mapping[type[records.Record], Mapping[Any, Any]]
HELD = (
    records.Fact,
    records.Source,
    records.SourceFragment,
    records.Forgotten,
    records.Replaced,
    records.Partition,
    records.Validation,
    records.StoredSummary,
    records.StoredFit,
    records.StoredModel,
    records.Result,
    records.Assessment,
    records.Incident,
    records.StatusChange,
    records.TrainingRule,
    records.Label,
    records.Status,
    records.Reported,
)


class State:
    """The ledger at one moment. It never changes: `after` gives the state that a commit leads to."""

    def __init__(self, ledger: Ledger, monitor: str, held: Held) -> None:
        self.ledger, self.monitor, self._held = ledger, monitor, held
        self.sources: Mapping[str, records.Source] = held[records.Source]
        self.fragments: Mapping[str, records.SourceFragment] = held[records.SourceFragment]
        self.forgotten: Mapping[str, records.Forgotten] = held[records.Forgotten]
        self.replaced: Mapping[str, records.Replaced] = held[records.Replaced]
        self.partitions: Mapping[int, records.Partition] = held[records.Partition]
        self.validations: Mapping[int, records.Validation] = held[records.Validation]
        self.summaries: Mapping[str, records.StoredSummary] = held[records.StoredSummary]
        self.fits: Mapping[str, records.StoredFit] = held[records.StoredFit]
        self.models: Mapping[str, records.StoredModel] = held[records.StoredModel]
        self.results: Mapping[int, records.Result] = held[records.Result]
        self.assessments: Mapping[int, records.Assessment] = held[records.Assessment]
        self.incidents: Mapping[str, records.Incident] = held[records.Incident]
        self.status_changes: Mapping[str, records.StatusChange] = held[records.StatusChange]
        self.training_rules: Mapping[str, records.TrainingRule] = held[records.TrainingRule]
        self.labels: Mapping[str, records.Label] = held[records.Label]
        self.statuses: Mapping[int, records.Status] = held[records.Status]
        self.reported: Mapping[int, records.Reported] = held[records.Reported]

    @classmethod
    def load(cls, ledger: Ledger, monitor: str) -> Self:
        with ledger.open() as connection:
            held: Held = {kind: {each.identity: each for each in select(connection, monitor, kind)} for kind in HELD}
        return cls(ledger, monitor, held)

    def after(self, changes: Changes) -> Self:
        held = dict(self._held)
        for kind in changes.kinds.intersection(HELD):
            removed = changes.removed.get(kind, ())
            kept = {key: record for key, record in held[kind].items() if key not in removed}
            held[kind] = kept | {record.identity: record for record in changes.written.get(kind, ())}
        return type(self)(self.ledger, self.monitor, held)

    def fact(self, name: str) -> str | None:
        fact = self._held[records.Fact].get(name)
        return fact.value if fact else None

    def changed_facts(self, **values: str) -> list[records.Fact]:
        return [records.Fact(name, value) for name, value in values.items() if self.fact(name) != value]
