import numpy as np
import pytest
from scipy.stats import chi2

from oddlot.detectors.stats.robust import robust_moments
from support.shared import shared_path


def test_unmasks_the_fourteen_outliers_of_hawkins_bradu_kass():
    values = np.loadtxt(shared_path("data/reference/hbk.csv"), delimiter=",", skiprows=1)[:, :3]
    mean, covariance = robust_moments(values)
    distances = np.einsum("ij,jk,ik->i", values - mean, np.linalg.inv(covariance), values - mean)
    assert np.flatnonzero(distances > chi2.ppf(0.975, 3)).tolist() == list(range(14))


@pytest.mark.parametrize("outliers", [0, 3000])
def test_recovers_the_moments_of_the_gaussian_bulk(outliers):
    rng = np.random.default_rng(0)
    truth = np.array([[1, 0.9, 0], [0.9, 1, 0], [0, 0, 2]])
    values = rng.multivariate_normal([1, 2, 3], truth, 10_000)
    values[:outliers] += [6, -6, 0]
    mean, covariance = robust_moments(values)
    np.testing.assert_allclose(mean, [1, 2, 3], atol=0.06)
    np.testing.assert_allclose(covariance, truth, rtol=0.15, atol=0.06)


def test_units_and_row_order_do_not_matter():
    values = np.random.default_rng(1).standard_t(3, (300, 3))
    units = np.array([1e9, 1, 1e-3])
    mean, covariance = robust_moments(values)
    scaled_mean, scaled_covariance = robust_moments(values[::-1] * units)
    np.testing.assert_allclose(scaled_mean, mean * units)
    np.testing.assert_allclose(scaled_covariance, covariance * np.outer(units, units))


def test_constant_collinear_and_mostly_tied_columns_keep_their_true_spread():
    rng = np.random.default_rng(2)
    x = rng.normal(size=2000)
    values = np.column_stack([x, 2 * x, np.full(2000, 0.1), rng.random(2000) < 0.3])
    values[0, :2] = 1e200
    np.testing.assert_allclose(np.diag(robust_moments(values)[1]), [1, 4, 0, 0.21], rtol=0.25)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (3, 1), (4, 1), (10, 50)])
def test_tiny_and_wide_samples_give_finite_moments(shape):
    mean, covariance = robust_moments(np.random.default_rng(3).normal(size=shape))
    assert np.isfinite(mean).all() and np.isfinite(covariance).all()
    assert covariance.shape == (shape[1], shape[1])
