"""How many odd rows, and how odd, a table routinely has.

Real tables have heavier tails and more clustering than any model of their rows, so flagged rows are also held
against those of the partitions before. Quartiles are used, which the odd earlier incident cannot move.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# With fewer scored partitions than this, only the model's own chances are known.
LEAST_HISTORY = 3
# Tukey's far fence, in interquartile ranges above the upper quartile.
FENCE = 3.0
QUARTILES_PER_DEVIATION = 0.6745
LARGEST_EXPONENT = 700


@dataclass(frozen=True)
class PastScores:
    """One earlier partition's counts, as in its `Result`, and its peak score's height above the median."""

    rows: int
    odd_rows: int
    alike_rows: int
    peak_height: float


@dataclass(frozen=True)
class Routine:
    """`rate` is the usual share of odd rows, and `cluster` how many of them tend to come together.

    `peak_height` is the most by which a partition's highest score may routinely exceed its median score.
    `busy_rate` is the share of rows odd in one column that nine partitions in ten stay under.
    """

    rate: float = 0.0
    cluster: float = 1.0
    peak_height: float = 0.0
    busy_rate: float = 0.0


def learn_routine(past: Sequence[PastScores], tolerance: float) -> Routine:
    if len(past) < LEAST_HISTORY:
        return Routine()
    rows, odd = (np.array(values, float) for values in zip(*((each.rows, each.odd_rows) for each in past), strict=True))
    rate = float(np.median(odd / rows))
    # The root of a Poisson count has a deviation of 1/2; the variance beyond that is the quasi-Poisson dispersion.
    deviations = 2 * (np.sqrt(odd + 3 / 8) - np.sqrt(rows * rate + 3 / 8))
    low, high = _quartiles(deviations)
    cluster = ((high - low) / 2 / QUARTILES_PER_DEVIATION) ** 2
    low, high = _quartiles(np.log(np.clip(np.nan_to_num([each.peak_height for each in past]), 1e-9, 1e150)))
    peak_height = math.exp(min(high + FENCE * tolerance * (high - low), LARGEST_EXPONENT))
    busy_rate = float(np.quantile([each.alike_rows / each.rows for each in past], 0.9, method="lower"))
    return Routine(rate, max(cluster * tolerance, 1.0), peak_height, busy_rate)


def _quartiles(values: np.ndarray) -> tuple[float, float]:
    """The upper one is rounded down, so that it is never the greatest value."""
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 4]), float(ordered[3 * (len(values) - 1) // 4])
