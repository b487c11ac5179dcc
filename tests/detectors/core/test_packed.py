from copy import deepcopy

import numpy as np
import pytest

from oddlot.detectors import Gaussian
from oddlot.detectors.kinds import build_detector, load_model


def named(matrix):
    return {f"x{position}": column for position, column in enumerate(matrix.T)}


@pytest.mark.parametrize("kind", ["auto", "gaussian", "mahalanobis", "iqr", "chi_squared", "knn"])
@pytest.mark.parametrize("shape", [(40, 1), (9000, 40)])
def test_a_bare_array_gives_the_model_and_scores_of_its_columns(kind, shape):
    rng = np.random.default_rng(0)
    rows, labels = rng.lognormal(size=shape), rng.choice([-1, 0, 1], shape[0], p=[0.5, 0.45, 0.05])
    rows[3, 0], rows[5], rows[7, -1] = np.nan, np.nan, np.inf
    detector = build_detector(kind, {}, transform="auto")
    model = detector.fit(rows, labels)
    assert model.dump() == detector.fit(named(rows), labels).dump()
    np.testing.assert_array_equal(model.score(rows), model.score(named(rows)))


def test_a_model_of_some_columns_reads_just_those():
    rows = np.random.default_rng(0).normal(size=(100, 3))
    expected = Gaussian().fit(rows[:, [2, 0]]).score(rows[:, [2, 0]])
    np.testing.assert_array_equal(Gaussian(features=["x2", "x0"]).fit(rows).score(rows), expected)


def test_a_model_keeps_nothing_that_the_caller_can_change():
    rows = np.random.default_rng(0).normal(size=(100, 3))
    expected = np.sort(Gaussian().fit(rows).score(rows))[99]
    stored, sent = Gaussian().fit(rows), Gaussian().fit(rows)
    rows[:] = 1000
    assert load_model(stored.dump()).usual_limit == deepcopy(sent).usual_limit == expected
