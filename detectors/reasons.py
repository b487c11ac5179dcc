"""Accounts of point scores, in original units."""

import math

import numpy as np
import pyarrow as pa

from oddlot.detectors.account import MAX_CONTRIBUTIONS, Account, Contribution, describe_category, describe_number
from oddlot.detectors.arrays import Floats, ratio
from oddlot.detectors.encoding import Encoded, Encoder
from oddlot.detectors.reading import numbers, texts

USUAL_DEVIATIONS = 2.0
MAX_NAMED = 3
_EMPTY = Account("not scored: every feature is missing", ())


def point_accounts(encoder: Encoder, table: pa.Table, encoded: Encoded, shares: Floats) -> list[Account]:
    """`shares` has a column for each numeric feature and then each categorical one."""
    shares = ratio(shares, shares.sum(axis=1, keepdims=True))
    order = np.argsort(-shares, axis=1, kind="stable")[:, :MAX_CONTRIBUTIONS]
    shares = np.take_along_axis(shares, order, axis=1)
    named = (shares >= shares[:, :1] / 4) & (shares > 0) & (np.arange(order.shape[1]) < MAX_NAMED)
    named[:, 0] = True
    facts = _Facts(encoder, table, encoded)
    empty = np.zeros(len(order), bool) if encoded.empty is None else encoded.empty
    rows = zip(order.tolist(), shares.tolist(), named.tolist(), strict=True)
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
        self.categories = dict(zip(features.categorical, encoder.categories, strict=True))

    def account(self, row: int, order: list[int], shares: list[float], named: list[bool]) -> Account:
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
        return Account(self._reason([part for part in parts if part.named]), tuple(parts))

    def _reason(self, named: list[Contribution]) -> str:
        reason = "; ".join(map(self._describe, named))
        return f"each is usual alone, so only their combination counts: {reason}" if _all_usual(named) else reason

    def _describe(self, part: Contribution) -> str:
        if counts := self.categories.get(part.feature):
            value = None if part.value is None else str(part.value)
            return describe_category(part.feature, value, counts.counts.get(value, 0) / counts.rows)
        if part.low is None or part.high is None:
            return f"{part.feature} had no values in training"
        return describe_number(part.feature, None if part.value is None else float(part.value), part.low, part.high)


def _all_usual(named: list[Contribution]) -> bool:
    return len(named) > 1 and all(
        isinstance(part.value, float) and part.low is not None and part.low <= part.value <= (part.high or 0)
        for part in named
    )
