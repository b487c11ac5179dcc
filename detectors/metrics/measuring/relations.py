"""Finding the pairs of columns whose values belong together.

A pair is related if recent rows hold few pairs of values that older rows did not, and would hold many if one column
were shuffled. Numbers take part by their value, where values recur, and by their quantile bin.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from oddlot.detectors.core.arrays import Flags, Floats, Positions
from oddlot.detectors.metrics.profiling.columns import NULL, Keys

BINS = 16
MOST_VIEWS, MOST_RELATIONS = 64, 16
# For each column: the partners that are tried, and those that are kept.
TRIED, KEPT = 3, 2
SCREENED_ROWS = 3000
# Rows that agree on one column must agree on the other this much more than by chance (Cohen's kappa).
LEAST_AGREEMENT = 0.08
LEAST_SHUFFLED_NEW, LEAST_RATIO, LEAST_ROWS = 0.15, 5.0, 40
_TABLE_BITS = 20
_MIXER = np.uint32(0x9E3779B1)


@dataclass(frozen=True, eq=False)
class View:
    """A column by its values or, given edges, by the bins between them."""

    column: str
    edges: NDArray[np.float32] | None = None

    def of(self, keys: Keys) -> Keys:
        if self.edges is None:
            return keys
        bins = (keys.view(np.float32) > self.edges[:, None]).sum(axis=0, dtype=np.uint8)
        return np.where(keys == NULL, NULL, bins)


def binned(column: str, keys: Keys) -> View:
    ordered = np.sort(keys[keys != NULL].view(np.float32))
    return View(column, ordered[np.arange(1, BINS) * len(ordered) // BINS])


def _mixed(keys: Keys) -> Keys:
    keys = (keys ^ keys >> np.uint32(16)) * _MIXER
    return (keys ^ keys >> np.uint32(15)) * _MIXER


def pair_keys(first: Keys, second: Keys) -> Keys:
    return _mixed(first) + second


def find_relations(views: list[View], pool: Mapping[str, Keys], partitions: Positions) -> list[tuple[View, View]]:
    """`pool` holds sampled rows in time order, and `partitions` numbers the partition of each."""
    views = views[:MOST_VIEWS]
    if len(views) < 2:
        return []
    keys = np.array([view.of(pool[view.column]) for view in views])
    step = -(-len(partitions) // SCREENED_ROWS)
    agreement = _agreement(np.ascontiguousarray(keys[:, ::step]), partitions[::step])
    names = np.array([view.column for view in views], object)
    agreement[names[:, None] == names] = 0
    tried = {
        (min(one, other), max(one, other))
        for other in range(len(views))
        for one in np.argsort(-agreement[:, other], kind="stable")[:TRIED].tolist()
        if agreement[one, other] >= LEAST_AGREEMENT
    }
    older = int(partitions.searchsorted(partitions[-1] * 3 // 4, "right"))
    known = {at: _among(keys[at, older:], keys[at, :older]) & (keys[at, older:] != NULL) for at in set().union(*tried)}
    scored = sorted((-_strength(keys[a], keys[b], older, known[a] & known[b]), a, b) for a, b in tried)
    chosen: dict[frozenset[str], tuple[View, View]] = {}
    for negated, a, b in scored:
        columns = frozenset((names[a], names[b]))
        has_room = any(sum(name in pair for pair in chosen) < KEPT for name in columns)
        if negated < 0 and columns not in chosen and has_room and len(chosen) < MOST_RELATIONS:
            chosen[columns] = (views[a], views[b]) if names[a] < names[b] else (views[b], views[a])
    return list(chosen.values())


def _agreement(keys: Keys, partitions: Positions) -> Floats:
    """At [a, b]: how far rows of different partitions that are equal in a are equal in b, beyond chance."""
    # Neighbours then come from different partitions.
    mixed = np.argsort(_mixed(np.arange(len(partitions), dtype=np.uint32)))
    rows, partitions = keys.T[mixed], partitions[mixed]
    chance = ((rows[1:] == rows[:-1]).sum(axis=0) + 0.5) / len(rows)
    agreement, positions = np.zeros((len(keys), len(keys))), np.arange(len(rows))
    for at, values in enumerate(rows.T):
        order = (np.sort(values.astype(np.int64) << 16 | positions) & 0xFFFF).astype(np.intp)  # a quick stable sort
        one, other = order[:-1], order[1:]
        alike = (values[one] == values[other]) & (values[one] != NULL) & (partitions[one] != partitions[other])
        if np.count_nonzero(alike) >= LEAST_ROWS:
            equal = rows.take(one[alike], axis=0) == rows.take(other[alike], axis=0)
            agreement[at] = (equal.mean(axis=0) - chance) / (1 - chance)
    return agreement


def _strength(first: Keys, second: Keys, older: int, known: Flags) -> float:
    """How many times more pairs are new after shuffling, weighted by the share of rows judged; 0 if too few."""
    a, b = first[older:][known], second[older:][known]
    if len(a) < LEAST_ROWS:
        return 0.0
    queries = np.concatenate([pair_keys(a, b), pair_keys(a, np.roll(b, len(b) // 2))])
    real, shuffled = 1 - _among(queries, pair_keys(first[:older], second[:older])).reshape(2, -1).mean(axis=1)
    if shuffled < max(LEAST_SHUFFLED_NEW, LEAST_RATIO * real):
        return 0.0
    return float(shuffled / (real + 0.01) * known.mean())


def _among(keys: Keys, others: Keys) -> Flags:
    """By a table of hashes, which takes about one absent key in a hundred for present."""
    table, shift = np.zeros(1 << _TABLE_BITS, bool), np.uint32(32 - _TABLE_BITS)
    table.put(_mixed(others) >> shift, True)
    found: Flags = table.take(_mixed(keys) >> shift)
    return found
