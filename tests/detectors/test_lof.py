import numpy as np
import pytest
from sklearn.neighbors import LocalOutlierFactor

from oddlot.detectors import LOF


@pytest.mark.parametrize(("width", "k"), [(1, 1), (2, 20), (8, 7)])
def test_without_copies_it_is_the_textbook_ratio(width, k):
    rng = np.random.default_rng(width)
    train, rows = rng.standard_t(3, (300, width)), rng.normal(0, 3, (50, width))
    scale = train.std(axis=0)
    twin = LocalOutlierFactor(n_neighbors=k, novelty=True).fit(train / scale)
    np.testing.assert_allclose(LOF(k=k).fit(train).score(rows), -twin.score_samples(rows / scale), rtol=1e-5)


def test_a_row_is_judged_by_the_density_of_its_own_cluster():
    rng = np.random.default_rng(0)
    train = np.vstack([rng.normal(0, 0.05, (300, 2)), rng.normal(20, 3, (300, 2))])
    assert LOF().fit(train).predict([[1, 0], [21, 20]]).tolist() == [True, False]


def test_many_copies_make_neither_themselves_nor_their_neighbours_outliers():
    train = np.concatenate([np.zeros(700), np.random.default_rng(1).normal(size=300)])
    assert LOF().fit(train).predict([0, 0.01, 0.5, 8]).tolist() == [False, False, False, True]


def test_the_gap_between_two_repeated_values_is_odd():
    assert LOF().fit([5.0] * 70 + [100.0] * 30).predict([5, 100, 50]).tolist() == [False, False, True]
