"""Heavy tails drawn in, so that one wild feature does not drown the others."""

from dataclasses import dataclass

import numpy as np

from oddlot.detectors.arrays import Flags, Floats
from oddlot.detectors.stored import Stored

_LIMIT = 4.0
_KNEES = np.geomspace(0.3, 100, 40)


@dataclass(frozen=True)
class Softening(Stored):
    """knee * asinh(z / knee), with a knee for the low and the high side of each feature; 0 leaves a side alone."""

    knees: Floats

    @staticmethod
    def learn(z: Floats, constant: Flags) -> "Softening":
        """The gentlest knees that bring all but one row in 500 within four deviations; sharp ones for constants."""
        ordered, beyond = np.sort(z, axis=0), min(max(len(z) // 500, 2), len(z) - 1)
        reach = np.array([-ordered[beyond], ordered[-1 - beyond]])
        enough = _KNEES * np.arcsinh(reach[..., None] / _KNEES) <= _LIMIT
        knees = np.where(reach > _LIMIT, _KNEES[np.maximum(enough.sum(axis=-1) - 1, 0)], 0.0)
        return Softening(np.where(constant, 1.0, knees))

    def apply(self, z: Floats) -> Floats:
        if not self.knees.any():
            return z
        z = z.copy(order="F")
        for side, feature in zip(*np.nonzero(self.knees), strict=True):
            column, knee = z[:, feature], self.knees[side, feature]
            rows = np.flatnonzero(column > 0 if side else column < 0)
            column[rows] = knee * np.arcsinh(column[rows] / knee)
        return z
