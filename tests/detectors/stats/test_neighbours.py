import math

import numpy as np
import pytest

from oddlot.detectors.stats.neighbours import nearest

KINDS = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape) ** 3,
    "duplicates": lambda rng, shape: rng.integers(0, 3, shape) * (rng.random((shape[0], 1)) < 0.3),
    "far from the origin": lambda rng, shape: 1e9 + 1e-3 * rng.normal(size=shape),
    "tight clusters": lambda rng, shape: 1e6 * rng.integers(0, 2, (shape[0], 1)) + 1e-3 * rng.normal(size=shape),
    "huge": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.choice([0, 30, 300], (shape[0], 1)),
    "zeros": lambda rng, shape: np.zeros(shape),
}


def all_distances(queries, reference):
    return np.array([[math.dist(query, row) for row in reference.tolist()] for query in queries.tolist()])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("count", "width", "k"), [(1, 3, 1), (7, 5, 7), (300, 1, 4), (400, 2, 5), (701, 12, 6)])
def test_agrees_with_measuring_every_pair(kind, count, width, k):
    rng = np.random.default_rng(count)
    queries, reference = (KINDS[kind](rng, (rows, width)).astype(float) for rows in (60, count))
    distances, indices = nearest(queries, reference, k)
    expected = all_distances(queries, reference)
    np.testing.assert_allclose(distances, np.sort(expected, axis=1)[:, :k], rtol=1e-13)
    np.testing.assert_allclose(distances, np.take_along_axis(expected, indices, axis=1), rtol=1e-13)
    assert all(len(set(row)) == k for row in indices.tolist())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("width", [2, 9])
def test_a_query_gets_the_same_answer_alone_and_in_a_batch(kind, width):
    rng = np.random.default_rng(1)
    queries, reference = (KINDS[kind](rng, (rows, width)).astype(float) for rows in (1200, 1000))
    together = nearest(queries, reference, 5)
    for row in (0, 600, 1199):
        for alone, batch in zip(nearest(queries[[row]], reference, 5), together, strict=True):
            assert alone[0].tolist() == batch[row].tolist()


@pytest.mark.parametrize("width", [1, 8])
def test_queries_beyond_any_scale_are_far_and_missing_ones_are_nan(width):
    queries = np.zeros((4, width))
    queries[:, 0] = [np.inf, np.nan, -1e300, 0]
    distances, _ = nearest(queries, np.eye(100, width), 1)
    np.testing.assert_array_equal(distances[:, 0], [np.inf, np.nan, 1e300, 0])


def test_no_queries_give_empty_results():
    assert nearest(np.empty((0, 2)), np.random.default_rng(0).random((99, 2)), 3)[0].shape == (0, 3)


def test_more_neighbours_than_rows_are_refused():
    with pytest.raises(ValueError, match="2 reference rows"):
        nearest(np.eye(2), np.eye(2), 3)
