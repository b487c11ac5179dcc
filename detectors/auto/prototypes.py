"""A thousand training rows that cover the rest, and how far a row lies from the nearest of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddlot.detectors.core.arrays import Flags, Floats, Positions, product, row_sums
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.stats.neighbours import Neighbours, nearest

PROTOTYPES = 1024  # the time to score a row grows with this
NEIGHBOURS = 6  # twice as many gained 0.001 in mean average precision
_CLOSEST = 3  # of those, for the measures other than the hull
_ROUNDS = 4  # of drawing prototypes in batches, in the manner of k-means||
_GAP_CAP_QUANTILE = 0.98  # rows farther than this from those taken are no likelier to be drawn
_DENSITY_NEIGHBOURS = 6  # whose mean squared distance, with the prototype itself, is its squared radius
_RADIUS_FLOOR = 0.3  # times the median of those, added so that a very tight cluster does not magnify noise
_DENSITY_POWER = 0.3  # between 0, a plain neighbour distance, and 1, one wholly relative to local density
_NEAREST_WEIGHT = 0.1  # of the nearest neighbour beside the hull, so that a hole between neighbours still counts
_NEGENTROPY_NOISE, _NOISE_PER_FEATURE = 0.15, 0.01  # nats that the estimate is allowed on Gaussian rows
_BLOCK_VALUES = 1 << 15  # compared at once, so that they stay in the cache


@dataclass(frozen=True)
class Prototypes(Stored, tag="auto.prototypes"):
    """`metric` half whitens: full whitening would magnify noise, and none would count correlated features twice."""

    rows: Floats
    metric: Floats
    repeated: Flags
    sparseness: Floats

    @staticmethod
    def learn(z: Floats, metric: Floats) -> "Prototypes":
        placed = np.ascontiguousarray(product(z, metric))
        whole_rows = placed.view(f"V{placed.itemsize * placed.shape[1]}").ravel()
        _, firsts, copies = np.unique(whole_rows, return_index=True, return_counts=True)
        order = np.argsort(firsts)
        firsts, copies = firsts[order], copies[order]
        chosen = _covering(placed[firsts])
        kept = placed[firsts[chosen]]
        radii = np.mean(nearest(kept, kept, min(_DENSITY_NEIGHBOURS, len(kept)))[0] ** 2, axis=1)
        sparseness = (radii + _RADIUS_FLOOR * np.median(radii) + 1e-12) ** _DENSITY_POWER
        return Prototypes(z[firsts[chosen]], metric, copies[chosen] > 1, sparseness)

    @cached_property
    def _placed(self) -> Floats:
        return np.ascontiguousarray(product(self.rows, self.metric))

    @cached_property
    def _search(self) -> Neighbours:
        return Neighbours(self._placed, min(NEIGHBOURS + 1, len(self.rows)))

    def distances(self, z: Floats) -> Floats:
        """Two squared distances for each row, both relative to how sparse its neighbours lie.

        The first is to the neighbours' convex hull, which forgives a row that lies between them. The second is the
        L½ distance to the closest, which grows with the number of features that differ more than with their size.
        """
        placed = np.ascontiguousarray(product(z, self.metric))
        z, neighbours = np.ascontiguousarray(z), self.neighbours(placed)[1]
        found, step = np.empty((len(z), 2)), 1 + _BLOCK_VALUES // z.shape[1]
        for block in (slice(start, start + step) for start in range(0, len(z), step)):
            ranked = neighbours[block].T
            found[block, 0] = _hull_distances([self._placed.take(rows, axis=0) - placed[block] for rows in ranked])
            roots = [np.sqrt(np.abs(self.rows.take(rows, axis=0) - z[block])) for rows in ranked[:_CLOSEST]]
            found[block, 1] = (np.einsum("ij->i", sum(roots[1:], roots[0])) / len(roots)) ** 4
        closest = self.sparseness[neighbours[:, :_CLOSEST]]
        return np.asarray(found / (row_sums(closest) / closest.shape[1])[:, None])

    def residuals(self, z: Floats) -> Floats:
        """Each row less the mean of its closest neighbours."""
        closest = self.neighbours(product(z, self.metric))[1][:, :_CLOSEST]
        return np.asarray(z - self.rows[closest].mean(axis=1))

    def neighbours(self, placed: Floats) -> tuple[Floats, Positions]:
        """A training row is not its own neighbour, but a row that training repeated is."""
        distances, neighbours = self._search.nearest(placed)
        if len(self.rows) == 1:
            return distances, neighbours
        own = np.flatnonzero(distances[:, 0] == 0)
        source = np.where(self.repeated[neighbours[own, :1]], 0, np.arange(1, neighbours.shape[1]))
        for found in (distances, neighbours):
            found[own, :-1] = np.take_along_axis(found[own], source, axis=1)
        return distances[:, :-1], neighbours[:, :-1]


def _hull_distances(offsets: list[Floats]) -> Floats:
    """From the nearest neighbour, step toward each other one as far as brings the row closer (Frank and Wolfe)."""
    gap = offsets[0]
    to_nearest = _dots(gap, gap)
    for toward in offsets[1:]:
        toward -= gap
        toward *= np.clip(-_dots(gap, toward) / (_dots(toward, toward) + 1e-12), 0, 1)[:, None]
        gap += toward
    return _dots(gap, gap) + _NEAREST_WEIGHT * to_nearest


def _dots(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", left, right))


def _covering(placed: Floats) -> Positions:
    """Rows are drawn by squared distance from those already taken, capped so that outliers get no extra pull."""
    if len(placed) <= PROTOTYPES:
        return np.arange(len(placed))
    random_draws = np.random.default_rng(0).exponential(size=(_ROUNDS - 1, len(placed)))
    rounds, gaps = [np.arange(PROTOTYPES // _ROUNDS)], np.full(len(placed), np.inf)
    for draws in random_draws:
        gaps = np.minimum(gaps, nearest(placed, placed[rounds[-1]], 1)[0][:, 0])
        priority = np.minimum(gaps, np.quantile(gaps, _GAP_CAP_QUANTILE)) ** 2 / draws
        rounds.append(np.argsort(-priority)[: PROTOTYPES // _ROUNDS])
    return np.concatenate(rounds)


def looks_gaussian(white: Floats) -> bool:
    """Whether whitened rows lie no closer together than Gaussian ones, so that neighbours would add only noise.

    The gap in mean log distance, times the dimension, estimates negentropy (Kozachenko and Leonenko).
    """
    white = white[:PROTOTYPES] - white[:PROTOTYPES].mean(axis=0)
    if len(white) < max(PROTOTYPES // 2, 10 * white.shape[1]):
        return False
    noise = np.linalg.qr(np.random.default_rng(0).normal(size=white.shape))[0]
    gaussian_rows = noise @ np.linalg.qr(white, mode="r")
    real, gaussian = (np.log(nearest(rows, rows, 4)[0][:, 1:] + 1e-12).mean() for rows in (white, gaussian_rows))
    return bool(white.shape[1] * (gaussian - real) < _NEGENTROPY_NOISE + _NOISE_PER_FEATURE * white.shape[1])
