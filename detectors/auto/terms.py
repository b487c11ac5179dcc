"""What the classifier's score is a weighted sum of."""

from dataclasses import dataclass

import numpy as np

from oddlot.detectors.auto.novelty import Measures, blend
from oddlot.detectors.core.arrays import Floats, product, row_sums
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.features.encoding import Encoded

LANDMARKS = 48  # of each class
_KERNEL_WEIGHT = 5.0  # scales the kernel terms up, so that the shared ridge holds them back less
_DISTANCE_FLOOR = 0.02  # keeps the log of a distance of 0 finite, and near the others


def plain_terms(encoded: Encoded, measures: Measures, categories: int) -> Floats:
    """Each feature's rise, fall and level; the log distances, blend first; gaps; and each category's rarity."""
    z = measures.z.T
    width, rows = z.shape
    squares = z**2
    size = np.log1p(squares)
    rise = size * (z > 0)
    distances = [blend(measures.distances), *measures.distances.T, row_sums(squares.T) / width, squares.max(axis=0) / 4]
    missing = encoded.points.missing
    gaps = np.zeros(rows) if missing is None else np.log1p(missing.sum(axis=1))
    rarity = np.zeros((categories, rows)) if encoded.surprise is None else encoded.surprise.T[width:] / 2
    level = np.copysign(np.sqrt(size), z)
    return np.concatenate([rise, size - rise, level, np.log(_DISTANCE_FLOOR + np.array(distances)), [gaps], rarity]).T


def levels(terms: Floats, width: int) -> Floats:
    return terms[:, 2 * width : 3 * width]


def levels_and_distances(terms: Floats, width: int) -> Floats:
    """All but the rises and falls, which tell a tree nothing more."""
    return terms[:, 2 * width :]


@dataclass(frozen=True)
class Landmarks(Stored, tag="auto.landmarks"):
    """Closeness to some labelled rows of each class, with which a linear model can draw a curved boundary."""

    rows: Floats
    sharpness: float

    @staticmethod
    def learn(anomalous: Floats, normal: Floats) -> "Landmarks":
        rows = np.concatenate([part[:: -(-len(part) // LANDMARKS)] for part in (anomalous, normal)])
        return Landmarks(rows, 2 / max(float(np.median(_squared_distances(normal[:512], rows))), 1e-6))

    def closeness(self, places: Floats) -> Floats:
        exponents = _squared_distances(places, self.rows)
        exponents *= -self.sharpness
        return np.exp(np.maximum(exponents, -50, out=exponents), out=exponents)

    @property
    def basis(self) -> Floats:
        """Turns closeness into terms on which a ridge penalty is the kernel's own (Nyström)."""
        variances, axes = np.linalg.eigh(self.closeness(self.rows))
        return np.asarray(_KERNEL_WEIGHT * axes / np.sqrt(np.maximum(variances, 0) + 1e-3))


def _squared_distances(places: Floats, rows: Floats) -> Floats:
    extended = np.concatenate([places.T, [row_sums(places**2), np.ones(len(places))]]).T
    return product(extended, np.concatenate([-2 * rows.T, [np.ones(len(rows)), row_sums(rows**2)]]))
