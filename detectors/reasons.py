"""Accounts of point scores, in original units."""

import math

import numpy as np
import pyarrow as pa

from oddlot.detectors.account import MAX_CONTRIBUTIONS, Account, Contribution, describe_category, describe_number
from oddlot.detectors.arrays import Flags, Floats, ratio
from oddlot.detectors.encoding import Encoded, Encoder
from oddlot.detectors.reading import numbers, texts

USUAL_DEVIATIONS = 2.0
EXTREME_DEVIATIONS = 3.0
MAX_NAMED = 3
_COMBINATION = "an odd combination, though no value is extreme: "
NOT_ODD = "under the threshold: "
_EMPTY = Account("not scored: every feature is missing", ())


def point_accounts(encoder: Encoder, table: pa.Table, encoded: Encoded, shares: Floats, odd: Flags) -> list[Account]:
    """`odd` marks rows over the threshold. `shares` has a column for each feature, numeric ones first."""
    shares = ratio(shares, shares.sum(axis=1, keepdims=True))
    order = np.argsort(-shares, axis=1, kind="stable")[:, :MAX_CONTRIBUTIONS]
    shares = np.take_along_axis(shares, order, axis=1)
    named = (shares >= shares[:, :1] / 4) & (shares > 0) & (np.arange(order.shape[1]) < MAX_NAMED)
    named[:, 0] = True
    facts = _Facts(encoder, table, encoded)
    # A category or a null counts as extreme here, so that it is never called part of a combination.
    deviations = np.pad(np.abs(encoded.points.z), ((0, 0), (0, len(encoder.categories))), constant_values=np.inf)
    if encoded.points.missing is not None:
        deviations[np.nonzero(encoded.points.missing)] = np.inf
    mild = ((np.take_along_axis(deviations, order, axis=1) < EXTREME_DEVIATIONS) | ~named).all(axis=1)
    openings = np.where(odd, np.where(mild & (named.sum(axis=1) > 1), _COMBINATION, ""), NOT_ODD)
    empty = np.zeros(len(order), bool) if encoded.empty is None else encoded.empty
    rows = zip(openings.tolist(), order.tolist(), shares.tolist(), named.tolist(), strict=True)
    return [_EMPTY if empty[row] else facts.account(row, *ranked) for row, ranked in enumerate(rows)]


class _Facts:
    def __init__(self, encoder: Encoder, table: pa.Table, encoded: Encoded) -> None:
        features, points, moments = encoder.features, encoded.points, encoder.moments
        centre = np.broadcast_to(points.centre, points.z.shape)
        reach = USUAL_DEVIATIONS * points.spread
        low, high = (np.clip(centre + side * reach, moments.low, moments.high) for side in (-1, 1))
        usual = [features.original(part) for part in (centre, low, high)]
        self.numeric = np.stack([numbers(table, features.numeric), *usual], axis=2)
        self.names = (*features.numeric, *features.categorical)
        self.texts = [texts(table, name).to_pylist() for name in features.categorical]
        self.groups = encoder.baselines.describe(table) if encoder.baselines else []
        self.categories = dict(zip(features.categorical, encoder.categories, strict=True))

    def account(self, row: int, opening: str, order: list[int], shares: list[float], named: list[bool]) -> Account:
        numeric = self.numeric[row].tolist()
        parts = []
        for position, share, is_named in zip(order, shares, named, strict=True):
            name = self.names[position]
            if position < len(numeric):
                value, expected, low, high = numeric[position]
                if not math.isfinite(expected + low + high):
                    expected = low = high = None
                value = None if math.isnan(value) else value
            else:
                value, expected = self.texts[position - len(numeric)][row], self.categories[name].commonest
                low = high = None
            parts.append(Contribution(name, value, expected, low, high, share, is_named))
        reason = opening + "; ".join(self._describe(part) for part in parts if part.named)
        return Account(f"{reason} for {self.groups[row]}" if self.groups else reason, tuple(parts))

    def _describe(self, part: Contribution) -> str:
        if counts := self.categories.get(part.feature):
            value = None if part.value is None else str(part.value)
            return describe_category(part.feature, value, counts.counts.get(value, 0) / counts.rows)
        if part.low is None or part.high is None:
            return f"{part.feature} had no values in training"
        return describe_number(part.feature, None if part.value is None else float(part.value), part.low, part.high)
