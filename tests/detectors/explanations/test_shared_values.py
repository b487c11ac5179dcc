"""What odd rows share is found among all columns, and chance is not reported."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from oddlot.detectors.explanations.conditions import Condition, select
from oddlot.detectors.explanations.shared_values import shared_values

RNG, SIZE = np.random.default_rng(0), 2000
ROWS = pa.table({
    "region": RNG.choice(["eu", "us", "asia", "africa"], SIZE),
    "version": RNG.integers(5, size=SIZE).astype(np.uint64) + np.uint64(2**63),
    "price": pa.array([Decimal("1.10"), Decimal("2.50"), Decimal("3.00")]).take(RNG.integers(3, size=SIZE)),
    "trial": RNG.random(SIZE) < 0.1,
    "latency": RNG.exponential(100, SIZE),
    "score": np.where(RNG.random(SIZE) < 0.05, np.nan, 1.0),
    "tags": [[1]] * SIZE,
})  # fmt: skip


@pytest.mark.parametrize(
    "conditions",
    [
        {Condition("region", "=", "eu"), Condition("version", "=", 2**63 + 1)},
        {Condition("price", "=", "2.50"), Condition("trial", "=", True)},
        {Condition("score", "is missing")},
    ],
)
def test_shared_values_are_found_in_any_row_order(conditions):
    odd = select(list(conditions), ROWS)
    assert set(shared_values(ROWS, odd)) == conditions
    assert shared_values(ROWS[::-1], odd[::-1]) == shared_values(ROWS, odd)


def test_a_threshold_selects_the_odd_rows():
    odd = ROWS["latency"].to_numpy() > 400
    (condition,) = shared_values(ROWS, odd)
    assert str(condition).startswith("latency is above ")
    assert (condition.mask(ROWS) == odd).all()
    assert shared_values(ROWS, odd, ignored=["latency"]) == ()


def test_random_rows_share_nothing():
    rng = np.random.default_rng(1)
    assert not any(shared_values(ROWS, rng.permutation(SIZE) < count) for count in (0, 1, 2, 3, 5, 8, 50, 500, SIZE))
