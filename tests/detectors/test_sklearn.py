import numpy as np
import pytest
from sklearn.base import clone, is_outlier_detector
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from oddlot.detectors import KNN, Gaussian
from oddlot.detectors.sklearn import OutlierDetector

TRAIN = np.random.default_rng(0).normal(100, 5, (2000, 3))
ROWS = [[100, 100, 100], [100, 160, 100]]


@pytest.mark.parametrize("detector", [None, KNN(k=3)])
def test_works_cloned_in_a_pipeline_with_scikit_learns_signs(detector):
    pipeline = clone(make_pipeline(StandardScaler(), OutlierDetector(detector))).fit(TRAIN)
    assert is_outlier_detector(pipeline[-1])
    assert pipeline.predict(ROWS).tolist() == [1, -1]
    assert np.sign(pipeline.decision_function(ROWS)).tolist() == [1, -1]


def test_scores_are_the_negated_scores_of_the_detector():
    adapted = OutlierDetector(Gaussian()).fit(TRAIN)
    assert adapted.score_samples(ROWS).tolist() == (-Gaussian().fit(TRAIN).score(ROWS)).tolist()


def test_an_alert_rate_sets_the_share_flagged():
    assert np.mean(OutlierDetector(Gaussian(), alert_rate=0.05).fit_predict(TRAIN) == -1) == pytest.approx(0.05, 0.05)


def test_predicting_before_fitting_is_refused():
    with pytest.raises(NotFittedError):
        OutlierDetector().predict(ROWS)
