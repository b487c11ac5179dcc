import random
from decimal import Decimal

import pyarrow as pa
import pytest

from oddlot.warehouse.columns import stack
from oddlot.warehouse.decimals import as_floats
from oddlot.warehouse.storage.hashing import hash_rows

WIDE = 1_800_000_000_000_000_001


def hashes(values, type_=None):
    return hash_rows(pa.table({"v": pa.array(values, type_)})).tolist()


@pytest.mark.parametrize(("digits", "scale"), [(6, 2), (15, 9), (20, 0), (30, 18), (38, 30)])
def test_a_decimal_becomes_its_nearest_float(digits, scale):
    chance = random.Random(digits)
    values = [Decimal(f"{chance.randrange(1 - 10**digits, 10**digits)}e-{scale}") for _ in range(500)]
    floats = as_floats(pa.array([None, *values, None], pa.decimal128(digits, scale))[1:])
    assert floats.to_pylist() == [*map(float, values), None]


@pytest.mark.parametrize("scale", [4, 18])
def test_a_decimal_hashes_as_the_float_or_integer_that_it_equals(scale):
    type_, texts, integers = pa.decimal128(38, scale), ["19.99", "-0.0001", "0", "123456789012.5"], [7, WIDE, -WIDE]
    assert hashes([*map(Decimal, texts), None], type_) == hashes([*map(float, texts), None])
    assert hashes(integers, type_) == hashes(integers)


def test_decimals_that_share_a_float_hash_apart():
    values = [Decimal(f"{whole}.00000000000000000{last}") for whole in (1, 10**19 * 2) for last in (1, 2)]
    assert len(set(hashes(values, pa.decimal128(38, 18)))) == 4


@pytest.mark.parametrize("other", [pa.array([-1]), pa.array([Decimal("0.25")])])
def test_wide_integers_stay_exact_beside_other_numbers(other):
    both = stack([pa.table({"v": pa.array([2**64 - 1], pa.uint64())}), pa.table({"v": other})])
    assert both["v"].to_pylist() == [2**64 - 1, other[0].as_py()]
