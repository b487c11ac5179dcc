import math

import numpy as np
import pytest

from oddlot.detectors import KNN
from oddlot.detectors.errors import SettingError


@pytest.mark.parametrize(("width", "k"), [(1, 1), (2, 5), (9, 3)])
def test_scores_the_kth_distance_in_standard_deviations(width, k):
    rng = np.random.default_rng(width)
    train, rows = rng.poisson(3, (150, width)) * 10.0 ** np.arange(width), rng.normal(3, 50, (30, width))
    scale = train.std(axis=0)
    expected = [sorted(math.dist(row, other) for other in train / scale)[k - 1] for row in rows / scale]
    np.testing.assert_allclose(KNN(k=k).fit(train).score(rows), expected)


def test_flags_the_gap_between_two_clusters():
    rng = np.random.default_rng(0)
    model = KNN().fit(rng.normal(size=(2000, 2)) + rng.choice([-10, 10], (2000, 1)))
    assert model.predict([[0, 0], [10, 10], [-10, -10]]).tolist() == [True, False, False]


def test_the_model_does_not_grow_with_the_training_rows():
    rows = np.random.default_rng(1).normal(size=(20_000, 2))
    small, large = (len(KNN(reference_rows=100).fit(rows[:count]).dump()) for count in (200, 20_000))
    assert large < 1.05 * small


@pytest.mark.parametrize("options", [{"k": 0}, {"reference_rows": 5}])
def test_impossible_options_are_refused(options):
    with pytest.raises(SettingError) as caught:
        KNN(**options)
    assert [caught.value.key] == list(options)
