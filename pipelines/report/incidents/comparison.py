"""An incident's rows beside normal ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.detectors.explanations.conditions import Condition
from oddlot.detectors.explanations.explanation import show_number
from oddlot.detectors.explanations.shared_values import shared_values
from oddlot.detectors.metrics.wording import percent
from oddlot.pipelines.inspection.explain import shorten

MOST_COLUMNS = 6
MOST_VALUES = 2


@dataclass(frozen=True)
class SharedValue:
    """The shares of the incident's rows, and of normal rows, that meet a condition."""

    condition: str
    theirs: float
    normal: float


@dataclass(frozen=True)
class ColumnContrast:
    column: str
    theirs: str
    normal: str


@dataclass(frozen=True)
class Comparison:
    """`against` says which rows stand for the normal ones."""

    against: str
    shared: list[SharedValue]
    columns: list[ColumnContrast]


def compare(theirs: pa.Table, normal: pa.Table, named: Sequence[str], against: str) -> Comparison:
    """The tables have the same columns, and `named` are those that the incident names.

    That the rows are odd in those is known, so what they share is sought in the others.
    """
    both = pa.concat_tables([theirs, normal])
    conditions = shared_values(both, np.arange(len(both)) < len(theirs), ignored=named)
    shared = [
        SharedValue(shorten(str(each)), float(each.mask(theirs).mean()), float(each.mask(normal).mean()))
        for each in conditions
    ]
    names = [
        name for name in dict.fromkeys([*named, *(each.column for each in conditions)]) if name in both.column_names
    ]
    columns = [
        ColumnContrast(shorten(name), _describe(theirs, name), _describe(normal, name)) for name in names[:MOST_COLUMNS]
    ]
    return Comparison(against, shared, columns)


def _describe(rows: pa.Table, name: str) -> str:
    missing = Condition(name, "is missing").mask(rows)
    values, type_ = rows[name].filter(~missing), rows[name].type
    parts = [f"{percent(missing.mean())} missing"] if missing.any() else []
    if len(values) and (pa.types.is_integer(type_) or pa.types.is_floating(type_) or pa.types.is_decimal(type_)):
        numbers = values.cast(pa.float64(), safe=False).to_numpy()
        low, median, high = map(show_number, np.quantile(numbers, [0.05, 0.5, 0.95], method="nearest").tolist())
        parts.append(median if low == high else f"median {median}, mostly {low} to {high}")
    elif len(values) and not pa.types.is_nested(type_):
        counts = sorted((-each["counts"], str(each["values"])) for each in pc.value_counts(values).to_pylist())
        if -counts[0][0] == 1 < len(values):
            parts.append(f"all different, such as {shorten(counts[0][1])}")
        else:
            parts += [f"{percent(-count / len(rows))} {shorten(value)}" for count, value in counts[:MOST_VALUES]]
    return ", ".join(parts)
