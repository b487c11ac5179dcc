"""A covariance made safe to invert, and the distances that it defines."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddlot.detectors.core.arrays import Floats, product, squared_lengths
from oddlot.detectors.core.scorer import Points
from oddlot.detectors.core.serialisation import Stored

_SOLVED_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Whitening(Stored, tag="whitening"):
    """`(z - centre) @ matrix` has unit variance in every direction."""

    centre: Floats
    matrix: Floats

    @staticmethod
    def of(centre: Floats, covariance: Floats, floor: float) -> "Whitening":
        """Directions that training never moved in get the variance `floor`: a pseudo-inverse would ignore them."""
        variances, axes = np.linalg.eigh(covariance + np.diag(np.diag(covariance) == 0))
        return Whitening(centre, axes / np.sqrt(np.maximum(variances, floor)))

    @cached_property
    def _precision(self) -> Floats:
        return self.matrix @ self.matrix.T

    def completed(self, points: Points) -> Floats:
        """z - centre, each missing value at its mean given the others, which marginalises it out of the distance."""
        centred = points.z - self.centre
        if points.missing is None:
            return centred
        centred[points.missing] = 0
        gaps = points.missing.sum(axis=1)
        for count in np.unique(gaps[(gaps > 0) & (gaps < centred.shape[1])]):
            rows = np.flatnonzero(gaps == count)
            for block in np.array_split(rows, min(1 + len(rows) * count**2 // _SOLVED_AT_ONCE, len(rows))):
                columns = np.nonzero(points.missing[block])[1].reshape(-1, count)
                pull = np.take_along_axis(product(centred[block], self._precision), columns, axis=1)
                inner = self._precision[columns[:, :, None], columns[:, None, :]]
                centred[block[:, None], columns] = -np.linalg.solve(inner, pull[:, :, None])[:, :, 0]
        return centred

    def squared_distances(self, centred: Floats) -> Floats:
        return squared_lengths(product(centred, self.matrix))

    def shares(self, centred: Floats) -> Floats:
        """Terms of the distance; where no value is far out, how badly each fits with the others."""
        pull = product(centred, self._precision)
        far = np.abs(centred).max(axis=1, keepdims=True) > 3
        return np.where(far, np.maximum(centred * pull, 0), pull**2 / np.diag(self._precision))
