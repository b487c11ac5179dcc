"""Heavy tails drawn in, so that one wild feature does not drown the others."""

from dataclasses import dataclass

import numpy as np

from oddlot.detectors.core.arrays import Flags, Floats
from oddlot.detectors.core.serialisation import Stored

_LIMIT = 5.0  # deviations: about the farthest that a Gaussian feature ever reaches, so those are left alone
_ROWS_PER_EXCEPTION = 500  # one row in so many may stay beyond it, so that outliers do not set the knee
_KNEES = np.geomspace(0.3, 100, 40)  # the candidates, from nearly logarithmic to nearly linear


@dataclass(frozen=True)
class TailCompression(Stored, tag="auto.tail_compression"):
    """knee * asinh(z / knee), with a knee for the low and the high side of each feature; 0 leaves a side alone."""

    knees: Floats

    @staticmethod
    def learn(z: Floats, constant: Flags) -> "TailCompression":
        """The gentlest knees that bring all but one row in 500 within five deviations."""
        ordered, beyond = np.sort(z, axis=0), min(max(len(z) // _ROWS_PER_EXCEPTION, 2), len(z) - 1)
        reach = np.array([-ordered[beyond], ordered[-1 - beyond]])
        enough = _KNEES * np.arcsinh(reach[..., None] / _KNEES) <= _LIMIT
        knees = np.where(reach > _LIMIT, _KNEES[np.maximum(enough.sum(axis=-1) - 1, 0)], 0.0)
        # A constant that changes then lands about where a value seen once would: at the root of the row count.
        return TailCompression(np.where(constant, np.clip(np.sqrt(len(z)) / 30, 0.25, 3), knees))

    def apply(self, z: Floats) -> Floats:
        if not self.knees.any():
            return z
        z = z.copy(order="F")
        for side, feature in zip(*np.nonzero(self.knees), strict=True):
            column, knee = z[:, feature], self.knees[side, feature]
            rows = np.flatnonzero(column > 0 if side else column < 0)
            column[rows] = knee * np.arcsinh(column[rows] / knee)
        return z
