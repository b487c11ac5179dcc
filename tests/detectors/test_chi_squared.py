import numpy as np
import pytest

from oddlot.detectors import ChiSquared
from oddlot.detectors.chi_squared import chi_squared_terms
from oddlot.detectors.errors import DetectorError
from oddlot.detectors.kinds import build_detector

OBSERVED, EXPECTED = [1, 100, 2, 4.5, 2.55, 70], np.array([111, 100, 2, 4.5, 2.55, 710])


def test_terms_divide_by_the_expected_value():
    np.testing.assert_allclose(chi_squared_terms(OBSERVED, EXPECTED), [109.01, 0, 0, 0, 0, 576.90], atol=0.005)
    model = ChiSquared().fit([0.9 * EXPECTED, 1.1 * EXPECTED])
    assert model.score([OBSERVED]) == pytest.approx([685.91], abs=0.005)
    assert model.explain([OBSERVED])[0].startswith("x5 is 70")


def test_a_monitor_scores_skewed_counts_as_they_are():
    counts = np.random.default_rng(0).geometric([0.1, 0.02], (500, 2))
    model, means = build_detector("chi_squared", {"trim": False}).fit(counts), counts.mean(axis=0)
    expected = np.array([sum((row - means) ** 2 / means) for row in counts])
    np.testing.assert_allclose(model.score(counts), expected)
    assert model.threshold == pytest.approx(expected.mean() + 3 * expected.std())


def test_an_event_that_never_happened_is_odd_only_when_it_does():
    assert ChiSquared().fit([[4, 0], [6, 0], [5, 0]]).predict([[5, 0], [5, 1]]).tolist() == [False, True]


@pytest.mark.parametrize("values", [[-1.0, -2.0], [-1.0, 1.0]])
def test_expectations_that_are_not_positive_are_named(values):
    with pytest.raises(DetectorError, match="positive expectations, but 'profit'"):
        ChiSquared().fit({"orders": [1, 2], "profit": values})
    with pytest.raises(DetectorError, match="positive"):
        chi_squared_terms([1, 1], values)
