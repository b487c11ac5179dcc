"""Any detector as a scikit-learn outlier detector, for use in a `Pipeline` or a grid search."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.core.base import Detector
from oddlot.detectors.kinds import detector_class


class OutlierDetector(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Follows scikit-learn's signs: lower scores are stranger, and `predict` gives -1 for an anomaly, else 1.

    `detector` defaults to `Auto()`. Rows whose `y` is 1 are anomalies and stay out of training. The threshold is
    the detector's own, or, given `alert_rate`, the score that this share of the training rows exceed.
    The fitted model, with `explain` and `tune`, is `model_`.
    """

    def __init__(self, detector: Detector | None = None, alert_rate: float | None = None) -> None:
        self.detector = detector
        self.alert_rate = alert_rate

    def fit(self, X: Any, y: Any = None) -> Self:
        model = (self.detector or detector_class("auto")()).fit(X, y)
        self.model_ = model if self.alert_rate is None else model.tune(X, y, alert_rate=self.alert_rate)
        self.n_features_in_ = len(model.inputs)
        self.offset_ = -self.model_.threshold
        return self

    def score_samples(self, X: Any) -> Floats:
        check_is_fitted(self)
        return -self.model_.score(X)

    def decision_function(self, X: Any) -> Floats:
        """Negative for anomalies."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> NDArray[np.int64]:
        check_is_fitted(self)
        return np.where(self.model_.predict(X), -1, 1)
