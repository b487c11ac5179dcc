"""From labelled validation rows to a supervised model, and to out-of-fold scores for those same rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from oddlot.detectors.auto.classifier import FOLDS, Classifier, Examples
from oddlot.detectors.auto.forest import Forest
from oddlot.detectors.auto.terms import levels_and_distances
from oddlot.detectors.core.arrays import Flags, Floats, Positions
from oddlot.detectors.core.batch import ANOMALOUS, UNKNOWN
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.thresholds.calibration import Calibration
from oddlot.detectors.thresholds.epsilon import Policy, Tuning, choose_threshold
from oddlot.detectors.thresholds.tail import beyond_chance
from oddlot.detectors.thresholds.trimming import normal_rows, was_trimmed
from oddlot.detectors.thresholds.validation_scores import Ranking, ValidationScores

_FALSE_ALERTS_PER_ANOMALY = 0.03  # what flagging new kinds may cost in precision, where every row has a label
_FEWEST_NOVEL = 0.1  # of the alert rate: the share of normal rows that novelty alone may always flag
_STEEPNESS = 20.0  # under its limit novelty falls off this fast, so that rows like the labelled ones rank first
_MIN_TAIL_SCALE = 0.1  # in log odds
# These bound the time to fit: anomalies, the most novel normal rows, and the other normal rows.
_MAX_ANOMALIES, _MAX_HARD, _MAX_EASY = 1500, 1000, 3000
_BLOCK_ROWS = 4096  # bounds the memory that terms take
_MIN_FOR_TREES = 20  # labelled anomalies; with ten, trees gained nothing
_TREES_A_FOLD, _TREE_WEIGHT = 16, 0.7  # beside the classifier's log odds; from 0.5 to 1 did as well
_CANDIDATES_PER_ANOMALY = 20  # the normal rows that the classifier ranks highest; trees judge no row under those
_SOLVED = 0.95  # an F1 that leaves trees nothing to add


@dataclass(frozen=True)
class Signals:
    terms: Floats
    novelty: Floats
    width: int  # the number of numeric features


@dataclass(frozen=True)
class SupervisedModel(Stored, tag="auto.supervised"):
    """Scores, in nats, how seldom a normal row is so like the labelled anomalies; or by its novelty.

    Novelty reaches `cut` at `novelty_limit`, which keeps in view the kinds of anomaly that no label showed.
    The forest adds to log odds over `floor`.
    """

    classifier: Classifier
    forest: Forest | None
    floor: float
    calibration: Calibration
    cut: float
    novelty_limit: float

    def score(self, signals: Signals) -> Floats:
        log_odds = self.classifier.score(signals.terms)
        if self.forest:
            rows = np.flatnonzero(log_odds > self.floor)
            log_odds[rows] += _votes(self.forest, signals.width, signals.terms[rows])
        return self.combine(log_odds, signals.novelty)

    def combine(self, log_odds: Floats, novelty: Floats) -> Floats:
        margin = novelty - self.novelty_limit
        return np.maximum(self.calibration(log_odds), self.cut + np.minimum(margin, _STEEPNESS * margin))


def novelty_limit(novelty: Ranking, policy: Policy, usual_limit: float) -> float:
    """The novelty above which a row is flagged whatever the labels showed.

    Unless most rows are labelled, it is the threshold that there would be without labels.
    """
    normal, rate = normal_rows(novelty, usual_limit), policy.alert_rate
    highest = math.inf
    if normal.weights[normal.labels == UNKNOWN].sum() < normal.rows / 2:
        highest = beyond_chance(normal.rows)  # however high some rows labelled normal score
        anomalies = novelty.weights[novelty.labels == ANOMALOUS].sum()
        rate = min(max(_FEWEST_NOVEL * rate, _FALSE_ALERTS_PER_ANOMALY * anomalies / normal.rows), 0.5)
    held = choose_threshold(novelty, replace(policy, alert_rate=rate, use_labels=False), usual_limit)[0].threshold
    return min(held, highest)


def fit_supervised(
    validation: ValidationScores,
    signals: Callable[[Positions], Signals],
    trained: Floats | None,
    limit: float,
    usual_limit: float,
) -> tuple[SupervisedModel, Ranking]:
    """`validation` holds novelty scores, in time order. The ranking scores each row by a fit that did not see it.

    `trained` holds the terms of training rows, and `limit` is from `novelty_limit`.
    """
    novelty, labels, weights = validation.scores, validation.labels, validation.weights
    anomalous, trimmed = (
        labels == ANOMALOUS,
        was_trimmed(novelty, labels, normal_rows(validation.ranking(), usual_limit)),
    )
    usual = ~anomalous & ~trimmed
    folds = np.where(anomalous, _consecutive_folds(anomalous), _consecutive_folds(~anomalous))
    rows, stands_for = _thinned(anomalous, usual, novelty, weights)
    found = signals(rows)
    examples = Examples(found.terms, anomalous[rows], stands_for, folds[rows], found.width)
    if trained is not None:
        examples = examples.with_normal(trained)
    classifier, without_folds = Classifier.fit(examples)
    log_odds = _out_of_fold([each.score for each in without_folds], folds, np.arange(len(folds)), signals)

    def best_f1(scores: Floats) -> Tuning:
        return choose_threshold(Ranking.of(scores[~trimmed], labels[~trimmed], weights[~trimmed]), Policy(), math.inf)[
            0
        ]

    forest, floor = None, math.inf
    if anomalous.sum() >= _MIN_FOR_TREES and (best_f1(log_odds).f1 or 0) < _SOLVED:
        normal = Ranking.of(log_odds[usual], labels[usual], weights[usual])
        floor = normal.level(min(_CANDIDATES_PER_ANOMALY * anomalous.sum() / normal.rows, 1))
        forests = _forests(examples, examples.anomalous | (classifier.score(examples.terms) >= floor))
        votes = [partial(_votes, each, examples.width) for each in forests]
        log_odds += _out_of_fold(votes, folds, np.flatnonzero(log_odds > floor), signals)
        forest = Forest.join(forests)
    calibration = Calibration.learn(Ranking.of(log_odds[usual], labels[usual], weights[usual]), _MIN_TAIL_SCALE)
    cut = min(best_f1(calibration(log_odds)).threshold, limit)
    supervised = SupervisedModel(classifier, forest, floor, calibration, cut, limit)
    return supervised, Ranking.of(supervised.combine(log_odds, novelty), labels, weights)


def _votes(forest: Forest, width: int, terms: Floats) -> Floats:
    return _TREE_WEIGHT * forest.log_odds(levels_and_distances(terms, width))


def _forests(examples: Examples, candidates: Flags) -> list[Forest]:
    """One fitted without each fold. Together they are the whole forest, so no further fit is needed."""
    terms = levels_and_distances(examples.terms, examples.width)
    members = (candidates & (examples.folds != fold) for fold in range(FOLDS))
    return [Forest.fit(terms[rows], examples.anomalous[rows], _TREES_A_FOLD, seed) for seed, rows in enumerate(members)]


def _consecutive_folds(members: Flags) -> Positions:
    """Folds of consecutive rows, so that one incident seldom vouches for itself."""
    return np.asarray(np.maximum(np.cumsum(members) - 1, 0) * FOLDS // int(members.sum()))


def _out_of_fold(
    scorers: Sequence[Callable[[Floats], Floats]],
    folds: Positions,
    wanted: Positions,
    signals: Callable[[Positions], Signals],
) -> Floats:
    """Each wanted row's score by its own fold's scorer, and 0 for the others."""
    scores = np.zeros(len(folds))
    for fold, score in enumerate(scorers):
        members = wanted[folds[wanted] == fold]
        for start in range(0, len(members), _BLOCK_ROWS):
            rows = members[start : start + _BLOCK_ROWS]
            scores[rows] = score(signals(rows).terms)
    return scores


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
