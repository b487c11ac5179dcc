"""Made-up payments: skewed amounts, a daily and weekly rhythm, some confirmed fraud, and planted incidents."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

Columns = dict[str, Any]

DAYS = 98
ROWS_A_DAY = 1500
METHODS = {"card": 0.62, "wallet": 0.25, "bank_transfer": 0.1, "gift_card": 0.03}
BUSYNESS_BY_HOUR = 1.2 + np.sin((np.arange(24) - 9) * np.pi / 12)
# Chargebacks confirm fraud only after this many days.
LABEL_LAG = 3


@dataclass(frozen=True)
class Incident:
    name: str
    day: int
    rows: slice
    plant: Callable[[Columns, slice], None]


def _scale(column: str, factor: float) -> Callable[[Columns, slice], None]:
    def plant(columns: Columns, rows: slice) -> None:
        columns[column][rows] *= factor

    return plant


def _set(**values: object) -> Callable[[Columns, slice], None]:
    def plant(columns: Columns, rows: slice) -> None:
        for column, value in values.items():
            columns[column][rows] = value

    return plant


INCIDENTS = (
    Incident("card testing: a burst of tiny payments", 48, slice(60, 100), _set(amount=0.05, items=1)),
    Incident("gateway slowdown", 59, slice(600, 660), _scale("latency_ms", 12)),
    Incident("amounts sent in cents for a day", 67, slice(None), _scale("amount", 100)),
    Incident("an unknown payment method", 78, slice(400, 412), _set(method="test_token")),
    Incident("pricing fault: full baskets for the price of one item", 88, slice(800, 825), _set(amount=12.0, items=11)),
    Incident("one huge payment", 96, slice(700, 701), _set(amount=48_000.0)),
)


def first_day(today: date) -> date:
    return today - timedelta(days=DAYS)


def payments_of(day: int, today: date) -> pa.Table:
    rng, when = np.random.default_rng(day), first_day(today) + timedelta(days=day)
    count = int(ROWS_A_DAY * (0.8 if when.weekday() >= 5 else 1) * rng.uniform(0.95, 1.05))
    hours = np.sort(rng.choice(24, count, p=BUSYNESS_BY_HOUR / BUSYNESS_BY_HOUR.sum()) + rng.random(count))
    items = rng.geometric(0.42, count)
    columns: Columns = {
        "payment_id": day * 10_000 + np.arange(count) + 1_000_000,
        "created_at": np.datetime64(when, "s") + (hours * 3600).astype("timedelta64[s]"),
        "amount": items * rng.lognormal(3.0, 0.4, count),
        "items": items,
        "latency_ms": (90 + 45 * BUSYNESS_BY_HOUR[hours.astype(int)]) * rng.lognormal(0, 0.18, count),
        "account_age_days": rng.gamma(3, 180, count),
        "method": rng.choice(list(METHODS), count, p=list(METHODS.values())).astype(object),
    }
    fraud = rng.random(count) < 0.0015
    columns["amount"][fraud] *= rng.uniform(5, 14, fraud.sum())
    columns["account_age_days"][fraud] = rng.uniform(0, 6, fraud.sum())
    for incident in INCIDENTS:
        if incident.day == day:
            incident.plant(columns, incident.rows)
    for name, decimals in (("amount", 2), ("latency_ms", 0), ("account_age_days", 0)):
        columns[name] = columns[name].round(decimals)
    return pa.table(columns | {"is_fraud": pa.array(fraud, mask=~fraud | (day >= DAYS - LABEL_LAG))})
