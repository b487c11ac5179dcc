"""Drive a detector through the stages as a monitor does: a partition at a time, through stored summaries."""

import numpy as np

from oddlot.detectors.core.base import PREPARATION_ROWS
from oddlot.detectors.core.inputs import as_batch
from oddlot.detectors.core.summary import Summary
from oddlot.detectors.thresholds.epsilon import Policy
from oddlot.detectors.thresholds.validation_scores import Totals, ValidationScores

GUARDED = Policy(guarded=True)


def partitions(batch, count):
    return [batch.take(rows) for rows in np.array_split(np.arange(len(batch)), count)]


def fit_in_parts(detector, rows, labels=None, count=4):
    batch = as_batch(rows, labels)
    preparation = detector.prepare(batch.sample(PREPARATION_ROWS))
    summaries = [Summary.load(preparation.summarise(part).dump()) for part in partitions(batch, count)]
    return preparation.fit(Summary.merge(summaries))


def tune_in_parts(model, rows, labels=None, policy=GUARDED, count=4):
    batch = as_batch(rows, labels)
    totals = Totals(len(batch), int(np.sum(batch.labels == 1)), policy.alert_rate)
    return model.tune_on(
        ValidationScores.merge([model.validation_scores(part, totals) for part in partitions(batch, count)]), policy
    )
