"""Exact nearest neighbours.

With few features a k-d tree finds them. Otherwise one low-precision matrix product rules out nearly every
reference row, with a margin that covers its rounding, and the few that remain are measured in float64.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddlot.detectors.core.arrays import Floats, Positions

BLOCK_CELLS = 1_000_000  # query-reference pairs held at once; a power of two would thrash the cache
SQUARABLE = 1e150


def nearest(queries: Floats, reference: Floats, k: int) -> tuple[Floats, Positions]:
    """Euclidean distances to, and positions of, the `k` reference rows nearest to each query, nearest first.

    Both results have shape (queries, k). Neither depends on the other queries, even where distances tie.
    A query that holds an infinity is infinitely far from every row, and one that holds a NaN gets NaN.

    >>> nearest(np.array([[0.0, 0.0]]), np.array([[3.0, 4.0], [0.0, 1.0]]), k=2)
    (array([[1., 5.]]), array([[1, 0]]))
    """
    return Neighbours(reference, k).nearest(queries)


class Neighbours:
    """Reference rows made ready for many calls of `nearest`."""

    def __init__(self, reference: Floats, k: int) -> None:
        reference = np.ascontiguousarray(reference, np.float64)
        if not 1 <= k <= len(reference):
            raise ValueError(f"k must be between 1 and the {len(reference)} reference rows, not {k}")
        largest = np.abs(reference).max()
        if not np.isfinite(largest):
            raise ValueError("reference rows must be finite")
        self._k, self._kept = k, _without_spare_copies(reference, k)
        self._rows = reference if len(self._kept) == len(reference) else reference[self._kept]
        self._tree_wins = len(self._rows) >= 4 ** (reference.shape[1] + 1) and largest < SQUARABLE

    def nearest(self, queries: Floats) -> tuple[Floats, Positions]:
        queries, k = np.ascontiguousarray(queries, np.float64), self._k
        search = self._search_tree if self._tree_wins else self._search_screened
        if queries.min(initial=0) > -SQUARABLE and queries.max(initial=0) < SQUARABLE:
            distances, indices = search(queries)
        else:
            size = np.abs(queries).max(axis=1)
            distances, indices = np.repeat(size[:, None], k, axis=1), np.tile(np.arange(k), (len(queries), 1))
            ordinary, huge = size < SQUARABLE, (size >= SQUARABLE) & np.isfinite(size)
            distances[ordinary], indices[ordinary] = search(queries[ordinary])
            distances[huge], indices[huge] = self._search_screened(queries[huge])
        return distances, self._kept[indices]

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._rows, leafsize=16, balanced_tree=False)

    @cached_property
    def _coarse_screen(self) -> "_Screen":
        return _Screen(self._rows, self._k, np.float32)

    @cached_property
    def _fine_screen(self) -> "_Screen":
        return _Screen(self._rows, self._k, np.float64)

    def _search_tree(self, queries: Floats) -> tuple[Floats, Positions]:
        # In strips, each query takes nearly the path of the last, which the processor then predicts.
        order = np.argsort(queries[:, 0])
        for strip in _blocks(len(order), 1 + math.isqrt(8 * len(order))):
            order[strip] = order[strip][np.argsort(queries[order[strip], -1])]
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        distances, indices = self._tree.query(queries.take(order, axis=0), self._k)
        return distances.reshape(-1, self._k).take(back, axis=0), indices.reshape(-1, self._k).take(back, axis=0)

    def _search_screened(self, queries: Floats) -> tuple[Floats, Positions]:
        k, reference, screen = self._k, self._rows, self._coarse_screen
        distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.intp)
        for block in _blocks(len(queries), max(BLOCK_CELLS // max(len(reference), reference.shape[1]), 72)):
            rows = queries[block]
            owners, candidates = screen.candidates(rows)
            if screen.precision is np.float32 and len(owners) > len(rows) * (4 * k + len(reference) // 64):
                screen = self._fine_screen  # these rows lie closer together than float32 can tell
                owners, candidates = screen.candidates(rows)
            measured = _measure(rows, owners, reference, candidates)
            best = _smallest_per_owner(measured, owners, k)
            distances[block], indices[block] = measured[best], candidates[best]
        return distances, indices


def _without_spare_copies(reference: Floats, k: int) -> Positions:
    """Only `k` copies of a row can be neighbours; more would tie with them and slow every search."""
    checksums = np.sort(reference.view(np.uint64).sum(axis=1))
    if not (checksums[k:] == checksums[:-k]).any():
        return np.arange(len(reference))
    order = np.lexsort(reference.T)
    rows = reference[order]
    return np.sort(np.concatenate([order[:k], order[k:][(rows[k:] != rows[:-k]).any(axis=1)]]))


class _Screen:
    """Lower bounds on squared distances, |q|² + |r|² − 2 q·r less its worst rounding, from one matrix product."""

    def __init__(self, reference: Floats, k: int, precision: type[np.floating]) -> None:
        count, width = reference.shape
        self.k, self.count, self.precision = k, count, precision
        self.slack = (width + 8) * float(np.finfo(precision).eps)
        self.depth = math.isqrt(count // k)
        self.groups = -(-count // self.depth)
        # A power of two scales exactly, and this one leaves room above and below for squares.
        self.scale = 2.0 ** min(40 - math.frexp(np.abs(reference).max())[1], 1000)
        scaled = reference * self.scale
        self.centre = np.sort(scaled[:: 1 + count // 64], axis=0)[count // (1 + count // 64) // 2]
        scaled -= self.centre
        self.terms = np.zeros((self.depth * self.groups, width + 1), precision)
        self.terms[:count, :width] = -2 * scaled
        self.terms[:count, width] = (1 - self.slack) * np.einsum("ij,ij->i", scaled, scaled)
        self.terms[count:, width] = np.finfo(precision).max

    def candidates(self, queries: Floats) -> tuple[Positions, Positions]:
        """(query, reference row) pairs, by query, that include every row as near as the query's k-th nearest."""
        points, norms, in_range = self._place(queries)
        bounds = (self.terms @ points.T).reshape(self.depth, -1)  # less |q|², which is the same down a column
        minima = np.ascontiguousarray(bounds.min(axis=0).reshape(self.groups, -1).T)
        # The best rows of k different groups are k different rows, so the k-th nearest is no farther than these.
        kth = np.partition(minima, self.k - 1, axis=1)[:, self.k - 1]
        limits = kth + 6 * self.slack * (np.abs(kth + norms) + 2 * norms) + 1e4 * np.finfo(self.precision).tiny
        limits = np.where(in_range, limits, np.finfo(self.precision).max / 2).astype(self.precision)
        owners, groups = np.divmod(np.flatnonzero(minima <= limits[:, None]), self.groups)
        close = bounds.take(groups * len(queries) + owners, axis=1) <= limits[owners]
        pairs, layers = np.divmod(np.flatnonzero(close.T), self.depth)
        return owners[pairs], layers * self.groups + groups[pairs]

    def _place(self, queries: Floats) -> tuple[NDArray[np.floating], Floats, NDArray[np.bool_]]:
        with np.errstate(over="ignore"):
            scaled = queries * self.scale
            scaled -= self.centre
            norms = np.einsum("ij,ij->i", scaled, scaled)
        in_range = norms < 1e35
        scaled[~in_range], norms[~in_range] = 0, 0
        points = np.ones((len(queries), self.terms.shape[1]), self.precision)
        points[:, :-1] = scaled
        return points, norms, in_range


def _measure(queries: Floats, owners: Positions, reference: Floats, candidates: Positions) -> Floats:
    distances = np.empty(len(owners))
    with np.errstate(over="ignore"):
        for block in _blocks(len(owners), 1 + 32_768 // reference.shape[1]):
            gaps = reference.take(candidates[block], axis=0)
            gaps -= queries.take(owners[block], axis=0)
            lengths = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
            extreme = (lengths > SQUARABLE) | (lengths < 1 / SQUARABLE)
            if gaps[extreme].any():
                lengths[extreme] = np.hypot.reduce(np.abs(gaps[extreme]), axis=1)
            distances[block] = lengths
    return distances


def _smallest_per_owner(values: Floats, owners: Positions, k: int) -> Positions:
    """Positions of each owner's `k` smallest values. Owners are sorted, and each has at least `k`."""
    counts = np.bincount(owners)
    starts = np.cumsum(counts) - counts
    table = np.full((len(counts), counts.max()), np.inf)
    table[owners, np.arange(len(owners)) - starts[owners]] = values
    return starts[:, None] + np.argsort(table, axis=1, kind="stable")[:, :k]


def _blocks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))
