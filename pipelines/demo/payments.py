"""Made-up payments: skewed amounts, a daily and weekly rhythm, some confirmed fraud, and planted faults."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from oddlot.pipelines.demo.faults import FAULTS, Columns

DAYS = 98
ROWS_A_DAY = 1500
METHODS = {"card": 0.62, "wallet": 0.25, "bank_transfer": 0.1, "gift_card": 0.03}
COUNTRIES = {"US": 0.45, "GB": 0.25, "DE": 0.18, "FR": 0.12}
BUSYNESS_BY_HOUR = 1.2 + np.sin((np.arange(24) - 9) * np.pi / 12)
# Chargebacks confirm fraud only after this many days.
LABEL_LAG = 3


def first_day(today: date) -> date:
    return today - timedelta(days=DAYS)


def payments_of(day: int, today: date) -> pa.Table:
    columns = sound_payments(day, today)
    for fault in FAULTS:
        if fault.day == day:
            fault.plant(columns, fault.rows(columns))
    for name, decimals in (("amount", 2), ("latency_ms", 0), ("account_age_days", 0)):
        columns[name] = pa.array(columns[name].round(decimals), from_pandas=True)
    fraud = columns["is_fraud"]
    return pa.table(columns | {"is_fraud": pa.array(fraud, mask=~fraud | (day >= DAYS - LABEL_LAG))})


def sound_payments(day: int, today: date) -> Columns:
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
    columns["country"] = rng.choice(list(COUNTRIES), count, p=list(COUNTRIES.values())).astype(object)
    columns["order_ref"] = np.array([f"ORD-{number}" for number in rng.integers(10**7, 10**8, count)], object)
    return columns | {"is_fraud": fraud}
