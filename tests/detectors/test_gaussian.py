import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from oddlot.detectors import Gaussian
from support.shared import shared_path


@pytest.mark.parametrize("seed", range(5))
def test_scores_are_the_negative_log_density_of_the_present_values(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(rng.normal(0, 100, 6), rng.lognormal(0, 3, 6), (30_000, 6))
    values[:, 1:][rng.random((30_000, 5)) < 0.1] = np.nan
    twin = -np.nansum(norm.logpdf(values, np.nanmean(values, axis=0), np.nanstd(values, axis=0)), axis=1)
    np.testing.assert_allclose(Gaussian().fit(values).score(values), twin, atol=1e-8)


def test_far_rows_do_not_underflow():
    assert Gaussian().fit([-1, 1]).score([40, 50]) == pytest.approx([800.92, 1250.92], abs=0.005)


def test_a_large_offset_costs_no_precision():
    assert Gaussian().fit(1e12 + np.array([-1.0, 1.0] * 50)).parameters()["variance"].to_pylist() == [1]


def test_untuned_it_flags_one_gaussian_row_in_a_thousand():
    values = np.random.default_rng(0).normal(size=(200_000, 4))
    assert Gaussian().fit(values).predict(values).mean() == pytest.approx(0.001, rel=0.25)


@pytest.mark.parametrize(("number", "f1", "low", "high"), [(1, 0.875, 1.66e-5, 4.99e-4), (2, 0.75, 1.97e-21, 6.41e-21)])
def test_finds_the_best_epsilon_of_the_course_data(number, f1, low, high):
    train, validation = (
        pd.read_csv(shared_path(f"data/course/ex8data{number}_{role}.csv")) for role in ("train", "validation")
    )
    model = Gaussian().fit(train).tune(validation, validation["label"])
    assert model.tuning.f1 == pytest.approx(f1)
    assert low < math.exp(-model.threshold) <= high


def test_a_reason_gives_the_value_and_the_usual_range():
    model = Gaussian().fit({"amount": [0, 100, 100, 100, 100, 100, 100, 200], "items": [1, 2, 3, 4, 1, 2, 3, 4]})
    assert model.explain({"amount": [12345.6], "items": [2]}) == ["amount is 12,346 (usually 0 to 200)"]
