"""From labelled validation rows to a learned score, and to honest scores for those same rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oddlot.detectors.auto.learned import FOLDS, Examples, Learned
from oddlot.detectors.core.arrays import Flags, Floats, Positions
from oddlot.detectors.core.batch import ANOMALOUS, UNKNOWN
from oddlot.detectors.core.scorer import RARE
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.thresholds.epsilon import Policy, choose_threshold
from oddlot.detectors.thresholds.trimming import normal_rows
from oddlot.detectors.thresholds.validation_scores import Ranking, ValidationScores

NOVEL_SHARE = 1e-4
_FALSE_ALERTS_PER_ANOMALY = 0.03  # what flagging new kinds may cost in precision
_STEEPNESS = 3.0
_MAX_ANOMALIES, _MAX_HARD, _MAX_EASY = 1500, 1000, 3000
_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Signals:
    """`excess` is how many margins a row lies beyond the training range."""

    terms: Floats
    novelty: Floats
    excess: Floats


@dataclass(frozen=True)
class Lesson(Stored):
    """Three ways to be flagged, each enough alone and each shifted to cross at about 7, as novelty does."""

    learned: Learned
    learned_cut: float
    novelty_cut: float
    excess_cut: float

    def score(self, log_odds: Floats, novelty: Floats, excess: Floats) -> Floats:
        return RARE + np.maximum(log_odds - self.learned_cut, self.unfamiliarity(novelty, excess))

    def unfamiliarity(self, novelty: Floats, excess: Floats) -> Floats:
        """Above 0 for a row that is flagged whatever the labels showed."""
        beyond = 2 * np.log(np.maximum(excess / self.excess_cut, 1e-9))
        return np.asarray(_STEEPNESS * np.maximum(novelty - self.novelty_cut, beyond))


def teach(
    evidence: ValidationScores, signals: Callable[[Positions], Signals], width: int, usual_limit: float
) -> tuple[Lesson, Ranking]:
    """`evidence` holds novelty scores, in time order. The ranking scores each row by a fit that did not see it."""
    novelty, labels, weights = evidence.scores, evidence.labels, evidence.weights
    normal, odd = normal_rows(evidence.ranking(), usual_limit), labels == ANOMALOUS
    gross = (labels == UNKNOWN) & (novelty > normal.scores[normal.labels == UNKNOWN].max(initial=-math.inf))
    usual, folds = ~odd & ~gross, np.where(odd, _stretches(odd), _stretches(~odd))
    rows, stands_for = _thinned(odd, usual, novelty, weights)
    learned, partial = Learned.fit(Examples(signals(rows).terms, odd[rows], stands_for, folds[rows], width))
    log_odds, excess = _out_of_fold(partial, folds, signals)
    allowed = min(max(2 * NOVEL_SHARE, _FALSE_ALERTS_PER_ANOMALY * odd.sum() / normal.rows), 0.5)
    lesson = Lesson(
        learned,
        choose_threshold(Ranking.of(log_odds[~gross], labels[~gross], weights[~gross]), Policy())[0].threshold,
        max(normal.level(allowed), -math.log(NOVEL_SHARE)),
        max(Ranking.of(excess[usual], labels[usual], weights[usual]).level(allowed), 1.0),
    )
    return lesson, Ranking.of(lesson.score(log_odds, novelty, excess), labels, weights)


def _stretches(members: Flags) -> Positions:
    """Folds of consecutive rows, so that one incident seldom vouches for itself."""
    return np.asarray(np.maximum(np.cumsum(members) - 1, 0) * FOLDS // int(members.sum()))


def _out_of_fold(
    partial: list[Learned], folds: Positions, signals: Callable[[Positions], Signals]
) -> tuple[Floats, Floats]:
    log_odds, excess = np.empty((2, len(folds)))
    for fold, learned in enumerate(partial):
        members = np.flatnonzero(folds == fold)
        for start in range(0, len(members), _BLOCK_ROWS):
            rows = members[start : start + _BLOCK_ROWS]
            found = signals(rows)
            log_odds[rows], excess[rows] = learned.score(found.terms), found.excess
    return log_odds, excess


def _thinned(odd: Flags, usual: Flags, novelty: Floats, weights: Floats) -> tuple[Positions, Floats]:
    """A bounded set of rows to fit on, which keeps the normal rows most like anomalies, and what each stands for."""
    others = np.flatnonzero(usual)
    others = others[np.argsort(-novelty[others], kind="stable")]
    stands_for = np.zeros(len(odd))
    strata = ((np.flatnonzero(odd), _MAX_ANOMALIES), (others[:_MAX_HARD], _MAX_HARD), (others[_MAX_HARD:], _MAX_EASY))
    for members, limit in strata:
        if len(members) <= limit:
            stands_for[members] = weights[members]
        else:
            total = np.cumsum(weights[members])
            step = total[-1] / limit
            np.add.at(stands_for, members[np.searchsorted(total, (np.arange(limit) + 0.5) * step)], step)
    rows = np.flatnonzero(stands_for)
    return rows, stands_for[rows]
