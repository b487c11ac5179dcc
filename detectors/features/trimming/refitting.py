"""Fitting a table that is also the one to be judged, so that its outliers cannot pull the fit towards them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.detectors.core.arrays import Flags, Floats
from oddlot.detectors.core.base import Detector, Model
from oddlot.detectors.core.batch import ANOMALOUS, UNKNOWN, Batch
from oddlot.detectors.core.scorer import TEXTBOOK_RATE
from oddlot.detectors.mahalanobis import Mahalanobis
from oddlot.detectors.thresholds.forward_search import forward_search

MAX_SINGLETONS = 5  # more values seen once than this show that new values are routine
COMMON_ROWS = 20  # a value with fewer rows shows that rare values are routine
ROWS_PER_FEATURE = 5  # with fewer, a covariance is so loose that any row left out of it looks odd


def fit_without_outliers(detector: Detector, rows: Batch) -> Model:
    """Suspects that the detector finds ordinary, such as the tail of a skewed feature, rejoin a second fit."""
    suspects = _suspects(detector, rows)
    model = _fit_without(detector, rows, suspects)
    if not suspects.any():
        return model
    odd = _outliers(model, rows)
    return _fit_without(detector, rows, odd) if (suspects & ~odd).any() else model


def _suspects(detector: Detector, rows: Batch) -> Flags:
    """Rows far from the tightest half of the table, as they stand: outliers could sway the choice of a transform."""
    robust = Mahalanobis(robust=True, alpha=TEXTBOOK_RATE, features=detector.features, ignore=detector.ignore).fit(rows)
    if len(rows) < ROWS_PER_FEATURE * len(robust.columns):
        return np.zeros(len(rows), np.bool_)
    suspects = _outliers(robust, rows)
    for values in rows.table.select(robust.columns).columns:
        if values.type == pa.string():
            suspects |= _singletons(values)
    return suspects


def _singletons(values: pa.ChunkedArray) -> Flags:
    """Values seen once, in a column whose other values are all common; in a fit each would vouch for itself."""
    tally = pc.value_counts(values)
    counts = np.asarray(tally.field("counts"))
    if np.count_nonzero(counts == 1) > MAX_SINGLETONS or ((counts > 1) & (counts < COMMON_ROWS)).any():
        return np.zeros(len(values), np.bool_)
    return np.asarray(pc.is_in(values, tally.field("values").filter(counts == 1)))


def _fit_without(detector: Detector, rows: Batch, left_out: Flags) -> Model:
    return detector.fit(replace(rows, labels=np.where(left_out, ANOMALOUS, UNKNOWN).astype(np.int8)))


def _outliers(model: Model, rows: Batch) -> Flags:
    scores = model.score_batch(rows)
    return scores > outlier_limit(model, scores)


def outlier_limit(model: Model, scores: Floats) -> float:
    """Ties can leave the bulk with no spread, so the detector's own threshold must be passed too."""
    return max(model.threshold, forward_search(scores))
