"""How often normal rows score high: a generalised Pareto tail."""

import math
from dataclasses import dataclass, replace

import numpy as np

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.thresholds.validation_scores import MIN_TOP, Ranking

CHANCE_ROWS = 0.05  # how many rows of a clean table may pass a level that is beyond chance, on average
_FEWEST_COUNTED = 100  # rows, so that this level stays over the usual threshold
_CLEARLY_HEAVY = 0.2  # a shape from which the fifth moment is infinite
_MIN_PARETO_ROWS = 20  # with fewer, the shape is mostly noise, and the tail is taken to be exponential
_FEWEST_FOR_SHAPE = 24  # asks for a few more than that, as ties at the start drop out
_TAIL_SHARE = 0.1  # the usual rule of thumb for peaks over a threshold
_PLAUSIBLE_TOP_THREE = (0.3, 9)  # rows that a tail which fits may expect at or above the third highest score
_NARROWING, _MIN_NARROW_ROWS = 8, 50  # a tail that misses those is refitted on an eighth of its rows, if enough
_CALIBRATED_ROWS, _PRIOR_ROWS = 100, 30  # the most that correct a calibrated tail, and what it counts for itself
_MAX_EXCESS = 6.0  # in nats: what one row can add to that correction
_GRID_POINTS = 32  # of the profile likelihood


@dataclass(frozen=True)
class Tail(Stored, tag="tail"):
    """A share `share` of normal rows exceed `start`, by amounts with this shape and scale.

    Past an excess of `horizon` scales, the tail stops flattening and goes on as an exponential one.
    """

    start: float
    share: float
    shape: float
    scale: float
    rows: int
    horizon: float = math.inf

    @staticmethod
    def fit(normal: Ranking, rows: float) -> "Tail":
        """From about the highest `rows` rows."""
        start = normal.level(min(rows / normal.rows, 0.5))
        top = normal.where(normal.scores > start)
        excess = top.scores - start
        if len(excess) < _MIN_PARETO_ROWS or excess[0] < 2 * excess[-1]:
            scale = float(excess.mean()) if len(excess) else max(start - normal.scores[-1], 1e-9 * abs(start), 1e-12)
            return Tail(start, max(top.rows, 1) / (normal.rows + 1), 0.0, scale, max(len(excess), 1))
        return Tail(start, top.rows / normal.rows, *_pareto(excess, top.weights), len(excess))

    @property
    def shape_error(self) -> float:
        return (1 + self.shape) / math.sqrt(self.rows)

    @property
    def least_shape(self) -> float:
        """The heaviness that the rows clearly show: two standard errors under the fit, and at least exponential."""
        return max(self.shape - 2 * self.shape_error, 0)

    def cautious(self) -> "Tail":
        """Heavier by about the error of the fit, but only if it is clearly heavy: noise must not hide extreme rows."""
        noise = 1 / math.sqrt(self.rows)
        sure = max(self.shape - noise / 2, 0)
        shape = min(sure + 2 * max(sure - _CLEARLY_HEAVY, 0), self.shape + 1.5 * self.shape_error)
        return replace(self, shape=shape, scale=self.scale * (1 + noise) * (1 + max(self.shape - shape, 0)))

    def with_horizon(self) -> "Tail":
        """A mild or doubtful shape holds only as far out as the top three rows: beyond, it would excuse any score."""
        if self.shape - 4 * self.shape_error > 2 * _CLEARLY_HEAVY:
            return self
        return replace(self, horizon=self._excess(math.log(max(self.rows / 3, 1))))

    def nats(self, scores: Floats) -> Floats:
        """-log of the share of the tail that lies beyond each score."""
        excess = np.maximum(scores - self.start, 0) / self.scale
        if not self.shape:
            return excess
        nats = np.log1p(self.shape * np.minimum(excess, self.horizon)) / self.shape
        if self.horizon == math.inf:
            return nats
        return nats + np.maximum(excess - self.horizon, 0) / (1 + self.shape * self.horizon)

    def chance(self, scores: Floats) -> Floats:
        return np.where(scores <= self.start, 1.0, self.share * np.exp(-self.nats(scores)))

    def level(self, share: float) -> float:
        """The score that this share of normal rows exceed."""
        return self.start + self.scale * self._excess(max(math.log(self.share / share), 0))

    def _excess(self, nats: float) -> float:
        return math.expm1(min(self.shape * nats, 700)) / self.shape if self.shape else nats


