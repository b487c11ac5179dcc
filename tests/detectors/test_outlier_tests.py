import numpy as np
import pytest
from scipy import stats

from oddlot.detectors.errors import DetectorError
from oddlot.detectors.outlier_tests import critical_value, generalised_esd, grubbs_test
from support.shared import shared_path


def reference(name, **options):
    return np.loadtxt(shared_path(f"data/reference/{name}.csv"), delimiter=",", skiprows=1, **options)


def test_grubbs_matches_the_published_uranium_example():
    sample = reference("grubbs_uranium")
    both, upper, lower = (grubbs_test(sample, side=side) for side in ("both", "upper", "lower"))
    assert both.statistic == upper.statistic == pytest.approx(2.4688, abs=1e-4)
    assert (upper.critical_value, both.critical_value) == pytest.approx((2.032, 2.127), abs=1e-3)
    assert (both.position, both.is_outlier) == (sample.argmax(), True)
    assert (lower.position, lower.is_outlier) == (sample.argmin(), False)


def test_generalised_esd_finds_the_outliers_that_mask_each_other_from_grubbs():
    sample = reference("rosner")
    found = generalised_esd(sample)
    assert sample[list(found.positions)].tolist() == [6.01, 5.42, 5.34]
    steps = [(step.statistic, step.critical_value) for step in found.steps]
    np.testing.assert_allclose(steps, reference("rosner_expected", usecols=(2, 3)), atol=1e-3)
    assert not grubbs_test(sample).is_outlier


@pytest.mark.parametrize("count", [3, 10, 1000, 10**7])
@pytest.mark.parametrize(("side", "tails"), [("both", 2), ("lower", 1)])
def test_critical_values_follow_students_t(count, side, tails):
    t = stats.t.isf(0.01 / (tails * count), count - 2)
    expected = (count - 1) / count**0.5 * (t**2 / (count - 2 + t**2)) ** 0.5
    assert critical_value(count, 0.01, side) == pytest.approx(expected)


def test_several_columns_are_tested_by_mahalanobis_distance():
    suspect = grubbs_test([(2, 2), (2, 5), (6, 5), (100, 345)])
    assert (suspect.position, suspect.statistic**2) == (3, pytest.approx(2.2499, abs=1e-4))


def test_clean_multivariate_samples_are_rejected_at_about_alpha():
    samples = np.random.default_rng(0).normal(size=(2000, 30, 3))
    assert np.mean([grubbs_test(sample).is_outlier for sample in samples]) == pytest.approx(0.05, abs=0.015)


def test_equal_values_hold_no_outlier():
    assert generalised_esd([5, 5, 5, 5]).positions == ()
    assert grubbs_test([0.1] * 7).statistic == 0


def test_positions_count_the_values_that_were_skipped():
    assert generalised_esd([np.nan, 1, 2, 3, 2, np.inf, 1e300]).positions == (6,)


@pytest.mark.parametrize(
    ("sample", "options", "message"),
    [([1, 2], {}, "at least 3"), ([1, 2, 3], {"alpha": 5}, "alpha"), (np.eye(5, 2), {"side": "upper"}, "one column")],
)
def test_bad_input_is_refused(sample, options, message):
    with pytest.raises(DetectorError, match=message):
        grubbs_test(sample, **options)
