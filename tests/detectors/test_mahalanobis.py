import numpy as np
import pandas as pd
import pytest

from oddlot.detectors import Mahalanobis
from support.shared import shared_path


def correlated(rows, width, rng):
    return rng.normal(size=(rows, width)) @ np.random.default_rng(width).normal(size=(width, width))


@pytest.mark.parametrize("width", [2, 5, 12])
def test_equals_the_formula_on_the_features_that_are_present(width):
    rng = np.random.default_rng(0)
    train, rows = correlated(300, width, rng), correlated(60, width, rng)
    train[0, 1:] = np.nan  # so that a gap is not odd in itself
    rows[:, 1:][rng.random((60, width - 1)) < 0.3] = np.nan
    mean, covariance = np.nanmean(train, axis=0), np.cov(train[1:].T, ddof=0) * 300 / 299
    twin = []
    for row in rows:
        seen = ~np.isnan(row)
        twin.append((row - mean)[seen] @ np.linalg.solve(covariance[np.ix_(seen, seen)], (row - mean)[seen]))
    np.testing.assert_allclose(Mahalanobis().fit(train).score(rows), twin, rtol=1e-7)


def test_gives_the_published_distances():
    rows = [(2, 2), (2, 5), (6, 5), (100, 345)]
    assert Mahalanobis().fit(rows).score(rows) == pytest.approx([0.4591, 1.1248, 2.1663, 2.2499], abs=1e-4)


@pytest.mark.parametrize(("robust", "expected"), [(True, list(range(1, 15))), (False, [12, 14])])
def test_only_the_robust_fit_unmasks_the_hawkins_bradu_kass_outliers(robust, expected):
    rows = pd.read_csv(shared_path("data/reference/hbk.csv"))[["X1", "X2", "X3"]]
    assert (np.flatnonzero(Mahalanobis(robust=robust).fit(rows).predict(rows)) + 1).tolist() == expected


def test_a_row_off_an_exact_line_is_flagged():
    assert Mahalanobis().fit([(1, 2), (3, 4), (5, 6)]).predict([(4, 5), (3, 40)]).tolist() == [False, True]


def test_more_features_than_rows_still_ranks_sensibly():
    rng = np.random.default_rng(0)
    model, rows = Mahalanobis().fit(rng.normal(size=(20, 60))), rng.normal(size=(50, 60))
    rows[0, 7] = 40
    scores = model.score(rows)
    assert scores.argmax() == 0 and model.predict(rows)[1:].mean() < 0.3


def test_says_when_only_a_combination_is_odd():
    rng = np.random.default_rng(0)
    height = rng.normal(170, 10, 1000)
    model = Mahalanobis().fit(
        {"height": height, "span": height + rng.normal(size=1000), "age": rng.normal(40, 9, 1000)}
    )
    combination, extreme = model.explain({"height": [170, 170], "span": [185, 170], "age": [40, 400]})
    assert combination.startswith("an odd combination") and "height" in combination and "span" in combination
    assert "age" not in combination and extreme.startswith("age is 400")
