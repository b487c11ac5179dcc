"""The faults that are planted in the demo's payments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Columns = dict[str, Any]
Choose = Callable[[Columns], Any]
Plant = Callable[[Columns, Any], None]


@dataclass(frozen=True)
class Fault:
    """`rows` chooses among the day's sound rows, and `plant` spoils those."""

    name: str
    day: int
    rows: Choose
    plant: Plant


def _at(start: int | None = None, stop: int | None = None, step: int | None = None) -> Choose:
    return lambda columns: slice(start, stop, step)


def _where(column: str, value: str) -> Choose:
    return lambda columns: columns[column] == value


def _change(column: str, how: Callable[[Any], Any]) -> Plant:
    def plant(columns: Columns, rows: Any) -> None:
        columns[column][rows] = how(columns[column][rows])

    return plant


def _set(**values: object) -> Plant:
    def plant(columns: Columns, rows: Any) -> None:
        for column, value in values.items():
            columns[column][rows] = value

    return plant


def _lose(columns: Columns, rows: Any) -> None:
    columns.update({name: np.delete(values, rows) for name, values in columns.items()})


def _repeat(columns: Columns, rows: Any) -> None:
    columns.update({name: np.concatenate([values, values[rows]]) for name, values in columns.items()})


FAULTS = (
    Fault("the load stops halfway", 43, _at(650), _lose),
    Fault("card testing: a burst of tiny payments", 48, _at(60, 100), _set(amount=0.05, items=1)),
    Fault("wallets stop sending their account's age", 53, _where("method", "wallet"), _set(account_age_days=np.nan)),
    Fault("gateway slowdown", 59, _at(600, 660), _change("latency_ms", lambda values: values * 12)),
    Fault("order references change format", 63, _at(step=4), _change("order_ref", lambda values: "v2_" + values)),
    Fault("amounts sent in cents for a day", 67, _at(), _change("amount", lambda values: values * 100)),
    Fault("one country's payments are missing", 72, _where("country", "DE"), _lose),
    Fault("an unknown payment method", 78, _at(400, 412), _set(method="test_token")),
    Fault("a day is delivered twice", 83, _at(), _repeat),
    Fault("pricing fault: full baskets for the price of one item", 88, _at(800, 825), _set(amount=12.0, items=11)),
    Fault(
        "one country's amounts are in the wrong currency",
        92,
        _where("country", "GB"),
        _change("amount", lambda values: values * 4),
    ),
    Fault("one huge payment", 96, _at(700, 701), _set(amount=48_000.0)),
)
