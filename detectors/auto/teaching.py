"""From labelled validation rows to a learned score, and to honest scores for those same rows."""

import math
from dataclasses import dataclass

import numpy as np

from oddlot.detectors.arrays import Flags, Floats, Positions
from oddlot.detectors.auto.learned import Examples, Learned
from oddlot.detectors.batch import ANOMALOUS, UNKNOWN
from oddlot.detectors.epsilon import Policy, choose_threshold
from oddlot.detectors.evidence import Evidence, Ranking
from oddlot.detectors.scorer import RARE
from oddlot.detectors.stored import Stored
from oddlot.detectors.tail import normal_rows

NOVEL_SHARE = 1e-4
_FALSE_ALERTS_PER_ANOMALY = 0.03  # what novelty may cost in precision
_STEEPNESS = 3.0
_MAX_ANOMALIES, _MAX_HARD, _MAX_EASY = 1500, 1000, 3000


@dataclass(frozen=True)
class Lesson(Stored):
    """The learned score and the novelty, each shifted to flag a row by itself from about 7."""

    learned: Learned
    learned_cut: float
    novelty_cut: float

    def score(self, log_odds: Floats, novelty: Floats) -> Floats:
        return RARE + np.maximum(log_odds - self.learned_cut, _STEEPNESS * (novelty - self.novelty_cut))


def teach(evidence: Evidence, terms: Floats, width: int, usual_limit: float) -> tuple[Lesson, Ranking]:
    """`evidence` holds novelty scores. The ranking scores each row by a fit that did not see it."""
    novelty, labels, weights = evidence.scores, evidence.labels, evidence.weights
    normal, odd = normal_rows(evidence.ranking(), usual_limit), labels == ANOMALOUS
    gross = (labels == UNKNOWN) & (novelty > normal.scores[normal.labels == UNKNOWN].max(initial=-math.inf))
    folds = Examples(terms, odd, weights, width).folds()
    rows, stands_for = _thinned(odd, ~odd & ~gross, novelty, weights)
    learned, partial = Learned.fit(Examples(terms[rows], odd[rows], stands_for, width), folds[rows])
    log_odds = np.empty(len(terms))
    for fold, without in enumerate(partial):
        log_odds[folds == fold] = without.score(terms[folds == fold])
    cut = choose_threshold(Ranking.of(log_odds[~gross], labels[~gross], weights[~gross]), Policy())[0].threshold
    allowed = min(max(2 * NOVEL_SHARE, _FALSE_ALERTS_PER_ANOMALY * odd.sum() / normal.rows), 0.5)
    lesson = Lesson(learned, cut, max(normal.level(allowed), -math.log(NOVEL_SHARE)))
    return lesson, Ranking.of(lesson.score(log_odds, novelty), labels, weights)


def _thinned(odd: Flags, normal: Flags, novelty: Floats, weights: Floats) -> tuple[Positions, Floats]:
    """A bounded set of rows to fit on, which keeps the normal rows most like anomalies, and what each stands for."""
    others = np.flatnonzero(normal)
    others = others[np.argsort(-novelty[others], kind="stable")]
    strata = ((np.flatnonzero(odd), _MAX_ANOMALIES), (others[:_MAX_HARD], _MAX_HARD), (others[_MAX_HARD:], _MAX_EASY))
    rows, stands_for = [], []
    for members, limit in strata:
        kept, share = members, weights[members]
        if len(members) > limit:
            total = np.cumsum(share)
            picks, counts = np.unique(
                np.searchsorted(total, (np.arange(limit) + 0.5) * total[-1] / limit), return_counts=True
            )
            kept, share = members[picks], counts * total[-1] / limit
        rows.append(kept)
        stands_for.append(share)
    order = np.argsort(np.concatenate(rows))
    return np.concatenate(rows)[order], np.concatenate(stands_for)[order]
