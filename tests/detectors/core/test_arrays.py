import numpy as np
import pytest

from oddlot.detectors.core.arrays import TILE, lowest, product, row_sums, squared_lengths
from oddlot.detectors.core.inputs import position_ranks


@pytest.mark.parametrize("width", [1, 2, 9, 33, 300, 9000])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_row_gives_the_same_bits_in_any_company(width, order):
    rng = np.random.default_rng(width)
    matrix, weights = np.asarray(rng.lognormal(size=(2 * TILE, width)), order=order), rng.normal(size=(width, 3))
    np.testing.assert_array_equal(row_sums(matrix), sum(matrix.T))
    np.testing.assert_allclose(squared_lengths(matrix), sum(matrix.T**2))
    for work in (row_sums, squared_lengths, lambda rows: product(rows, weights)):
        whole = work(matrix)
        for rows in (slice(0), slice(5, 6), slice(1, 3), slice(7, 10), slice(3, 3 + TILE), slice(None, None, 3)):
            for part in (matrix[rows], matrix[rows].copy(order)):
                np.testing.assert_array_equal(work(part), whole[rows])


@pytest.mark.parametrize("count", [0, 1, 7, 1000, 20_000])
@pytest.mark.parametrize(
    "ranks", [position_ranks(10_000), position_ranks(10_000) >> 20, ~(position_ranks(10_000) >> 9)]
)
def test_the_lowest_ranks_are_found_even_if_ranks_are_not_uniform(ranks, count):
    np.testing.assert_array_equal(lowest(ranks, count), np.argsort(ranks)[:count])
