"""What each stage, and a whole run, did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class IngestResult:
    """`changed` holds the partitions whose rows differ from before."""

    files: int = 0
    rows: int = 0
    rejected: int = 0
    changed: frozenset[int] = frozenset()

    def __add__(self, other: "IngestResult") -> "IngestResult":
        return IngestResult(
            self.files + other.files,
            self.rows + other.rows,
            self.rejected + other.rejected,
            self.changed | other.changed,
        )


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
    ingested: IngestResult
    validated: Sequence[int]
    fits: ModelsResult
    models: ModelsResult
    scores: ScoreResult

    @property
    def failures(self) -> Mapping[str, str]:
        """Why a fit or a model could not be made, by its id."""
        return {**self.fits.failures, **self.models.failures}
