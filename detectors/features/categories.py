"""Counts of a categorical feature, and how surprising each of its values is."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.core.serialisation import Stored

MAX_KEPT = 20_000  # bounds the size of a model; rarer values count as never seen


def never_seen(rows: float) -> float:
    """The surprise, in nats, of something that none of so many rows showed."""
    return 2 * math.log(rows + 1)


@dataclass(frozen=True)
class Categories(Stored, tag="categories"):
    """Rows by value, commonest first. A null is a value like any other."""

    counts: Mapping[str | None, int]

    @staticmethod
    def of(values: pa.Array) -> "Categories":
        found = values.value_counts()
        return _ranked(dict(zip(found.field("values").to_pylist(), found.field("counts").to_pylist(), strict=True)))

    @staticmethod
    def merge(parts: Sequence["Categories"]) -> "Categories":
        total: Counter[str | None] = Counter()
        for part in parts:
            total.update(part.counts)
        return _ranked(total)

    def times(self, copies: int) -> "Categories":
        return Categories({value: count * copies for value, count in self.counts.items()})

    @cached_property
    def rows(self) -> int:
        return sum(self.counts.values())

    @property
    def commonest(self) -> str | None:
        return next(iter(self.counts))

    @property
    def least_surprise(self) -> float:
        """-log p of the commonest value."""
        return math.log(self.rows / self.counts[self.commonest])

    @cached_property
    def _unseen(self) -> float:
        # Values seen once show that new ones keep arriving (Good and Turing), which makes the next less odd.
        once = sum(count == 1 for count in self.counts.values())
        return max(never_seen(self.rows) - 2 * math.log1p(once), math.log(2 * self.rows))

    @cached_property
    def _tail(self) -> tuple[Floats, Floats]:
        counts, values = np.unique(list(self.counts.values()), return_counts=True)
        surprises = np.log(self.rows / counts) - self.least_surprise
        as_rare = np.log(self.rows / np.cumsum(counts * values))
        # Good and Turing count the values seen once. Those seen a few times also say that new ones will come.
        new = max(math.log(self.rows / np.sum(values / counts)), as_rare[0] + math.log(2))
        return np.append(surprises[::-1], self._unseen - self.least_surprise), np.append(as_rare[::-1], new)

    def rarity(self, surprise: Floats) -> Floats:
        """-log of the share of rows that are this surprising: one of a thousand equal values is not rare."""
        return np.interp(surprise, *self._tail)

    def surprise(self, values: pa.Array) -> Floats:
        """-log p of each value, less that of the commonest."""
        encoded = values.dictionary_encode(null_encoding="encode")
        counts = np.array([self.counts.get(value, 0) for value in encoded.dictionary.to_pylist()])
        nats = np.where(counts > 0, np.log(self.rows / np.maximum(counts, 1)), self._unseen)
        return np.maximum(nats - self.least_surprise, 0.0)[np.from_dlpack(encoded.indices).astype(np.intp)]


def _ranked(counts: Mapping[str | None, int]) -> Categories:
    ordered = sorted(counts.items(), key=lambda item: (-item[1], item[0] is None, item[0]))
    return Categories(dict(ordered[:MAX_KEPT]))
