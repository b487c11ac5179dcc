"""A finding in the making."""

from dataclasses import dataclass, field

from oddlot.detectors.core.arrays import Flags
from oddlot.detectors.explanations.conditions import Condition
from oddlot.detectors.metrics.diagnosis.evidence import Failure
from oddlot.detectors.metrics.diagnosis.finding import Spoiled
from oddlot.detectors.metrics.profiling.profile import Segment


@dataclass
class Cause:
    lead: Failure
    failures: list[Failure]
    kind: str
    reason: str
    # Rows affected. Where there are conditions, the rows that meet them are counted instead.
    rows: float
    spoiled: Spoiled = "nothing"
    columns: list[str] = field(default_factory=list)
    segment: Segment | None = None
    conditions: tuple[Condition, ...] = ()
    # The sampled rows that are affected.
    odd: Flags | None = None

    @property
    def excess(self) -> float:
        return max(failure.excess for failure in self.failures)

    def absorb(self, other: "Cause") -> None:
        self.failures += other.failures
        if self.columns:
            self.columns += [name for name in other.columns if name not in self.columns]