def beyond_chance(rows: float) -> float:
    """In nats: so many normal rows hardly ever hold one this rare."""
    return math.log(max(rows, _FEWEST_COUNTED) / CHANCE_ROWS)


def broad_tail(normal: Ranking, fewest: int = 10) -> Tail:
    """The tail of the highest tenth of the rows, within `fewest` and `MIN_TOP` of them."""
    return _stable_tail(normal, min(max(_TAIL_SHARE * normal.rows, fewest), MIN_TOP))


def cautious_tail(normal: Ranking) -> Tail:
    """The tail by which single rows are judged to be beyond chance."""
    return _best_tail(normal).cautious().with_horizon()


def calibrated_tail(normal: Ranking) -> Tail:
    """Of scores in nats, which should fall off as exp(-score). The rows correct that as far as their number allows."""
    start = normal.level(min(_TAIL_SHARE, _CALIBRATED_ROWS / normal.rows))
    top = normal.where(normal.scores > start)
    excess = float(np.minimum(top.scores - start, _MAX_EXCESS) @ top.weights)
    scale = max((excess + _PRIOR_ROWS) / (top.rows + _PRIOR_ROWS), 1)
    # Few rows place the start loosely too, so it is never under where such scores should put it.
    share = max(top.rows, 1) / (normal.rows + 1)
    return Tail(
        max(start, -math.log(share) - math.log1p(top.rows / _PRIOR_ROWS)), share, 0.0, scale, max(len(top.scores), 1)
    )


def _best_tail(normal: Ranking) -> Tail:
    """The broad tail, unless it misses the highest scores badly: then that of the very top."""
    broad = broad_tail(normal, _FEWEST_FOR_SHAPE)
    expected_in_top_three = normal.rows * broad.cautious().chance(normal.scores[:3])[-1]
    fewest, most = _PLAUSIBLE_TOP_THREE
    if fewest < expected_in_top_three < most:
        return broad
    narrow = _stable_tail(normal, broad.rows / _NARROWING)
    fits_better = narrow.rows >= _MIN_NARROW_ROWS and (narrow.shape > broad.shape) == (expected_in_top_three < 3)
    return narrow if fits_better else broad


def _stable_tail(normal: Ranking, rows: float) -> Tail:
    """A clump of nearly equal scores at the start mimics an extreme shape, but only from that start."""
    tail = Tail.fit(normal, rows)
    if tail.shape < 1:
        return tail
    others = (Tail.fit(normal, rows * factor) for factor in (0.5, 2))
    return next((other for other in others if other.rows >= _MIN_PARETO_ROWS and other.shape < tail.shape / 2), tail)


def _pareto(excess: Floats, weights: Floats) -> tuple[float, float]:
    """Shape and scale by Zhang and Stephens's profile average; never lighter than exponential."""
    weights = weights / weights.sum()
    grid = 1 / excess[0] + (1 - np.sqrt(_GRID_POINTS / (np.arange(_GRID_POINTS) + 0.5))) / (
        3 * excess[int(0.75 * len(excess))]
    )
    shapes = np.log1p(-grid[:, None] * excess) @ weights
    with np.errstate(all="ignore"):
        likelihood = np.nan_to_num(len(excess) * (np.log(-grid / shapes) - shapes - 1), nan=-np.inf)
    posterior = np.exp(likelihood - likelihood.max())
    slope = float(posterior @ grid / posterior.sum())
    shape = float(np.log1p(-slope * excess) @ weights)
    return (shape, -shape / slope) if shape > 1e-6 else (0.0, float(excess @ weights))
