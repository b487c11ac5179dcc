"""One cause behind a partition's failed metrics."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import pyarrow as pa

from oddlot.detectors.core.arrays import Flags
from oddlot.detectors.explanations.conditions import Condition, select

# What must stay out of training: nothing, the rows that the conditions select, the named columns, or everything.
Spoiled = Literal["nothing", "rows", "columns", "everything"]


@dataclass(frozen=True)
class Finding:
    kind: str
    column_names: tuple[str, ...]
    segment: str | None
    severity: str
    reason: str
    # The leading metric.
    metric: str
    value: float
    expected: float
    # The positions, in the partition's table of ranges, of all failed metrics that this explains.
    failed: tuple[int, ...]
    # Rows that are wrong, missing or too many.
    row_count: int
    # All hold for the affected rows. Empty where these cannot be singled out.
    conditions: tuple[Condition, ...]
    spoiled: Spoiled
    # The ranks of a few affected rows, where some can be told though no condition selects them.
    examples: tuple[int, ...] = ()

    def mask(self, table: pa.Table) -> Flags:
        return select(self.conditions, table)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Finding":
        conditions = tuple(Condition(**_with_tuples(each)) for each in data["conditions"])
        return cls(**_with_tuples(data | {"conditions": conditions}))


def _with_tuples(data: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in data.items()}
