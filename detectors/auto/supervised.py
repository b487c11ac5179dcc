"""From labelled validation rows to a supervised model, and to out-of-fold scores for those same rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oddlot.detectors.auto.classifier import FOLDS, Classifier, Examples
from oddlot.detectors.core.arrays import Flags, Floats, Positions
from oddlot.detectors.core.batch import ANOMALOUS
from oddlot.detectors.core.scorer import RARE
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.thresholds.epsilon import Policy, choose_threshold
from oddlot.detectors.thresholds.trimming import normal_rows, was_trimmed
from oddlot.detectors.thresholds.validation_scores import Ranking, ValidationScores

NOVEL_SHARE = 1e-4  # of normal rows that novelty alone may flag: a tenth of the default alert rate
_FALSE_ALERTS_PER_ANOMALY = 0.03  # what flagging new kinds may cost in precision
_STEEPNESS = 3.0  # so that a clearly novel row passes the threshold even where tuning lifts it above the cuts
# These bound the time to fit: anomalies, the most novel normal rows, and the other normal rows.
_MAX_ANOMALIES, _MAX_HARD, _MAX_EASY = 1500, 1000, 3000
_BLOCK_ROWS = 4096  # bounds the memory that terms take


@dataclass(frozen=True)
class Signals:
    """`excess` is how many margins a row lies beyond the training range."""

    terms: Floats
    novelty: Floats
    excess: Floats


@dataclass(frozen=True)
class SupervisedModel(Stored, tag="auto.supervised_model"):
    """Scores a row by the largest of three margins, each 0 at its own cut, plus log(1000) to match novelty's scale.

    They are the classifier's log odds, the novelty score, and the excess beyond the training range. The last two keep
    kinds of anomaly that no label showed in view.
    """

    classifier: Classifier
    log_odds_cut: float
    novelty_cut: float
    excess_cut: float

    def score(self, log_odds: Floats, novelty: Floats, excess: Floats) -> Floats:
        return RARE + np.maximum(log_odds - self.log_odds_cut, self.novelty_margin(novelty, excess))

    def novelty_margin(self, novelty: Floats, excess: Floats) -> Floats:
        """Above 0 for a row that is flagged whatever the labels showed."""
        beyond = 2 * np.log(np.maximum(excess / self.excess_cut, 1e-9))
        return np.asarray(_STEEPNESS * np.maximum(novelty - self.novelty_cut, beyond))


def fit_supervised(
    validation: ValidationScores, signals: Callable[[Positions], Signals], width: int, usual_limit: float
) -> tuple[SupervisedModel, Ranking]:
    """`validation` holds novelty scores, in time order. The ranking scores each row by a fit that did not see it."""
    novelty, labels, weights = validation.scores, validation.labels, validation.weights
    normal, anomalous = normal_rows(validation.ranking(), usual_limit), labels == ANOMALOUS
    trimmed = was_trimmed(novelty, labels, normal)
    usual, folds = (
        ~anomalous & ~trimmed,
        np.where(anomalous, _consecutive_folds(anomalous), _consecutive_folds(~anomalous)),
    )
    rows, stands_for = _thinned(anomalous, usual, novelty, weights)
    classifier, partial = Classifier.fit(Examples(signals(rows).terms, anomalous[rows], stands_for, folds[rows], width))
    log_odds, excess = _out_of_fold(partial, folds, signals)
    allowed = min(max(2 * NOVEL_SHARE, _FALSE_ALERTS_PER_ANOMALY * anomalous.sum() / normal.rows), 0.5)
    supervised = SupervisedModel(
        classifier,
        choose_threshold(Ranking.of(log_odds[~trimmed], labels[~trimmed], weights[~trimmed]), Policy())[0].threshold,
        max(normal.level(allowed), -math.log(NOVEL_SHARE)),
        max(Ranking.of(excess[usual], labels[usual], weights[usual]).level(allowed), 1.0),
    )
    return supervised, Ranking.of(supervised.score(log_odds, novelty, excess), labels, weights)


def _consecutive_folds(members: Flags) -> Positions:
    """Folds of consecutive rows, so that one incident seldom vouches for itself."""
    return np.asarray(np.maximum(np.cumsum(members) - 1, 0) * FOLDS // int(members.sum()))


def _out_of_fold(
    partial: list[Classifier], folds: Positions, signals: Callable[[Positions], Signals]
) -> tuple[Floats, Floats]:
    log_odds, excess = np.empty((2, len(folds)))
    for fold, classifier in enumerate(partial):
        members = np.flatnonzero(folds == fold)
        for start in range(0, len(members), _BLOCK_ROWS):
            rows = members[start : start + _BLOCK_ROWS]
            found = signals(rows)
            log_odds[rows], excess[rows] = classifier.score(found.terms), found.excess
    return log_odds, excess


def _thinned(anomalous: Flags, usual: Flags, novelty: Floats, weights: Floats) -> tuple[Positions, Floats]:
    """A bounded set of rows to fit on, which keeps the normal rows most like anomalies, and what each stands for."""
    others = np.flatnonzero(usual)
    others = others[np.argsort(-novelty[others], kind="stable")]
    stands_for = np.zeros(len(anomalous))
    strata = (
        (np.flatnonzero(anomalous), _MAX_ANOMALIES),
        (others[:_MAX_HARD], _MAX_HARD),
        (others[_MAX_HARD:], _MAX_EASY),
    )
    for members, limit in strata:
        if len(members) <= limit:
            stands_for[members] = weights[members]
        else:
            total = np.cumsum(weights[members])
            step = total[-1] / limit
            np.add.at(stands_for, members[np.searchsorted(total, (np.arange(limit) + 0.5) * step)], step)
    rows = np.flatnonzero(stands_for)
    return rows, stands_for[rows]
