"""Tukey's fences. The score is how far a row's worst feature lies outside its quartiles, in interquartile ranges.

Quartiles come from a sample of up to 8,192 training rows. Where they coincide, because one value fills the
middle half, the range is taken to be that of a Gaussian with the feature's deviation.
"""

from dataclasses import dataclass

import numpy as np

from oddlot.detectors.core.arrays import Floats
from oddlot.detectors.core.point import PointDetector
from oddlot.detectors.core.scorer import Points, Scorer, Training
from oddlot.detectors.errors import SettingError

GAUSSIAN_RANGE = 1.349  # the interquartile range of a standard Gaussian


@dataclass(frozen=True)
class FenceScorer(Scorer, tag="iqr.scorer"):
    lower: Floats
    upper: Floats
    factor: float

    @property
    def threshold(self) -> float:
        return self.factor

    def score(self, points: Points) -> Floats:
        scores: Floats = self.shares(points).max(axis=1)
        return scores.round(10)  # so that a value exactly on a fence stays inside it

    def shares(self, points: Points) -> Floats:
        box = self.upper - self.lower
        outside: Floats = points.z - (self.lower + box / 2)
        np.abs(outside, out=outside)
        outside -= box / 2
        outside /= np.where(box > 0, box, GAUSSIAN_RANGE)
        if points.missing is not None:
            outside[points.missing] = 0
        return np.maximum(outside, 0, out=outside)


@dataclass(frozen=True)
class IQR(PointDetector):
    """Until tuned, flags values more than `factor` interquartile ranges beyond a quartile."""

    factor: float = 1.5

    def check(self) -> None:
        super().check()
        if not self.factor > 0:
            raise SettingError("factor", f"factor must be above 0, not {self.factor}.")

    def learn(self, training: Training) -> Scorer:
        return FenceScorer(*_quartiles(training.sample), self.factor)


def _quartiles(sample: Points) -> tuple[Floats, Floats]:
    """Of each feature's present values, interpolated as NumPy does; `nanquantile` takes many times as long."""
    ordered = np.sort(sample.z if sample.missing is None else np.where(sample.missing, np.nan, sample.z), axis=0)
    present = len(ordered) - np.isnan(ordered).sum(axis=0)
    places = np.outer([0.25, 0.75], np.maximum(present - 1, 0))
    below, above = (np.take_along_axis(ordered, step(places).astype(np.intp), axis=0) for step in (np.floor, np.ceil))
    lower, upper = np.nan_to_num(below + (above - below) * (places % 1))
    return lower, upper
