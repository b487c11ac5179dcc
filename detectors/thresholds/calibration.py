"""From any measure of oddness to nats: -log of the chance that a new normal row measures as high."""

from dataclasses import dataclass

import numpy as np

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.thresholds.validation_scores import Ranking

_TAIL_SHARE, _FEWEST_TAIL_ROWS, _MOST_TAIL_ROWS = 0.05, 40, 400  # under the tail, the rows' own shares are used
_FEWEST_COUNTED, _LEAST_COUNTED_SHARE = 4, 0.0025  # rows whose own share is believed
_HELD = 0.9  # under 1, so that the curve never stops rising
_LEAST_RISE = 1e-6  # from knot to knot, so that unequal measures never tie
_BULK_KNOTS = 24
TAIL_KNOTS = np.concatenate([np.geomspace(0.1, 1e6, 50), np.geomspace(1e8, 1e64, 15)])  # in scales past the start
_SHAPES = np.geomspace(0.02, 2, 16)[:, None, None]  # from next to exponential to that of a squared Cauchy variable
_SCALES = np.geomspace(1 / 3, 3, 21)[None, :, None]  # times the scale that the median excess suggests


@dataclass(frozen=True)
class Calibration(Stored, tag="calibration"):
    """An increasing curve through `nats` at `knots`, which are asinh((measure - start) / scale)."""

    start: float
    scale: float
    knots: Floats
    nats: Floats

    @staticmethod
    def learn(normal: Ranking, least_scale: float) -> "Calibration":
        """`least_scale` keeps tied measures from making every small step look rare."""
        rows = normal.rows
        tail_rows = min(max(_TAIL_SHARE * rows, _FEWEST_TAIL_ROWS), _MOST_TAIL_ROWS, rows / 3)
        start = normal.level(tail_rows / rows)
        top = normal.where(normal.scores > start)
        excess = top.scores - start
        scale = max(float(np.median(excess)) / np.log(2) if len(excess) else 0, least_scale)
        shares = np.geomspace(1, tail_rows / rows, _BULK_KNOTS)
        bulk = np.unique([*normal.levels(np.append(shares, 1 - shares[1] / 2)), start])
        bulk = bulk[bulk <= start]
        as_high = np.cumsum(normal.weights)[np.searchsorted(-normal.scores, -bulk, side="right") - 1]
        tail = np.log((rows + 1) / (top.rows + 0.5)) + _predictive_nats(np.maximum(excess / scale, 0.05))
        # No smooth tail fits a clump of rows, so the curve is held near the rows' own shares while those are known.
        beyond = np.append(0, np.cumsum(top.weights))[np.searchsorted(-excess, -scale * TAIL_KNOTS)]
        known = beyond >= max(_FEWEST_COUNTED, _LEAST_COUNTED_SHARE * rows)
        overstated = np.where(known, tail - np.log((rows + 1) / (beyond + 0.5)), 0)
        tail -= _HELD * np.maximum.accumulate(overstated.clip(0))
        knots = np.arcsinh(np.concatenate([[-TAIL_KNOTS[-1]], (bulk - start) / scale, TAIL_KNOTS]))
        # The first knot keeps the order of measures below all that were seen.
        nats = np.concatenate([[0], np.log((rows + 1) / as_high), tail])
        return Calibration(start, scale, knots, np.maximum.accumulate(nats) + _LEAST_RISE * np.arange(len(nats)))

    def __call__(self, measures: Floats) -> Floats:
        return np.interp(np.arcsinh((measures - self.start) / self.scale), self.knots, self.nats)


def _predictive_nats(excess: Floats) -> Floats:
    """At `TAIL_KNOTS`, by the average of generalised Pareto tails, each weighted by how well it fits `excess`.

    One fitted tail would be sure of a shape that few rows cannot show. The average is as heavy as the rows allow, and
    far out it grows with the log of the measure.
    """
    fit = -(np.log(_SCALES) + (1 + 1 / _SHAPES) * np.log1p(_SHAPES * excess / _SCALES)).sum(axis=2, keepdims=True)
    beyond = fit - np.log1p(_SHAPES * TAIL_KNOTS / _SCALES) / _SHAPES
    return np.asarray(np.logaddexp.reduce(fit.ravel()) - np.logaddexp.reduce(beyond.reshape(fit.size, -1), axis=0))
