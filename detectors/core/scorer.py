"""What a point detector sees and returns: numbers in, one score a row out."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddlot.detectors.core.arrays import Flags, Floats, Positions, surely_within
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.features.transforms import Transform
from oddlot.detectors.stats.moments import Comoments, Moments

Z_LIMIT = 1e15  # infinite input scores huge but finite, even when squared in single precision
TEXTBOOK_RATE = 0.001  # the share of normal rows that an untuned model aims to flag
RARE = math.log(1 / TEXTBOOK_RATE)  # the same, in nats


@dataclass(frozen=True)
class Points:
    """The numeric features of some rows, transformed. Matrices are (rows, features), columns contiguous.

    `centre` and `spread` are each row's own baseline: (features,), or (rows, features) under segments.
    `z` is (values - centre) / spread, always finite, and 0 where `missing`; that is None if nothing is.
    """

    values: Floats
    centre: Floats
    spread: Floats
    z: Floats
    missing: Flags | None

    @staticmethod
    def of(values: Floats, centre: Floats, spread: Floats) -> "Points":
        with np.errstate(over="ignore"):
            z = np.subtract(values, centre, order="F")
            z /= spread
        missing = None
        if not surely_within(z, Z_LIMIT):
            if (gaps := np.isnan(z)).any():
                z[gaps], missing = 0, gaps
            np.clip(z, -Z_LIMIT, Z_LIMIT, out=z)
        return Points(values, centre, spread, z, missing)

    def __len__(self) -> int:
        return len(self.z)

    def take(self, rows: Positions | slice) -> "Points":
        centre, spread = (part[rows] if part.ndim == 2 else part for part in (self.centre, self.spread))
        return Points.of(self.values[rows], centre, spread)


@dataclass(frozen=True)
class Training:
    """What a point detector is fitted on. `moments` cover all `rows` training rows, segments aside."""

    rows: int
    moments: Moments
    comoments: Comoments | None
    transforms: tuple[Transform, ...]
    draw: Callable[[], Points]
    relative: Flags  # features for which each row has its own centre and spread

    @property
    def width(self) -> int:
        return len(self.moments.mean)

    @cached_property
    def sample(self) -> Points:
        """A bounded, deterministic sample of the training rows, in random order."""
        return self.draw()

    @cached_property
    def constant(self) -> Flags:
        """Features whose z never varies."""
        return np.asarray(self.moments.constant & ~(self.relative & self.sample.z.any(axis=0)))

    @cached_property
    def covariance(self) -> Floats:
        """Of z, over n; zero for constants. From all rows if the detector `needs_covariance`, else from the sample."""
        varying = ~self.moments.constant
        if self.comoments and 2 * self.comoments.count > self.rows:
            scale = varying / self.moments.spread
            return self.comoments.products / self.comoments.count * np.outer(scale, scale)
        z, missing = self.sample.z * varying, self.sample.missing
        present = np.full(self.width, len(z)) if missing is None else np.maximum((~missing).sum(axis=0), 1)
        covariance: Floats = z.T @ z / np.sqrt(np.outer(present, present))
        return covariance


class Scorer(Stored, ABC):
    """The fitted mathematics of a point detector: a frozen dataclass of arrays and numbers."""

    @property
    @abstractmethod
    def threshold(self) -> float:
        """The textbook threshold."""

    @abstractmethod
    def score(self, points: Points) -> Floats:
        """Finite, and the same for a row whatever rows come with it: see `arrays.row_sums` and `arrays.product`."""

    def shares(self, points: Points) -> Floats:
        """Each feature's part in each score: (rows, features), not negative, on any scale."""
        return points.z**2

    def with_surprise(self, scores: Floats, surprise: Floats) -> Floats:
        """Take in the surprise, in nats, of rare categories and nulls. One in 1,000 reaches the threshold."""
        return np.where(surprise > 0, np.maximum(scores, self.threshold * surprise / RARE), scores)


@dataclass(frozen=True)
class RarityScorer(Scorer, tag="rarity.scorer"):
    """What every kind uses on rows without numbers: the sum of the categories' surprises, as `gaussian` adds them."""

    @property
    def threshold(self) -> float:
        from scipy.special import chdtri

        return float(chdtri(1, TEXTBOOK_RATE) / 2)

    def score(self, points: Points) -> Floats:
        return np.zeros(len(points))

    def with_surprise(self, scores: Floats, surprise: Floats) -> Floats:
        return scores + surprise
