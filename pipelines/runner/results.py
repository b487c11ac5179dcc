"""What each stage, and a whole run, did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from oddlot.warehouse.storage.records import Incident


@dataclass(frozen=True)
class IngestResult:
    """`files` and `rows` are what was read. The other counts are of news, which no later run reports again."""

    files: int = 0
    rows: int = 0
    added: int = 0
    # Rows that kept their key, or gained a column, and are otherwise new.
    edited: int = 0
    # Rows that left `raw` for `replaced`, the earlier versions of edited rows among them.
    replaced: int = 0
    rejected: int = 0
    copies: int = 0
    # The partitions whose rows differ from before.
    changed: frozenset[int] = frozenset()
    # A sentence for each source whose missing rows were kept.
    kept_in_doubt: tuple[str, ...] = ()
    # Equal rows of different files that count as separate events.
    equal_across_files: int = 0
    # Files that are gone and still count, though one that exists tells of the same time.
    gone_and_overlapped: frozenset[str] = frozenset()

    def __add__(self, other: "IngestResult") -> "IngestResult":
        pairs = {name: (mine, getattr(other, name)) for name, mine in vars(self).items()}
        return IngestResult(**{name: a | b if isinstance(a, frozenset) else a + b for name, (a, b) in pairs.items()})


@dataclass(frozen=True)
class ModelsResult:
    """How many fits or models were made, and by id why each of the others could not be."""

    made: int = 0
    failures: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ScoreResult:
    scored: Sequence[int] = ()
    blocked: Sequence[int] = ()
    verdict_changes: int = 0


@dataclass(frozen=True)
class RunResult:
    """`incidents` are those in the partitions that it scored, or in which it found something new."""

    ingested: IngestResult
    validated: Sequence[int]
    fits: ModelsResult
    models: ModelsResult
    scores: ScoreResult
    incidents: Sequence[Incident] = ()

    @property
    def failures(self) -> Mapping[str, str]:
        """Why a fit or a model could not be made, by its id."""
        return {**self.fits.failures, **self.models.failures}
