"""What a failed validation keeps out of training."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, astuple, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.detectors.explanations.conditions import Condition, select

Conditions = tuple[Condition, ...]


@dataclass(frozen=True)
class Spoiled:
    """Some `rows`, each set selected by its conditions; some `columns`; or `everything`."""

    rows: tuple[Conditions, ...] = ()
    columns: tuple[str, ...] = ()
    everything: bool = False

    def __bool__(self) -> bool:
        return any(astuple(self))

    @property
    def tested_columns(self) -> list[str]:
        return [condition.column for conditions in self.rows for condition in conditions]

    def mask(self, table: pa.Table) -> NDArray[np.bool_]:
        flags = np.zeros(len(table), bool)
        for conditions in self.rows:
            flags |= select(conditions, table)
        return flags

    def dump(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def load(cls, text: str) -> "Spoiled":
        fields = json.loads(text)
        return cls(tuple(map(as_conditions, fields["rows"])), tuple(fields["columns"]), fields["everything"])


def dump_conditions(conditions: Iterable[Condition]) -> str:
    return json.dumps([asdict(condition) for condition in conditions])


def as_conditions(plain: Sequence[dict[str, Any]]) -> Conditions:
    """From JSON, which has lists where a condition has tuples."""
    return tuple(
        Condition(each["column"], each["operator"], tuple(each["value"]) if each["operator"] == "in" else each["value"])
        for each in plain
    )
