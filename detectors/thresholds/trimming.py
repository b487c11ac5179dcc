"""Telling an unlabelled incident among the validation scores from a tail that is merely heavy."""

import math

import numpy as np

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.core.batch import ANOMALOUS, UNKNOWN
from oddlot.detectors.thresholds.validation_scores import Ranking

_HEAVIEST_SHAPE = 2.0  # that of a squared Cauchy variable
_SURE = 9.0  # nats
_WIDTHS = (1, 4, 16, 64)
_HANDFUL = 5
_STRAY_GAP = 3.0


def normal_rows(ranking: Ranking, usual_limit: float) -> Ranking:
    """Without labelled anomalies, and without unlabelled rows that stand apart above `usual_limit`."""
    others = ranking.where(ranking.labels != ANOMALOUS)
    if not (others.labels == UNKNOWN).any():
        return others
    middle = others.level(0.5)
    upper = others.where(others.scores > middle)
    if len(upper.scores) < 4:
        return others
    origin = 2 * middle - others.level(0.25)
    excess, limit = upper.scores - origin, usual_limit - origin
    level = min(_break(excess, upper.weights, limit), _shelf(excess, upper.weights, limit))
    return others.where((others.scores - origin <= level) | (others.labels != UNKNOWN))


def without_strays(normal: Ranking, usual_limit: float) -> Ranking:
    """Without those of the top handful, whatever their label, that lie above a gap far wider than the tail's own."""
    handful = _handful(normal, usual_limit)
    excess = normal.scores - (2 * normal.level(0.5) - normal.level(0.25))
    below = excess[handful : handful + min(len(excess) // 5, 31)]
    below = below[below > 0]
    shape = min(float(np.log(below / below[-1]).mean()), _HEAVIEST_SHAPE) if len(below) else 0.0  # Hill's estimate
    rank = np.arange(1, handful + 1)
    apart = excess[:handful] > excess[rank] * _STRAY_GAP * np.exp(2 * shape / rank)
    return normal.where(np.arange(len(excess)) >= rank[apart].max(initial=0))


def without_handful(normal: Ranking, usual_limit: float) -> Ranking:
    """Without the few highest rows, gross or not."""
    return normal.where(np.arange(len(normal.scores)) >= _handful(normal, usual_limit))


def _handful(normal: Ranking, usual_limit: float) -> int:
    return min(_HANDFUL, len(normal.scores) // 10, int(np.count_nonzero(normal.scores > usual_limit)))


def _break(excess: Floats, weights: Floats, limit: float) -> float:
    """The lowest score above which rows lie far wider apart than the rows just below would have them."""
    logs = np.log(excess)
    # In a Pareto tail these spacings are independent and exponential, with the shape as their mean (Rényi).
    spacings = (np.cumsum(weights) / weights)[:-1] * -np.diff(logs)
    total, at = np.concatenate([[0], np.cumsum(spacings)]), np.arange(1, len(excess))
    end = np.minimum(at + 50, len(spacings))
    shape = np.minimum((total[end] - total[at] + 1) / (end - at + 1), _HEAVIEST_SHAPE) + 0.02
    apart = np.zeros(len(at), bool)
    for width in _WIDTHS:
        first = np.maximum(at - width, 0)
        heavier = np.maximum((total[at] - total[first]) / (at - first) / (2 * shape), 1)
        sure = (at - first) * (heavier - 1 - np.log(heavier)) > _SURE
        apart |= sure & (excess[first] > limit) & (logs[first] - logs[at] > 0.3)
    if not apart.any():
        return math.inf
    last = int(at[apart][-1])  # a stretch that ends here holds the break: find where in it the wide spacings stop
    start = max(last - _WIDTHS[-1], 0)
    return float(excess[start + 1 + np.argmax(np.cumsum(spacings[start:last] - 5 * shape[last - 1]))])


def _shelf(excess: Floats, weights: Floats, limit: float) -> float:
    """Well past the point where doubling the score first loses fewer rows than even the heaviest tail would."""
    above = np.cumsum(weights)
    lost = 1 - np.concatenate([[0], above])[np.searchsorted(-excess, -2 * excess)] / above
    expected = 1 - 2 ** (-1 / _HEAVIEST_SHAPE)
    flat = (lost < expected / 2) & (above / weights * (expected - lost) ** 2 > _SURE * expected) & (excess > limit)
    return 3 * float(excess[flat][-1]) if flat.any() else math.inf
