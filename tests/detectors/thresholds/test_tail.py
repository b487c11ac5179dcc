import numpy as np
import pytest

from oddlot.detectors.kinds import build_detector

KINDS = ["auto", "gaussian", "mahalanobis", "grubbs", "iqr", "chi_squared", "knn"]
SEEDS = range(10)
DAY = 200


def gaussian(rng, shape):
    return rng.normal(100, 1, shape)


def beside_a_rare_flag(rng, shape):
    return np.c_[gaussian(rng, shape), rng.random(shape[0]) < 0.02]


def student(rng, shape):
    return rng.standard_t(3, shape)


def cauchy(rng, shape):
    return rng.standard_cauchy(shape)


def lognormal(rng, shape):
    return rng.lognormal(size=shape)


def outcomes(kind, draw, validation_rows, deviations=20):
    """Over the seeds: the share of extreme rows that are beyond chance, and the clean rows a month that are."""
    found, false = [], []
    for seed in SEEDS:
        rng, width = np.random.default_rng(seed), 2 + 3 * (seed % 2)
        train, validation, month = (draw(rng, (n, width)) for n in (2 * validation_rows, validation_rows, 30 * DAY))
        model = build_detector(kind, {}, transform="auto").fit(train).tune(validation)
        month[0, 0] = 100 + deviations
        beyond = DAY * model.chance(model.score(month)) < 1e-3
        found.append(beyond[0])
        false.append(beyond[1:].sum())
    return np.mean(found), np.mean(false)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("validation_rows", "deviations"), [(50, 20), (400, 20), (2000, 10)])
def test_an_extreme_row_is_beyond_chance_and_clean_gaussian_rows_are_not(kind, validation_rows, deviations):
    found, false = outcomes(kind, gaussian, validation_rows, deviations)
    assert found >= 0.9
    assert false <= 0.3


@pytest.mark.parametrize("validation_rows", [50, 400, 2000])
def test_lof_tells_an_extreme_row_from_its_own_heavy_tail(validation_rows):
    found, false = outcomes("lof", gaussian, validation_rows)
    assert found >= 0.9 and false <= 1


@pytest.mark.parametrize("validation_rows", [50, 400, 2000])
def test_a_rare_flag_does_not_hide_an_extreme_row(validation_rows):
    assert outcomes("auto", beside_a_rare_flag, validation_rows)[0] >= (0.9 if validation_rows > 50 else 0.8)


@pytest.mark.parametrize("draw", [student, lognormal, cauchy])
@pytest.mark.parametrize("validation_rows", [100, 400, 2000])
def test_clean_heavy_tails_are_seldom_beyond_chance(draw, validation_rows):
    assert outcomes("auto", draw, validation_rows)[1] <= 1
