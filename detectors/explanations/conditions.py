"""Tests on one column that select rows, simple enough to be said in words and in SQL."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.detectors.core.arrays import Flags
from oddlot.detectors.explanations.explanation import show_number

Operator = Literal["=", "in", "<", ">", "is missing", "matches"]
Value = str | int | float | bool


@dataclass(frozen=True)
class Condition:
    """`in` takes a tuple, and `matches` an RE2 pattern for the whole value. Missing is null, NaN or infinite.

    A value given as text is compared with the column as text, and a number with the column as a number.
    """

    column: str
    operator: Operator
    value: Value | tuple[Value, ...] | None = None

    def mask(self, table: pa.Table) -> Flags:
        """No row of a table that lacks the column has a value in it."""
        if self.column not in table.column_names:
            return np.full(len(table), self.operator == "is missing")
        flags: Flags = self._test(table[self.column]).fill_null(False).to_numpy(zero_copy_only=False)
        return flags

    def _test(self, values: pa.ChunkedArray) -> pa.ChunkedArray:
        if self.operator == "is missing":
            if pa.types.is_floating(values.type):
                return pc.invert(pc.is_finite(values.cast(pa.float64())).fill_null(False))
            return values.is_null()
        if self.operator == "matches":
            return pc.match_substring_regex(values.cast(pa.large_string()), f"^(?:{self.value})$")
        if self.operator in ("<", ">"):
            compare = pc.less if self.operator == "<" else pc.greater
            return compare(values.cast(pa.float64(), safe=False), pa.scalar(self.value).cast(pa.float64(), safe=False))
        wanted = self.value if isinstance(self.value, tuple) else (self.value,)
        if isinstance(wanted[0], float):
            return pc.is_in(pc.add(values.cast(pa.float64(), safe=False), 0.0), pa.array(wanted, pa.float64()))
        # As text, whole numbers of any size stay exact.
        texts = [str(value).lower() if isinstance(value, bool) else str(value) for value in wanted]
        return pc.is_in(values.cast(pa.large_string()), pa.array(texts, pa.large_string()))

    def __str__(self) -> str:
        if self.operator == "is missing":
            return f"{self.column} is missing"
        shown = " or ".join(map(_show, self.value if isinstance(self.value, tuple) else (self.value,)))
        verb = {"<": "is below", ">": "is above", "matches": "matches"}.get(self.operator, "is")
        return f"{self.column} {verb} {shown}"


def _show(value: Value | None) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return show_number(value) if isinstance(value, float) else str(value)


def select(conditions: Sequence[Condition], table: pa.Table) -> Flags:
    """The rows that meet every condition; none if there is no condition."""
    flags = np.full(len(table), bool(conditions))
    for condition in conditions:
        flags &= condition.mask(table)
    return flags


def plain_value(value: pa.Scalar) -> Value:
    """A value as JSON can hold it."""
    plain = value.as_py()
    return plain if isinstance(plain, str | int | float | bool) else str(value.cast(pa.string()).as_py())
