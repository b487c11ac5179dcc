"""Telling an unlabelled incident among the validation scores from a tail that is merely heavy."""

import math

import numpy as np

from oddlot.detectors.core.arrays import Flags, Floats, Labels
from oddlot.detectors.core.batch import ANOMALOUS, UNKNOWN
from oddlot.detectors.thresholds.validation_scores import Ranking

_HEAVIEST_SHAPE = 2.0  # that of a squared Cauchy variable
_SIGNIFICANT_NATS = 9.0  # a log likelihood ratio that chance gives about once in 8,000 tries
_WIDTHS = (1, 4, 16, 64)  # runs of spacings that are tested: a gap may be one step, or spread over many rows
_TOP_ROWS = 5  # the most that are set aside on a gap alone, where rows are too few for a test
_ISOLATING_GAP = 3.0  # the ratio between neighbouring scores that counts as such a gap in a light tail
_HILL_ROWS = 31  # scores just under the top rows, from which the tail's shape is estimated
_LOCAL_SPACINGS = 50  # spacings just under a candidate gap, likewise
_MIN_LOG_GAP = 0.3  # scores must also rise by about a third across a gap, however significant it is
_WIDE_SPACING = 5  # times the expected spacing, which chance exceeds under 1% of the time
_PLATEAU_MARGIN = 3  # times the score where a plateau begins, so that the end of the normal tail is kept


def normal_rows(ranking: Ranking, usual_limit: float) -> Ranking:
    """Without labelled anomalies, and without unlabelled rows that stand apart above `usual_limit`."""
    others = ranking.where(ranking.labels != ANOMALOUS)
    if not (others.labels == UNKNOWN).any():
        return others
    middle = others.level(0.5)
    upper = others.where(others.scores > middle)
    if len(upper.scores) < 4:
        return others
    origin = _origin(others)
    excess, limit = upper.scores - origin, usual_limit - origin
    level = min(_gap_level(excess, upper.weights, limit), _plateau_level(excess, upper.weights, limit))
    return others.where((others.scores - origin <= max(level, limit)) | (others.labels != UNKNOWN))


def was_trimmed(scores: Floats, labels: Labels, normal: Ranking) -> Flags:
    """Which of these rows, in their own order, `normal_rows` left out of `normal` for standing apart."""
    return np.asarray((labels == UNKNOWN) & (scores > normal.scores[normal.labels == UNKNOWN].max(initial=-math.inf)))


def without_isolated_top_rows(normal: Ranking, usual_limit: float) -> Ranking:
    """Without those of the top few rows, whatever their label, that lie above a gap far wider than the tail's own."""
    top = _top_count(normal, usual_limit)
    excess = normal.scores - _origin(normal)
    below = excess[top : top + min(len(excess) // 5, _HILL_ROWS)]
    below = below[below > 0]
    shape = min(float(np.log(below / below[-1]).mean()), _HEAVIEST_SHAPE) if len(below) else 0.0  # Hill's estimate
    rank = np.arange(1, top + 1)
    apart = excess[:top] > excess[rank] * _ISOLATING_GAP * np.exp(2 * shape / rank)
    return normal.where(np.arange(len(excess)) >= rank[apart].max(initial=0))


def without_top_rows(normal: Ranking, usual_limit: float) -> Ranking:
    """Without the few highest rows, outliers or not."""
    return normal.where(np.arange(len(normal.scores)) >= _top_count(normal, usual_limit))


def _origin(ranking: Ranking) -> float:
    """The median, less its distance to the upper quartile. Ratios of scores are taken from here, as 0 is arbitrary."""
    return 2 * ranking.level(0.5) - ranking.level(0.25)


def _top_count(normal: Ranking, usual_limit: float) -> int:
    return min(_TOP_ROWS, len(normal.scores) // 10, int(np.count_nonzero(normal.scores > usual_limit)))


def _gap_level(excess: Floats, weights: Floats, limit: float) -> float:
    """The lowest score above which rows lie far wider apart than the rows just below would have them."""
    logs = np.log(excess)
    # In a Pareto tail these spacings are independent and exponential, with the shape as their mean (Rényi).
    spacings = (np.cumsum(weights) / weights)[:-1] * -np.diff(logs)
    total, at = np.concatenate([[0], np.cumsum(spacings)]), np.arange(1, len(excess))
    end = np.minimum(at + _LOCAL_SPACINGS, len(spacings))
    shape = np.minimum((total[end] - total[at] + 1) / (end - at + 1), _HEAVIEST_SHAPE) + 0.02
    apart = np.zeros(len(at), bool)
    for width in _WIDTHS:
        first = np.maximum(at - width, 0)
        heavier = np.maximum((total[at] - total[first]) / (at - first) / (2 * shape), 1)
        sure = (at - first) * (heavier - 1 - np.log(heavier)) > _SIGNIFICANT_NATS
        apart |= sure & (excess[first] > limit) & (logs[first] - logs[at] > _MIN_LOG_GAP)
    if not apart.any():
        return math.inf
    last = int(at[apart][-1])  # a stretch that ends here holds the break: find where in it the wide spacings stop
    start = max(last - _WIDTHS[-1], 0)
    return float(excess[start + 1 + np.argmax(np.cumsum(spacings[start:last] - _WIDE_SPACING * shape[last - 1]))])


def _plateau_level(excess: Floats, weights: Floats, limit: float) -> float:
    """Well past the point where doubling the score first loses fewer rows than even the heaviest tail would."""
    above = np.cumsum(weights)
    lost = 1 - np.concatenate([[0], above])[np.searchsorted(-excess, -2 * excess)] / above
    expected = 1 - 2 ** (-1 / _HEAVIEST_SHAPE)
    flat = (
        (lost < expected / 2)
        & (above / weights * (expected - lost) ** 2 > _SIGNIFICANT_NATS * expected)
        & (excess > limit)
    )
    return _PLATEAU_MARGIN * float(excess[flat][-1]) if flat.any() else math.inf
