"""A thousand training rows that cover the rest, and how far a row lies from the nearest of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddlot.detectors.core.arrays import Flags, Floats, Positions, product, row_sums
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.stats.neighbours import nearest

PROTOTYPES = 1024  # the time to score a row grows with this
NEIGHBOURS = 3
_ROUNDS = 4  # of drawing prototypes in batches, in the manner of k-means||
_GAP_CAP_QUANTILE = 0.98  # rows farther than this from those taken are no likelier to be drawn
_DENSITY_NEIGHBOURS = 6  # whose mean squared distance, with the prototype itself, is its squared radius
_RADIUS_FLOOR = 0.3  # times the median of those, added so that a very tight cluster does not magnify noise
_DENSITY_POWER = 0.3  # between 0, a plain neighbour distance, and 1, one wholly relative to local density
_MEAN_DISTANCE_WEIGHT = 0.2  # of all the neighbours beside the nearest, so that one stray prototype hides less
_NEGENTROPY_NOISE, _NOISE_PER_FEATURE = 0.15, 0.01  # nats that the estimate is allowed on Gaussian rows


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

    def compare(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row less its neighbours' mean, its squared distance to them, and how sparse they lie."""
        distances, neighbours = self._neighbours(z)
        count = neighbours.shape[1]
        around = sum((self.rows.take(rows, axis=0) for rows in neighbours.T), np.zeros(z.shape)) / count
        squared = distances[:, 0] ** 2 + _MEAN_DISTANCE_WEIGHT * row_sums(distances**2) / count
        return np.subtract(z, around, order="F"), squared, row_sums(self.sparseness[neighbours]) / count

    def _neighbours(self, z: Floats) -> tuple[Floats, Positions]:
        """A training row is not its own neighbour, but a row that training repeated is."""
        distances, neighbours = nearest(product(z, self.metric), self._placed, min(NEIGHBOURS + 1, len(self.rows)))
        if len(self.rows) == 1:
            return distances, neighbours
        own = np.flatnonzero(distances[:, 0] == 0)
        source = np.where(self.repeated[neighbours[own, :1]], 0, np.arange(1, neighbours.shape[1]))
        for found in (distances, neighbours):
            found[own, :-1] = np.take_along_axis(found[own], source, axis=1)
        return distances[:, :-1], neighbours[:, :-1]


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
